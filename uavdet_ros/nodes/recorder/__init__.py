"""The recorder node, which writes frames and results to a bag."""
