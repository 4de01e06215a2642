"""The targets node, which tracks objects and places them on the ground."""
