"""The detector node. node.py has a frame's whole way through it."""
