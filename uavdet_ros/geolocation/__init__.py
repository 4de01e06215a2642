"""Places tracked boxes on flat ground, from the camera's calibration and pose."""
