"""Nodes that play a source through the detector and score the result."""
