"""Subscribes to `pose_topic` once its type shows, and to what its autopilot publishes beside it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.node import Node

from uavdet_ros.nodes.camera.subscription import resolve_topic
from uavdet_ros.nodes.common import qos
from uavdet_ros.telemetry.messages import MessageReader, is_beside


class PoseTopic:
    def __init__(
        self, node: Node, topic: str, reader: MessageReader, on_pose: Callable[[], None]
    ) -> None:
        self.topic = resolve_topic(node, topic, "pose_topic")
        self.problem: str | None = None
        self._node, self._reader, self._on_pose = node, reader, on_pose
        self._subscribed: set[str] = set()  # types

    def discover(self) -> None:
        topics = dict(self._node.get_topic_names_and_types())
        types = topics.get(self.topic, [])
        known = [name for name in types if name in self._reader.poses]
        if not known:
            self.problem = (
                f"{self.topic} is a {types[0]}; give a topic of {', '.join(self._reader.poses)}"
                if types
                else f"nothing publishes {self.topic}; start the autopilot's bridge"
            )
            return
        self.problem = None
        self._subscribe(self.topic, known[0], self._take_pose(self._reader.poses[known[0]]))
        for topic, (name, *_) in sorted(topics.items()):
            if is_beside(topic, self.topic) and name in self._reader.companions:
                self._subscribe(topic, name, self._reader.companions[name])

    def _take_pose(self, read: Callable[[Any], None]) -> Callable[[Any], None]:
        def take(message: Any) -> None:
            read(message)
            self._on_pose()

        return take

    def _subscribe(self, topic: str, type_name: str, callback: Callable[[Any], None]) -> None:
        if type_name in self._subscribed:
            return
        package, _, name = type_name.split("/")
        try:
            message = getattr(import_module(f"{package}.msg"), name)
        except (ImportError, AttributeError):
            self.problem = f"{topic} needs {package}; source the workspace that has it"
            return
        self._subscribed.add(type_name)
        self._node.create_subscription(message, topic, callback, qos.SENSOR)
