"""The topics that place a frame on the ground, which are recorded and played along with it."""

from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, NavSatFix, Range
from tf2_msgs.msg import TFMessage

from uavdet_ros.nodes.camera.subscription import resolve_topic
from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.wire.topics import camera_and_image


class Channel(NamedTuple):
    topic: str
    message: Any
    profile: QoSProfile  # a subscriber's

    @property
    def type_name(self) -> str:
        return f"{self.message.__module__.partition('.')[0]}/msg/{self.message.__name__}"


TF = Channel("/tf", TFMessage, qos.TF)
TF_STATIC = Channel("/tf_static", TFMessage, qos.TF_STATIC)


def sensor_channels(node: Node, values: NodeParameters) -> list[Channel]:
    """Return the calibration's channel, then the rangefinder's and the fix's if they are set."""
    camera, _ = camera_and_image(resolve_topic(node, values["image_topic"]))
    channels = []
    for name, message, default in (
        ("camera_info_topic", CameraInfo, f"{camera}/camera_info"),
        ("range_topic", Range, ""),
        ("fix_topic", NavSatFix, ""),
    ):
        if topic := values[name] or default:
            resolve_topic(node, topic, name)
            channels.append(Channel(topic, message, qos.SENSOR))
    return channels
