"""`uavdet survey`: from recorded footage to its objects, each once, with no ROS."""
