"""OpenVINO on the CPU, and the rewrites of a graph that make it faster there."""
