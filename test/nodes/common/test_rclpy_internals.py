"""The detector on the rclpy that we know, and on one whose private parts have changed."""

import re
import sys
from pathlib import Path

import pytest
from ros_harness import Camera, boxes_of
from small_model import picture

import uavdet_ros
from uavdet_ros.nodes.common import rclpy_internals

DETECTOR = "from uavdet_ros.nodes.main import start_node\nstart_node('detector.node')"
# rclpy itself still needs these parts, so they vanish only for our code.
HIDE = """
import sys
from rclpy.node import Node
from rclpy.service import Service
from rclpy.subscription import Subscription

def hide(kind, hidden):
    def get(self, name):
        if name == hidden and sys._getframe(1).f_globals["__name__"].startswith("uavdet_ros"):
            raise AttributeError(name)
        return object.__getattribute__(self, name)
    kind.__getattribute__ = get

hide(Node, "_parameter_overrides")
hide(Subscription, "handle")
hide(Service, "callback")
"""
BREAK_RECEIVING = """
from uavdet_ros.nodes.detector.health import Health
Health.received = lambda *_: 1 / 0
"""


def start(ros, preamble, *parameters):
    words = [word for each in parameters for word in ("-p", each)]
    return ros.start(sys.executable, "-c", preamble + DETECTOR, "--ros-args", *words)


@pytest.mark.slow
@pytest.mark.humble
@pytest.mark.cyclone
@pytest.mark.parametrize(("preamble", "fallbacks"), [("", 0), (HIDE, 3)], ids=["private", "public"])
def test_either_route_takes_parameters_and_frames(ros, small_model, preamble, fallbacks):
    detector = start(ros, preamble, f"model:={small_model}", "max_boxes:=2", "max_rate_hz:=50")
    assert len(boxes_of(Camera(ros).ask(picture()))) == 2
    assert ros.get("max_boxes", "max_rate_hz") == [2, 50.0]
    detector.ctrl_c()
    assert detector.finish() == 0
    assert len(detector.saying("this rclpy differs")) == fallbacks


@pytest.mark.slow
def test_an_exception_in_the_receiving_thread_ends_the_detector(ros, small_model):
    detector = start(ros, BREAK_RECEIVING, f"model:={small_model}")
    ros.until(lambda: detector.process.poll() is not None, Camera(ros).stream(picture()))
    assert detector.finish() == 1
    assert detector.saying("ZeroDivisionError")


PUBLISH = """
import time, numpy as np, rclpy
from sensor_msgs.msg import Image
from uavdet_ros.nodes.common.rclpy_internals import fastest_publish, fastest_subscribe
from uavdet_ros.nodes.common.qos import IMAGES
from uavdet_ros.perception.frame import Frame
from uavdet_ros.wire.images import Header, read_image, write_image

rclpy.init()
node, taken = rclpy.create_node("both"), []
publisher = node.create_publisher(Image, "image", IMAGES)
subscribe = fastest_subscribe(node)
unsubscribe = subscribe(node, Image, "image", lambda cdr, _: taken.append(cdr), IMAGES)
if HIDDEN:
    publisher = type("Public", (), {"publish": publisher.publish})()
publish, level = fastest_publish(node, publisher), 0
while len(taken) < 5:
    level += 1
    publish(write_image(Header(level, 0, ""), Frame(np.full((40, 60), level % 256, "u1"), "mono")))
    time.sleep(0.01)
unsubscribe()
images = [read_image(cdr) for cdr in taken]
assert len({header.sec for header, _ in images}) == len(images)
assert all((frame.pixels == header.sec % 256).all() for header, frame in images)
"""


@pytest.mark.humble
@pytest.mark.cyclone
@pytest.mark.parametrize("hidden", [False, True])
def test_a_frame_stays_whole_while_later_ones_are_taken(ros, hidden):
    process = ros.start(sys.executable, "-c", f"HIDDEN = {hidden}\n{PUBLISH}")
    assert process.finish() == 0
    assert len(process.saying("this rclpy differs")) == hidden


def test_no_other_module_reaches_into_rclpy():
    private = re.compile(
        r"rclpy\.impl|_rclpy|(?<!handler)\.handle\b|\.callback_group\b|node\._[a-z]"
    )
    sources = (Path(uavdet_ros.__file__).parent / "nodes").rglob("*.py")
    users = [str(path) for path in sources if private.search(path.read_text())]
    assert users == [rclpy_internals.__file__]
