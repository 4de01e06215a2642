"""Labelled data sets and predictions, in their file formats and in bags."""
