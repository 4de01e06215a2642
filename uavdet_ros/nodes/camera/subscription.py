"""A subscription that follows one camera, whatever its message type and reliability."""

import os
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.camera.choice import POLL_S, CameraChoice, Kept, Link, Publisher
from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.rclpy_internals import Subscribe, Unsubscribe, subscribe_on_executor
from uavdet_ros.nodes.supervision.link import history, remember
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.wire.cdr import Bytes
from uavdet_ros.wire.header import read_header
from uavdet_ros.wire.packets import CAMERA_TYPES, IMAGE

_PACKETS_QUEUED = 60  # compressed messages may be video, which can spare none


def resolve_topic(node: Node, topic: str, parameter: str = "image_topic") -> str:
    """Return the topic's full name, after remapping."""
    try:
        validate_topic_name(topic)
        return str(node.resolve_topic_name(topic))
    except (InvalidTopicNameException, RuntimeError, ValueError):
        raise UavdetError(
            f"{parameter} is {topic!r}; give a ROS topic name, such as /camera/image_raw"
        ) from None


@cache
def _message_class(type_name: str) -> Any:
    """Return None for a type that is not a camera's, or whose package is not installed."""
    if type_name in CAMERA_TYPES:
        package, _, name = type_name.split("/")
        with suppress(ImportError, AttributeError):
            return getattr(import_module(f"{package}.msg"), name)
    return None


def frame_id_of(cdr: Bytes) -> str:
    """Return a stamped message's frame_id, which is empty if the message is damaged."""
    with suppress(BadFrame):
        return read_header(cdr).frame_id
    return ""


class CameraSubscription:
    """Subscribes once a camera appears, and again whenever it comes back changed.

    A reliable subscriber gets nothing from a best-effort camera, and a best-effort one loses
    most large frames from a reliable camera, so no fixed choice works.
    `on_image` gets each message's type and its bytes, from one publisher at a time unless
    `every_publisher`. The bytes are a memoryview if `subscribe` gives one.
    `on_new_camera` is called before the first message of each publisher.
    A node that is restarted or activated again keeps its camera.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        on_image: Callable[[str, Any], None],
        depth: int,
        subscribe: Subscribe = subscribe_on_executor,
        on_new_camera: Callable[[], object] = lambda: None,
        every_publisher: bool = False,
    ) -> None:
        self.topic = resolve_topic(node, topic)
        self.link: Link | None = None
        self.skips_frames = False  # the file camera leaves out what it cannot send in time
        self.preferred_frame_id: str | None = None  # such a camera takes over once it is heard
        self._node = node
        self._given_topic = topic  # ROS applies remapping itself, and must not do so twice
        self._on_image, self._on_new_camera = on_image, on_new_camera
        self._depth, self._every_publisher = depth, every_publisher
        self._subscribe = subscribe
        self._unsubscribe: Unsubscribe = lambda: None
        self._memory_key = f"camera on {self.topic}"
        self._choice = CameraChoice(self._publishers, None if every_publisher else self._recall())
        self._sender: Hashable = None
        self._announced: Link | None = None
        self._timer = steady_timer(node, POLL_S, self._follow)
        self._follow()

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._unsubscribe()

    def crowding(self) -> str | None:
        """Name the topic's publishers, if it has more than one."""
        text = self._choice.crowding()
        return text and f"{self.topic} has {text}; give each its own topic or ROS_DOMAIN_ID"

    def why_silent(self) -> str:
        """Name the likely reason that no frames arrive, and its remedy."""
        publishers = self._node.get_publishers_info_by_topic(self._given_topic)
        types = sorted({publisher.topic_type for publisher in publishers})
        missing = [name for name in types if name in CAMERA_TYPES and not _message_class(name)]
        if not types:
            cause = "nothing publishes it; start the camera or set image_topic"
        elif missing:
            package = missing[0].partition("/")[0].replace("_", "-")
            cause = (
                f"it carries {missing[0]}, which is not installed here; run `sudo apt install "
                f"ros-{os.environ.get('ROS_DISTRO', 'DISTRO')}-{package}` and launch again"
            )
        elif not set(CAMERA_TYPES).intersection(types):
            cause = f"it carries {', '.join(types)}, not images; set image_topic"
        elif player := self._file_camera():
            cause = f"{player} gets no frames from `source`; its log and status give the cause"
        else:
            cause = (
                f"its publisher ({self.link}) has stopped, or DDS loses its frames; "
                "check the camera, then see 'Lost frames' in docs/troubleshooting.md"
            )
        cameras = [
            name
            for name, types in sorted(self._node.get_topic_names_and_types())
            if set(CAMERA_TYPES).intersection(types) and self._node.count_publishers(name)
        ]
        return f"no frames on {self.topic}: {cause} (image topics: {', '.join(cameras) or 'none'})"

    def _recall(self) -> Kept | None:
        if kept := history().memory.get(self._memory_key):
            return Kept(Link(*kept[0]), *kept[1:])
        return None

    def _follow(self) -> None:
        if (kept := self._choice.kept()) and kept != self._recall():
            history().memory[self._memory_key] = kept
            remember(**{self._memory_key: kept})
        link = self._choice.poll()
        if link is None or link == self.link:
            return
        self._unsubscribe()
        self.link = link
        depth = self._depth if link.type_name == IMAGE else max(self._depth, _PACKETS_QUEUED)
        kind, profile = _message_class(link.type_name), qos.camera(link.reliable, depth)
        receive = partial(self._receive, link)
        self._unsubscribe = self._subscribe(self._node, kind, self._given_topic, receive, profile)
        if not self._choice.has_several:  # silent ones are tried in turn, which would fill the log
            self._announce(link)

    def _receive(self, link: Link, cdr: Bytes, gid: bytes | None) -> None:
        sender: Hashable = gid or self._guess_sender(link, cdr)
        frame_id = frame_id_of(cdr)
        if sender != self._sender and frame_id == self.preferred_frame_id:
            self._choice.forget_sender()
        if not (self._choice.accepts(sender, frame_id) or self._every_publisher):
            return
        if sender != self._sender:
            self._sender = sender
            self.skips_frames = self._file_camera() is not None
            self._announce(link)
            self._on_new_camera()
        self._on_image(link.type_name, cdr)

    def _guess_sender(self, link: Link, cdr: Bytes) -> Hashable:
        """The executor does not say who sent a message, so its frame_id has to."""
        try:
            sender = (link.type_name, read_header(cdr).frame_id)
        except BadFrame:
            return self._sender or link
        if sender != self._sender and len(self._publishers()) == 1:
            self._choice.forget_sender()  # a lone camera may change its frame_id
        return sender

    def _announce(self, link: Link) -> None:
        if link != self._announced:
            self._announced = link
            self._node.get_logger().info(f"subscribed to {self.topic} ({link})")

    def _file_camera(self) -> str | None:
        """Name our file camera, if nothing else publishes the topic."""
        names = [each.node for each in self._publishers()]
        return names[0] if names and all(name.endswith("/file_camera") for name in names) else None

    def _publishers(self) -> list[Publisher]:
        return [
            Publisher(
                bytes(each.endpoint_gid)[:16],
                f"{each.node_namespace.rstrip('/')}/{each.node_name}",
                Link(each.topic_type, each.qos_profile.reliability == ReliabilityPolicy.RELIABLE),
            )
            for each in self._node.get_publishers_info_by_topic(self._given_topic)
            if _message_class(each.topic_type)
        ]
