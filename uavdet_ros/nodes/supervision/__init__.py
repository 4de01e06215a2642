"""Notices that a node has hung, and links it to the launch that restarts it."""
