"""A subscription that follows the camera's message type and reliability."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CompressedImage, Image

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.rclpy_internals import Subscribe, Unsubscribe, subscribe_on_executor
from uavdet_ros.nodes.common.topics import COMPRESSED_IMAGE_TYPE, RAW_IMAGE_TYPE

_POLL_S = 0.25
_MESSAGES = {RAW_IMAGE_TYPE: Image, COMPRESSED_IMAGE_TYPE: CompressedImage}


class Link(NamedTuple):
    type_name: str
    reliable: bool

    def __str__(self) -> str:
        return f"{self.type_name}, {'reliable' if self.reliable else 'best effort'}"


def resolve_topic(node: Node, topic: str, parameter: str = "image_topic") -> str:
    """Return the topic's full name, after remapping."""
    try:
        validate_topic_name(topic)
        return str(node.resolve_topic_name(topic))
    except (InvalidTopicNameException, RuntimeError, ValueError):
        raise UavdetError(
            f"{parameter} is {topic!r}; give a ROS topic name, such as /camera/image_raw"
        ) from None


class CameraSubscription:
    """Subscribes once a camera appears, and again whenever it comes back changed.

    A reliable subscriber gets nothing from a best-effort camera, and a best-effort one loses
    most large frames from a reliable camera, so no fixed choice works.
    `on_image` gets each message's type and its bytes.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        on_image: Callable[[str, bytes], None],
        depth: int,
        subscribe: Subscribe = subscribe_on_executor,
    ) -> None:
        self.topic = resolve_topic(node, topic)
        self.link: Link | None = None
        self._node = node
        self._given_topic = topic  # ROS applies remapping itself, and must not do so twice
        self._on_image = on_image
        self._depth = depth
        self._subscribe = subscribe
        self._unsubscribe: Unsubscribe = lambda: None
        self._publishers: list[bytes] = []  # oldest first
        self._timer = steady_timer(node, _POLL_S, self._follow)
        self._follow()

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._unsubscribe()

    def why_silent(self) -> str:
        """Name the likely reason that no frames arrive, and its remedy."""
        publishers = self._node.get_publishers_info_by_topic(self._given_topic)
        types = sorted({publisher.topic_type for publisher in publishers})
        if not types:
            cause = "nothing publishes it; start the camera or set image_topic"
        elif not _MESSAGES.keys() & types:
            cause = f"it carries {', '.join(types)}, not images; set image_topic"
        else:
            cause = (
                f"its publisher ({self.link}) has stopped, or DDS loses its frames; "
                "check the camera, then see 'Lost frames' in docs/troubleshooting.md"
            )
        cameras = [
            name
            for name, types in sorted(self._node.get_topic_names_and_types())
            if _MESSAGES.keys() & types and self._node.count_publishers(name)
        ]
        return f"no frames on {self.topic}: {cause} (image topics: {', '.join(cameras) or 'none'})"

    def _follow(self) -> None:
        link = self._offered()
        if link is None or link == self.link:
            return
        self._unsubscribe()
        self.link = link
        kind, profile = _MESSAGES[link.type_name], qos.camera(link.reliable, self._depth)
        on_image = partial(self._on_image, link.type_name)
        self._unsubscribe = self._subscribe(self._node, kind, self._given_topic, on_image, profile)
        self._node.get_logger().info(f"subscribed to {self.topic} ({link})")

    def _offered(self) -> Link | None:
        publishers = {
            bytes(publisher.endpoint_gid): publisher
            for publisher in self._node.get_publishers_info_by_topic(self._given_topic)
            if publisher.topic_type in _MESSAGES
        }
        if not publishers:
            return None
        # A killed camera stays listed for up to 20 s, so the newest publisher sets the type.
        known = [gid for gid in self._publishers if gid in publishers]
        self._publishers = known + [gid for gid in publishers if gid not in known]
        type_name = publishers[self._publishers[-1]].topic_type
        reliable = all(
            publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
            for publisher in publishers.values()
            if publisher.topic_type == type_name
        )
        return Link(type_name, reliable)
