"""What the launch files share: their arguments, their nodes, and the supervisor of those."""
