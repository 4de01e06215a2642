description: A computer that runs the network on its CPU
modules: []
variants: [uavdet-n]
input_size: 320
precision: fp32
timed: 47.8 Hz with openvino on 640x360 frames, 2027-01-04
