description: Jetson Orin Nano 4 GB
modules: [p3767-0004]
variants: [uavdet-n]
input_size: 960
precision: fp16
up_to_watts:
  7: {input_size: 768}  # 4 multiprocessors at 306 or 408 MHz
timed: null  # nobody has timed this profile; `uavdet bench` does it on your board
