description: Jetson AGX Orin
modules: [p3701-0000, p3701-0004, p3701-0005, p3701-0008]
variants: [uavdet-n]
input_size: 1280
precision: fp16
up_to_watts:
  15: {input_size: 960}  # 6 multiprocessors at 408 MHz
timed: null  # nobody has timed this profile; `uavdet bench` does it on your board
