description: Jetson Thor T4000 or T5000
modules: [p3834-0000, p3834-0008]
variants: [uavdet-n]
input_size: 1920
precision: fp16
timed: null  # nobody has timed this profile; `uavdet bench` does it on your board
