"""Stands in for the package of cuda-bindings."""
