"""Follows boxes from frame to frame under a moving camera, without the images."""
