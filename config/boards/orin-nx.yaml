description: Jetson Orin NX 8 or 16 GB
modules: [p3767-0000, p3767-0001]
variants: [uavdet-n]
input_size: 1280
precision: fp16
up_to_watts:
  15: {input_size: 960}  # 4 multiprocessors at 612 MHz
timed: null  # nobody has timed this profile; `uavdet bench` does it on your board
