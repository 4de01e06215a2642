description: A computer with an NVIDIA GPU and TensorRT
modules: []
variants: [uavdet-n]
input_size: 1920
precision: fp16
timed: null  # nobody has timed this profile; `uavdet bench` does it on your board
