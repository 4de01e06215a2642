"""The overlay node, which draws the boxes on the frames."""
