<?xml version="1.0"?>
<package format="3">
  <name>uavdet_ros</name>
  <version>0.1.0</version>
  <description>Small-object detection for drones: camera topic to Detection2DArray</description>
  <maintainer email="maintainers@example.invalid">uavdet maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-platformdirs</exec_depend>
  <exec_depend>python3-protobuf</exec_depend>
  <exec_depend>python3-pymap3d</exec_depend>
  <exec_depend>python3-rasterio</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-serial</exec_depend>
  <exec_depend>python3-typer</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>uavdet_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <!-- rosdep has no apt package for the rest, and its pip would replace JetPack's NumPy.
       From requirements/jetson.txt: av, cuda, mcap, onnx, onnxruntime, openvino, pymavlink, rosbags, zstandard.
       From JetPack: tensorrt. -->

  <test_depend>python3-pytest</test_depend>
  <test_depend>ros2pkg</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
