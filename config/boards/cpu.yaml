description: A computer that runs the network on its CPU
modules: []
variants: [uavdet-n]
input_size: 1280
precision: auto  # int8 for a model that loses under 0.5 AP by it, or else fp32
timed: null  # nobody has timed this profile; `uavdet bench` does it on your board
