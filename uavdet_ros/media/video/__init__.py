"""The parts of reading a video: its container, its packets, its times and its pixels."""
