"""Carries the simulation's topics from Gazebo to ROS, where no ros_gz_bridge can hear it."""

import math
import os
from typing import Any

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.runner import Finished, run_node
from uavdet_ros.nodes.common.transport import tune_sending
from uavdet_ros.nodes.params.parameters import IMAGE_TOPIC
from uavdet_ros.simulation import messages, options
from uavdet_ros.simulation.flight import Pose
from uavdet_ros.simulation.gazebo import Programs, frame_of
from uavdet_ros.wire.images import write_image

_POLL_S = 0.01


def _clock(stamp_ns: int, _: None) -> Clock:
    return Clock(clock=Time(nanoseconds=stamp_ns).to_msg())


def _image(stamp_ns: int, content: Any) -> bytes:
    return write_image(messages.camera_header(stamp_ns), frame_of(content))


def _info(stamp_ns: int, content: Any) -> bytes:
    return messages.camera_info(stamp_ns, *content)


def _pose(stamp_ns: int, numbers: list[float]) -> bytes:
    frames = options.WORLD_FRAME, options.DRONE_FRAME
    return messages.transforms(stamp_ns, {frames: Pose.from_numbers(numbers)})


# By gz_client.py's kinds: the type and topic, as in config/gz_bridge.yaml, and the conversion.
CARRIED: dict[str, tuple[Any, str, Any]] = {
    "clock": (Clock, "/clock", _clock),
    "image": (Image, IMAGE_TOPIC.default, _image),
    "info": (CameraInfo, options.INFO_TOPIC, _info),
    "pose": (TFMessage, options.TF_TOPIC, _pose),
    "boxes": (Detection2DArray, options.BOXES_TOPIC, messages.labelled_boxes),
}


class GzRelay(Node):
    def __init__(self) -> None:
        super().__init__("gz_relay", namespace=topics.NAMESPACE)
        self._outlets = {
            kind: (self.create_publisher(message_type, topic, qos.RESULTS), convert)
            for kind, (message_type, topic, convert) in CARRIED.items()
        }
        self._first_pose_ns = math.inf
        self._programs = Programs()
        self._heard = self._programs.start_client("listen").heard
        steady_timer(self, _POLL_S, self._carry)

    def close(self) -> None:
        self._programs.close()

    def _carry(self) -> None:
        if self._programs.any_ended():
            raise Finished
        for _ in range(self._heard.qsize()):
            kind, stamp_ns, content = self._heard.get()
            if kind == "pose":
                self._first_pose_ns = min(self._first_pose_ns, stamp_ns)
            # The frame that was being rendered when the relay joined has no pose and no clock.
            if kind in self._outlets and stamp_ns >= self._first_pose_ns:
                publisher, convert = self._outlets[kind]
                publisher.publish(convert(stamp_ns, content))


def main() -> None:
    tune_sending(os.environ)
    run_node(GzRelay)
