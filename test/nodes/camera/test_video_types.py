"""A camera whose message package the nodes lack, and then have. The test builds that package."""

import subprocess
import sys

import numpy as np
import pytest
from coded_video import FRAMES, KEY_EVERY, encode, header, message, pixels
from ros_harness import header_of
from vision_msgs.msg import Detection2DArray

from uavdet_ros.media.sources import open_source
from uavdet_ros.wire.packets import COMPRESSED_VIDEO

pytestmark = [pytest.mark.slow, pytest.mark.workstation]

PACKAGE = {
    "CompressedVideo.msg": (
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format\n"
    ),
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        project(foxglove_msgs)
        find_package(ament_cmake REQUIRED)
        find_package(builtin_interfaces REQUIRED)
        find_package(rosidl_default_generators REQUIRED)
        rosidl_generate_interfaces(foxglove_msgs msg/CompressedVideo.msg
          DEPENDENCIES builtin_interfaces)
        ament_package()
    """,
    "package.xml": """<package format="3">
        <name>foxglove_msgs</name><version>0.0.0</version><description>One message</description>
        <maintainer email="maintainers@example.invalid">uavdet</maintainer><license>MIT</license>
        <member_of_group>rosidl_interface_packages</member_of_group>
        <export><build_type>ament_cmake</build_type></export>
    </package>""",
}
CAMERA = """
import itertools, pathlib, time, rclpy
from foxglove_msgs.msg import CompressedVideo
rclpy.init()
publisher = rclpy.create_node("gimbal").create_publisher(CompressedVideo, "/camera/image_raw", 50)
for file in itertools.cycle(sorted(pathlib.Path().glob("*.cdr"))):
    publisher.publish(file.read_bytes())
    time.sleep(0.05)
"""


def build_package(ros):
    """Return the words that run a command with the package."""
    (ros.folder / "package/msg").mkdir(parents=True)
    for name, text in PACKAGE.items():
        (ros.folder / "package" / ("msg" if name.endswith(".msg") else "") / name).write_text(text)
    options = ("--cmake-args", "-DBUILD_TESTING=OFF", f"-DPython3_EXECUTABLE={sys.executable}")
    command = [sys.executable, "-m", "colcon", "build", "--paths", "package", *options]
    subprocess.run(command, env=ros.env, cwd=ros.folder, check=True)
    prefix = ros.folder / "install/foxglove_msgs"
    (modules,) = prefix.glob("**/*-packages")
    paths = {"AMENT_PREFIX_PATH": prefix, "LD_LIBRARY_PATH": prefix / "lib", "PYTHONPATH": modules}
    return ["env", *(f"{name}={path}:{ros.env[name]}" for name, path in paths.items())]


def test_the_missing_package_is_named_and_with_it_video_is_detected_in_and_recorded(
    ros, small_model
):
    with_package = build_package(ros)
    for index, data in encode("hevc"):
        cdr = message(COMPRESSED_VIDEO, header(index), "h265", data)
        (ros.folder / f"{index:02}.cdr").write_bytes(cdr)
    ros.start(*with_package, sys.executable, "-c", CAMERA)
    without = ros.launch(model=small_model)
    without.wait_for("sudo apt install ros-jazzy-foxglove-msgs")
    without.close()

    detections = ros.listen(Detection2DArray, "/uavdet/detections")
    words = ("detect.launch.py", f"model:={small_model}", "record:=true", "max_boxes:=5")
    launch = ros.start(*with_package, "ros2", "launch", "uavdet_ros", *words)
    ros.status(lambda status: int(status.figures["frames"]) > 2 * KEY_EVERY, "/uavdet/recorder")
    ros.until(lambda: detections)
    launch.ctrl_c()
    assert launch.finish() == 0
    frames = {header(index): pixels("hevc")[index] for index in range(FRAMES)}
    assert {header_of(each) for each in detections} <= set(frames)
    by_stamp = {each.stamp_ns: frame for each, frame in frames.items()}
    (bag,) = ros.folder.glob("uavdet-*")
    for each in open_source(str(bag), print):
        assert np.array_equal(each.frame.to_bgr(), by_stamp[each.stamp_ns])
