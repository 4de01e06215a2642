description: Jetson Orin Nano 8 GB
modules: [p3767-0003, p3767-0005]
variants: [uavdet-n]
input_size: 1280
precision: fp16
up_to_watts:
  7: {input_size: 960}  # 4 multiprocessors at 408 MHz
timed: null  # nobody has timed this profile; `uavdet bench` does it on your board
