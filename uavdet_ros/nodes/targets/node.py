"""The targets node: boxes in; tracks, their places on the ground and the objects out."""

import time
from collections import deque
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from vision_msgs.msg import Detection2DArray, LabelInfo
from visualization_msgs.msg import MarkerArray

from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.view import Noise
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.class_ids import class_names, renumbered
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.custom_messages import BUILD_COMMANDS, custom_message
from uavdet_ros.nodes.common.diagnostics import Diagnostics
from uavdet_ros.nodes.common.health_report import REPORT_S, SILENT_S, HealthReport, Level, Problem
from uavdet_ros.nodes.common.playback_handshake import join_playback
from uavdet_ros.nodes.common.runner import run_node
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.parameters import TARGETS
from uavdet_ros.nodes.targets.deduplication import Deduplicator
from uavdet_ros.nodes.targets.findings import Findings
from uavdet_ros.nodes.targets.foxglove import Foxglove
from uavdet_ros.nodes.targets.georeference import Georeference
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.tracking.tracker import DEFAULT_THRESHOLD
from uavdet_ros.wire.detections import read_detections
from uavdet_ros.wire.header import Header, read_header
from uavdet_ros.wire.targets import write_markers, write_targets, write_tracks

_POSE_WAIT_S = 0.25
_STOP_GRACE_S = 4.0  # for the last save; launch sends SIGTERM 5 s after SIGINT


class _Frame(NamedTuple):
    header: Header
    detections: Detections
    arrived_ns: int  # on the steady clock


class TargetsNode(Node):
    def __init__(self) -> None:
        super().__init__("targets", namespace=topics.NAMESPACE)
        self._values = NodeParameters(self, TARGETS)
        self._georeference = Georeference(self, self._values, self._process_waiting)
        self._locator = Locator(self._noise())
        self._deduplicator = Deduplicator()
        self._waiting: deque[_Frame] = deque()
        self._class_names: list[str] = []
        self._threshold = DEFAULT_THRESHOLD

        self._diagnostics = Diagnostics(self)
        self._counts = dict.fromkeys(("frames", "frames_bad", "time_jumps", "tracks", "placed"), 0)
        self._events: dict[str, str] = {}  # since the last report
        self._work_ms: deque[float] = deque(maxlen=100)
        self._latest: _Frame | None = None

        self._tracks = self.create_publisher(Detection2DArray, topics.TRACKS, qos.RESULTS)
        self._markers = self.create_publisher(MarkerArray, topics.MARKERS, qos.RESULTS)
        self._targets: Publisher | None = None
        if message := custom_message("TargetArray"):
            self._targets = self.create_publisher(message, topics.TARGETS, qos.RESULTS)
        else:
            self.get_logger().error(BUILD_COMMANDS)
        self._foxglove = Foxglove.if_installed(self)
        self._findings = Findings(
            self,
            self._values,
            self._georeference.say,
            lambda: self._georeference.aircraft.fix_error,
            self._foxglove,
        )
        for topic in (topics.CANDIDATES, topics.DETECTIONS):
            on_boxes = partial(self._on_boxes, topic)
            self.create_subscription(Detection2DArray, topic, on_boxes, qos.RESULTS, raw=True)
        join_playback(self, on_labels=self._on_labels)
        self._patience = steady_timer(self, _POSE_WAIT_S / 4, self._process_waiting)
        steady_timer(self, REPORT_S, self._report)

    def close(self) -> None:
        while self._waiting:
            self._process(self._waiting.popleft())
        self._findings.close()
        self._georeference.close()

    def _noise(self) -> Noise:
        return Noise(*(self._values[name] for name in Noise._fields))

    def _on_labels(self, labels: LabelInfo) -> None:
        self._threshold = labels.threshold
        renumbered(Detections.empty(), class_names(labels), self._class_names)

    def _on_boxes(self, topic: str, cdr: bytes) -> None:
        try:
            if not self._deduplicator.accepts(topic, read_header(cdr), time.monotonic()):
                return
            header, detections, names = read_detections(cdr)
        except BadFrame as error:
            self._counts["frames_bad"] += 1
            self._events["bad"] = f"bad detections: {error}"
            return
        detections = renumbered(detections, names, self._class_names)
        self._waiting.append(_Frame(header, detections, time.monotonic_ns()))
        self._process_waiting()

    def _process_waiting(self) -> None:
        """Process the frames in order, but give a pose that is on its way a moment to arrive."""
        while self._waiting:
            header, _, arrived_ns = self._waiting[0]
            patient = time.monotonic_ns() - arrived_ns < _POSE_WAIT_S * 1e9
            if patient and self._georeference.is_coming(header):
                if self._patience.is_canceled():
                    self._patience.reset()
                return
            self._process(self._waiting.popleft())
        self._patience.cancel()

    def _process(self, frame: _Frame) -> None:
        started, header, names = time.perf_counter(), frame.header, self._class_names
        if self._latest and header.stamp_ns < self._latest.header.stamp_ns:
            self._counts["time_jumps"] += 1
            self._events["jump"] = "time went backwards, so the tracks were reset"
        self._latest = frame
        view = self._georeference.view(header, frame.detections)
        self._locator.noise = self._noise()
        stamp_ns = header.stamp_ns or frame.arrived_ns
        targets = self._locator.update(
            frame.detections, names, stamp_ns, self._threshold, view, self._georeference.fix
        )
        self._tracks.publish(write_tracks(header, targets.tracks, names))
        header = header._replace(frame_id=self._georeference.aircraft.world_frame)
        if self._targets:
            self._targets.publish(write_targets(header, targets, names))
        if self._markers.get_subscription_count():
            self._markers.publish(write_markers(header, targets, names))
        self._findings.update(header, stamp_ns, targets, names, self._georeference.fix)
        self._georeference.publish_view(frame.header)
        if self._foxglove:
            self._foxglove.annotate(header, targets.tracks, names)

        tracks, placed = len(targets.position), int(np.isfinite(targets.position[:, 0]).sum())
        self._counts.update(frames=self._counts["frames"] + 1, tracks=tracks, placed=placed)
        self._work_ms.append((time.perf_counter() - started) * 1e3)
        if tracks and not placed and not self._georeference.missing:
            self._events["sky"] = (
                "no position: every box is at or above the horizon; "
                "check the camera's pose and camera_axes"
            )

    def _report(self) -> None:
        georeference = self._georeference
        georeference.look_around()
        texts = [*georeference.missing, *georeference.doubts, *self._events.values()]
        self._events.clear()
        if (problem := georeference.source_problem) and not any(problem in each for each in texts):
            texts.append(problem)
        findings = self._findings.report()
        texts += [problem.text for problem in findings.problems]
        self._diagnostics.log_new([Problem(Level.WARN, text) for text in texts])
        if not self._targets:
            texts.append(BUILD_COMMANDS)
        if not self._latest or time.monotonic_ns() - self._latest.arrived_ns > SILENT_S * 1e9:
            texts.insert(0, f"waiting for {self.resolve_topic_name(topics.DETECTIONS)}")
        values = {name: str(count) for name, count in self._counts.items()}
        values |= georeference.figures() | findings.values
        if self._work_ms:
            values["work_ms"] = f"{median(self._work_ms):.2f}"
        report = HealthReport([Problem(Level.WARN, text) for text in texts], values)
        self._diagnostics.publish(
            report, "; ".join(filter(None, ("tracking", georeference.remark)))
        )


def main() -> None:
    run_node(TargetsNode, _STOP_GRACE_S)
