"""The file camera on a live source, through the launch file."""

import pytest
from numbered_frames import clip
from ros_harness import OK, WARN, header_of
from rosgraph_msgs.msg import Clock
from stream_cameras import Sender
from vision_msgs.msg import Detection2DArray

pytestmark = pytest.mark.slow

CAMERA = "/uavdet/file_camera"


def test_detection_outlasts_a_camera_that_boots_late_and_drops(ros, small_model, rtsp_server):
    rtsp_server.stop()
    detections = ros.listen(Detection2DArray, "/uavdet/detections")
    launch = ros.launch(model=small_model, source=rtsp_server.url)
    ros.status(lambda status: f"{CAMERA} gets no frames from `source`" in status.message)
    with Sender(clip(), rtsp_server.url, "rtsp"):
        for _ in range(2):
            down = ros.status(lambda status: "no video" in status.message, CAMERA)
            assert down.level == WARN and rtsp_server.address in down.message
            detections.clear()
            rtsp_server.start()
            ros.status(lambda status: status.level == OK, CAMERA)
            ros.until(lambda: len(detections) > 5)
            rtsp_server.stop()
    assert launch.process.poll() is None and "hunter2" not in launch.output


def test_a_wrong_password_ends_the_launch_and_is_never_shown(ros, small_model, rtsp_server):
    launch = ros.launch(model=small_model, source=rtsp_server.url.replace("hunter2", "n0pe"))
    assert launch.finish() == 1
    assert launch.saying(f"cannot open rtsp://{rtsp_server.address} (the camera refused the user")
    assert "n0pe" not in launch.output


def test_stamps_follow_a_clock_that_steps_either_way(ros, small_model, rtsp_server):
    detections = ros.listen(Detection2DArray, "/uavdet/detections")
    clock = ros.node.create_publisher(Clock, "/clock", 1)
    now = Clock()

    def tick():
        clock.publish(now)
        ros.spin_for(0.05)

    def on_time():
        return [each for each in detections if abs(header_of(each).sec - now.clock.sec) < 30]

    with Sender(clip(), rtsp_server.url, "rtsp"):
        ros.launch(model=small_model, source=rtsp_server.url, use_sim_time="true")
        for now.clock.sec in (5_000, 90_000, 1_000):
            ros.until(lambda: len(on_time()) > 3, tick)
