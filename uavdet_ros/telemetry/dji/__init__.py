"""What a camera writes beside its pixels: the tags of a still, and DJI's subtitle files."""
