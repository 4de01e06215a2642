"""One declaration of each parameter, for the nodes, the launch files and the manual."""
