"""Live sources: network cameras and V4L2 devices."""
