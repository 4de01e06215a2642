"""Plays a bag's poses, calibration and sensors in step with its frames, which get new stamps."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo

from uavdet_ros.media.bag_source import BagSource
from uavdet_ros.nodes.camera.sensors import TF, TF_STATIC, Channel
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import nanoseconds
from uavdet_ros.nodes.common.custom_messages import custom_message
from uavdet_ros.wire.definitions import VIEW
from uavdet_ros.wire.topics import camera_and_image

_OTHER_CLOCK_NS = 60 * 10**9  # a stamp this far ahead would hold up all that follows it


class _Reading(NamedTuple):
    publisher: Publisher
    message: Any
    headers: list[Any]


class BagSensors:
    def __init__(self, node: Node, source: BagSource, channels: list[Channel]) -> None:
        self._node, self._bag = node, source.bag
        # A frame's pose lies between two transforms, so they run a little ahead of the frames.
        self._lead_ns = round(0.5e9 / source.rate_hz) if source.rate_hz else 0
        beside_image = f"{camera_and_image(source.topic)[0]}/camera_info"
        self._outlets: dict[str, tuple[Any, Publisher]] = {}
        for channel in (TF, TF_STATIC, *channels):
            names = [node.resolve_topic_name(channel.topic)]
            names += [beside_image] if channel.message is CameraInfo else []
            recorded = self._bag.topics([channel.type_name])
            if name := next((name for name in names if name in recorded), None):
                profile = qos.TF_STATIC if channel is TF_STATIC else qos.TF
                publisher = node.create_publisher(channel.message, channel.topic, profile)
                self._outlets[name] = channel.message, publisher
        views = list(self._bag.topics([VIEW]))
        if len(views) == 1 and (view := custom_message("View")):
            self._outlets[views[0]] = view, node.create_publisher(view, topics.PLAYED_VIEW, qos.TF)
        self._readings = self._read()
        self._next = next(self._readings, None)

    def play(self, recorded_ns: int, played_ns: int) -> None:
        """Publish all that is due by a frame, moved in time as that frame is."""
        while self._next:
            publisher, message, headers = self._next
            ahead_ns = max((nanoseconds(each.stamp) for each in headers), default=0) - recorded_ns
            if self._lead_ns < ahead_ns < _OTHER_CLOCK_NS + 2 * self._lead_ns:
                return
            for header in headers:
                since_ns = min(nanoseconds(header.stamp) - recorded_ns, self._lead_ns)
                header.stamp = Time(nanoseconds=max(played_ns + since_ns, 0)).to_msg()
            publisher.publish(message)
            self._next = next(self._readings, None)

    def _read(self) -> Iterator[_Reading]:
        for recorded in self._bag.messages(self._outlets):
            kind, publisher = self._outlets[recorded.topic.name]
            try:
                message = deserialize_message(bytes(recorded.data), kind)
            except RuntimeError:
                text = f"skipping damaged messages on {recorded.topic.name}"
                self._node.get_logger().warning(text, once=True)
                continue
            stamped = message.transforms if kind is TF.message else [message]
            yield _Reading(publisher, message, [each.header for each in stamped])
