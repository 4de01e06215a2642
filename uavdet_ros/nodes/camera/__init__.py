"""What nodes take from the aircraft: images, and the sensors that place them."""
