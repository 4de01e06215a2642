"""uavdet inside a user's launch file, beside a process that stands for the autopilot's bridge."""

import re
from pathlib import Path

import pytest
from ros_harness import ERROR, Camera, has_ended
from small_model import picture

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[3] / "docs/guides/launch-file.md").read_text()
PARENT = """
<launch>
  <executable cmd="sleep 600"/>
  <group>
    <push-ros-namespace namespace="uav"/>
    <include file="$(find-pkg-share uavdet_ros)/launch/detect.launch.py"/>
  </group>
</launch>
"""


def start_parent(ros, **inherited):
    (ros.folder / "parent.launch.xml").write_text(PARENT)
    words = [f"{name}:={value}" for name, value in inherited.items()]
    launch = ros.start("ros2", "launch", "parent.launch.xml", "its_own:=1", *words)
    ros.until(lambda: any(child.name() == "sleep" for child in launch.children()))
    return launch, next(child for child in launch.children() if child.name() == "sleep")


def assert_parent_is_unharmed(ros, launch, bridge):
    ros.spin_for(1)
    assert not has_ended(bridge)
    launch.ctrl_c()
    assert launch.finish() == 0


@pytest.mark.humble
@pytest.mark.parametrize(("language", "suffix"), [("python", "py"), ("xml", "xml")])
def test_the_manuals_files_run_two_cameras_out_of_the_parents_reach(
    ros, small_model, language, suffix
):
    file = ros.folder / f"both.launch.{suffix}"
    file.write_text(re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1])
    parents_own = ["model:=iris", "namespace:=mavros", "params_file:=nav2.yaml", "autostart:=false"]
    launch = ros.start("ros2", "launch", file, f"detector_model:={small_model}", *parents_own)
    for side in ("front", "down"):
        assert Camera(ros, f"/{side}/image_raw", f"/{side}").ask(picture()).detections
    assert not any(launch.saying(word) for word in parents_own)


@pytest.mark.humble
def test_inherited_values_are_logged_and_a_dead_node_returns_in_its_scope(ros, small_model):
    (ros.folder / "mine.yaml").write_text("/uav/left/detector: {ros__parameters: {max_boxes: 1}}")
    launch, bridge = start_parent(ros, model=small_model, namespace="left", params_file="mine.yaml")
    said = launch.wait_for("inherited")
    assert f"model:={small_model}" in said and "namespace /uav" in said and "its_own" not in said
    launch.wait_for("active on")
    launch.node("detector").kill()
    ros.status(lambda status: "restarted" in status.message, "/uav/left/detector")
    assert len(Camera(ros, namespace="/uav/left").ask(picture()).detections) == 1
    assert_parent_is_unharmed(ros, launch, bridge)


def test_a_bad_argument_starts_nothing_and_stops_nothing(ros):
    launch, bridge = start_parent(
        ros, source="rtsp://a:hunter2@127.0.0.1:9", max_boxes="many", clases="car"
    )
    assert "did you mean classes?" in launch.wait_for("ignores clases")
    assert "max_boxes is 'many'" in launch.wait_for("starts nothing")
    assert launch.children() == [bridge] and "hunter2" not in launch.output
    assert_parent_is_unharmed(ros, launch, bridge)


def test_a_start_up_failure_is_reported_and_tried_again(ros, small_model):
    launch, bridge = start_parent(ros, model="late.onnx")
    status = ros.status(lambda status: "late.onnx" in status.message, "/uav/uavdet/detector")
    assert status.level == ERROR
    (ros.folder / "late.onnx").symlink_to(small_model)
    launch.wait_for("active on")
    assert launch.saying("restarting /uav/uavdet/detector in 1 s")
    assert_parent_is_unharmed(ros, launch, bridge)


@pytest.mark.humble
def test_the_end_of_a_file_closes_only_our_own_nodes(ros, small_model, flight_images):
    launch, bridge = start_parent(ros, model=small_model, source=flight_images[0])
    launch.wait_for("played 1 frames")
    ros.until(lambda: launch.children() == [bridge])
    assert not launch.saying("restarting")
    assert_parent_is_unharmed(ros, launch, bridge)
