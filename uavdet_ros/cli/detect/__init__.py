"""`uavdet detect`: its options, its loop over the sources, and its results."""
