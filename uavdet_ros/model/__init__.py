"""The model file: its format, its probe, and where models are found."""
