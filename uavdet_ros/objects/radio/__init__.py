"""Objects to the people on the ground, within a budget of bytes."""
