"""What a simulated world holds: its ground, its scenery, its vehicles and its people."""
