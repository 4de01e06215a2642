"""Reading rosbags with no ROS, as far as they can be read."""
