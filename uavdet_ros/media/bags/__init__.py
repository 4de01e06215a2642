"""Reading rosbags with no ROS."""
