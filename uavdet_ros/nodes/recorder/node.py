"""The recorder node: frames and results to a new bag, as they arrived."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from rclpy.serialization import deserialize_message
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionInfo

from uavdet_ros.media.camera_messages.key_frames import needs_earlier
from uavdet_ros.nodes.camera.sensors import TF, TF_STATIC, Channel, sensor_channels
from uavdet_ros.nodes.camera.subscription import (
    CameraSubscription,
    frame_id_of,
    resolve_topic,
)
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import now_ns, steady_timer
from uavdet_ros.nodes.common.custom_messages import custom_message
from uavdet_ros.nodes.common.diagnostics import Diagnostics
from uavdet_ros.nodes.common.health_report import REPORT_S, Level, Problem
from uavdet_ros.nodes.common.playback_handshake import join_playback
from uavdet_ros.nodes.common.runner import run_node
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.parameters import RECORDER
from uavdet_ros.nodes.recorder.backlog import Entry
from uavdet_ros.nodes.recorder.definitions import installed_types
from uavdet_ros.nodes.recorder.durable_bag import Disk
from uavdet_ros.nodes.recorder.recording import Recording

_RESULTS = (
    Channel(topics.DETECTIONS, Detection2DArray, qos.EVERY_FRAME),
    Channel(topics.TRACKS, Detection2DArray, qos.EVERY_FRAME),
    Channel(topics.TARGETS, custom_message("TargetArray"), qos.EVERY_FRAME),
    Channel(topics.OBJECTS, custom_message("ObjectArray"), qos.LATCHED),
    Channel(topics.LABEL_INFO, LabelInfo, qos.LATCHED),
    Channel(topics.VISION_INFO, VisionInfo, qos.LATCHED),
    Channel(topics.DIAGNOSTICS, DiagnosticArray, qos.ANY_PUBLISHER),
)
_VIEWS = Channel(topics.VIEW, custom_message("View"), qos.EVERY_FRAME)
_FRAMES_QUEUED = 30  # by DDS, while this process waits for a core


class Recorder(Node):
    def __init__(self) -> None:
        super().__init__("recorder", namespace=topics.NAMESPACE)
        values = NodeParameters(self, RECORDER)
        self._image_topic = resolve_topic(self, values["image_topic"])
        sensors = []
        if values["sensors"]:
            sensors = [TF, TF_STATIC, _VIEWS, *sensor_channels(self, values)]
        prefix = self.get_namespace().strip("/").replace("/", "-") or topics.NAMESPACE
        disk = Disk(Path(values["record_dir"]).expanduser(), values["min_free_mb"])
        self._recording = Recording(disk, prefix, installed_types, self._say)
        self._diagnostics = Diagnostics(self)
        self._detections_topic = self.resolve_topic_name(topics.DETECTIONS)
        self._detections: bytes | None = None  # the newest since the last report
        for channel in (*_RESULTS, *sensors):
            topic, message, profile = channel
            if message is None:  # not built, so nothing publishes it either
                continue
            installed_types(channel.type_name)  # parsed now, so that no message waits for it
            latched = profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
            handle = self._on_latched if latched else self._on_message
            callback = partial(handle, self.resolve_topic_name(topic), channel.type_name)
            self.create_subscription(message, topic, callback, profile, raw=True)
        join_playback(self)
        self._camera = CameraSubscription(
            self, values["image_topic"], self._on_image, _FRAMES_QUEUED
        )
        steady_timer(self, REPORT_S, self._report)

    def close(self) -> None:
        try:
            self._recording.close()
        finally:
            if self._recording.drops:
                self.get_logger().warning(self._recording.drops)

    def _on_image(self, type_name: str, cdr: bytes) -> None:
        entry = Entry(self._image_topic, type_name, now_ns(self), cdr, is_frame=True)
        self._recording.add(entry._replace(needs_earlier=needs_earlier(type_name, cdr)))

    def _on_message(self, topic: str, type_name: str, cdr: bytes) -> None:
        self._recording.add(Entry(topic, type_name, now_ns(self), cdr))
        if topic == self._detections_topic:
            self._detections = cdr

    def _on_latched(self, topic: str, type_name: str, cdr: bytes) -> None:
        frames = None
        if type_name == TF_STATIC.type_name:  # each publisher has frames of its own
            with suppress(RuntimeError):
                transforms = deserialize_message(cdr, TF_STATIC.message).transforms
                frames = frozenset(each.child_frame_id for each in transforms)
        self._recording.add_latched(Entry(topic, type_name, now_ns(self), cdr), frames)

    def _follow_detector(self) -> None:
        """Prefer the camera that the detections are of. Two detectors would have it alternate."""
        cdr, self._detections = self._detections, None
        alone = self.count_publishers(self._detections_topic) == 1
        self._camera.preferred_frame_id = frame_id_of(cdr) if cdr and alone else None

    def _report(self) -> None:
        self._follow_detector()
        report = self._recording.report()
        if crowding := self._camera.crowding():
            report.problems.append(Problem(Level.WARN, crowding))
        self._diagnostics.log_new(report.problems)
        self._diagnostics.publish(report, "recording")

    def _say(self, text: str) -> None:
        self.get_logger().info(text)


def main() -> None:
    run_node(Recorder)
