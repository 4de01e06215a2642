"""Places tracked boxes on the ground, from the camera's calibration and pose."""
