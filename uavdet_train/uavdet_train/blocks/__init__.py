"""Layers that the models are built from.

A convolution that a paper writes bare has a batch norm here, except in SE, MSCA, DySample's offsets
and the alignment masks.
"""
