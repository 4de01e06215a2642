<?xml version="1.0"?>
<package format="3">
  <name>uavdet_train</name>
  <version>0.1.0</version>
  <description>Trains and exports the detectors that uavdet_ros runs</description>
  <maintainer email="maintainers@example.invalid">uavdet maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-psutil</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-typer</exec_depend>
  <exec_depend>uavdet_ros</exec_depend>
  <!-- apt has none of the rest in a version that serves.
       From pip: onnx, onnxscript, safetensors, tensorboard, timm, torch, torchvision. -->

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
