"""From the messages of a camera's topic to frames, for the nodes and for bags."""
