"""One launched detector with its overlay, and cameras that crowd its topic or send video."""

import signal
import sys

import cv2
import numpy as np
import pytest
from coded_video import FRAMES, KEY_EVERY, encode, message, pixels
from coded_video import header as coded_header
from ros_harness import WARN, Camera, boxes_of, header_of
from sensor_msgs.msg import CompressedImage
from small_model import picture

from uavdet_ros.nodes.common import qos
from uavdet_ros.wire.packets import COMPRESSED_IMAGE

pytestmark = [pytest.mark.slow, pytest.mark.humble, pytest.mark.cyclone]

IMAGE = picture()
PNG = cv2.imencode(".png", IMAGE)[1].tobytes()
# Its stamps mark its frames, which have the frame_id of the tests' own camera.
STEADY_CAMERA = """
import itertools, time, rclpy
from sensor_msgs.msg import Image
rclpy.init()
publisher = rclpy.create_node("steady").create_publisher(Image, "/camera/image_raw", 1)
image = Image(height=32, width=32, step=32, encoding="mono8", data=bytes(1024))
image.header.frame_id = "caméra"
for image.header.stamp.sec in itertools.count(1):
    publisher.publish(image)
    time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def launch(module_ros, small_model):
    launch = module_ros.launch(model=small_model, overlay="true", max_boxes=5)
    launch.wait_for("active on")
    return launch


@pytest.fixture
def ros(module_ros, launch):
    return module_ros


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_video_gives_each_frames_own_boxes_and_none_before_a_key_frame(ros, codec):
    drawn, sent = [], {}
    topic = "/uavdet/annotated/compressed"
    viewer = ros.node.create_subscription(CompressedImage, topic, drawn.append, qos.IMAGES)
    with Camera(ros, compressed=True, depth=FRAMES) as camera:
        pngs = [cv2.imencode(".png", frame)[1].tobytes() for frame in pixels(codec)]
        ros.until(lambda: drawn, camera.stream(pngs[0]))
        for index, data in encode(codec)[3:]:
            if index != KEY_EVERY + 4:
                sent[header := coded_header(index)] = index
                camera.publisher.publish(message(COMPRESSED_IMAGE, header, codec, data))
            ros.spin_for(0.02)
        ros.until(lambda: camera.answers and header_of(camera.answers[-1]) == header)
        ros.until(lambda: header_of(drawn[-1]) == header)
        found = {sent[header_of(each)]: each for each in camera.answers if header_of(each) in sent}
        assert set(found) <= {*range(KEY_EVERY, KEY_EVERY + 4), *range(2 * KEY_EVERY, FRAMES)}
        shown = cv2.imdecode(np.frombuffer(drawn[-1].data, np.uint8), cv2.IMREAD_COLOR)
        assert np.median(cv2.absdiff(shown, pixels(codec)[-1])) < 8
        for index in (min(found), max(found)):
            assert boxes_of(found[index]) == boxes_of(camera.ask(pngs[index]))
    ros.node.destroy_subscription(viewer)


def test_a_second_publisher_is_named_and_takes_over_only_when_the_first_dies(ros, launch):
    def steady_frames(camera):
        return [each for each in camera.answers if each.header.stamp.sec < 10**6]

    steady = ros.start(sys.executable, "-c", STEADY_CAMERA)
    ros.status(lambda status: "msg/Image" in status.figures["camera"])
    ros.status(lambda status: "skewed" in status.message and "several" not in status.message)
    for compressed, reliable in ((True, True), (False, False), (False, True)):
        with Camera(ros, compressed=compressed, reliable=reliable) as other:
            send = other.stream(PNG if compressed else IMAGE, period_s=0.1)
            ros.until(lambda: len(steady_frames(other)) > 20, send)
            status = ros.status(lambda each: "stays with /steady" in each.message, meanwhile=send)
            assert "/tester" in status.message
            assert status.level == WARN
            assert other.answers == steady_frames(other)
    with Camera(ros, compressed=True) as successor:
        steady.process.send_signal(signal.SIGKILL)
        assert boxes_of(successor.ask(PNG))
