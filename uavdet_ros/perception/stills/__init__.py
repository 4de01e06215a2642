"""Image files, from their bytes to upright pixels. `frame.decode_image` is the way in."""
