"""Nodes that connect Gazebo to ROS."""
