"""The replay scorer: listens while a bag plays through the live node, then reports."""

from dataclasses import replace
from pathlib import Path

from rclpy.node import Node
from rich.console import Console
from sensor_msgs.msg import TimeReference
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionInfo

from uavdet_ros.datasets.bag_boxes import BoxLog
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.classes import ClassMap, ClassRules
from uavdet_ros.evaluation.eval_set import Where, open_eval_set
from uavdet_ros.evaluation.gates import Gates
from uavdet_ros.evaluation.protocols import find_protocol
from uavdet_ros.evaluation.replay import Playback, evaluate_playback
from uavdet_ros.evaluation.report import ResultFiles
from uavdet_ros.evaluation.tables import note_lines, print_summary
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.class_ids import class_names
from uavdet_ros.nodes.common.clock import nanoseconds, now_ns
from uavdet_ros.nodes.common.playback_handshake import join_playback
from uavdet_ros.nodes.common.runner import run_node
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.replay_parameters import NODE_NAME, REPLAY_SCORER


class ReplayScorer(Node):
    def __init__(self) -> None:
        super().__init__(NODE_NAME, namespace=topics.NAMESPACE)
        values = NodeParameters(self, REPLAY_SCORER)

        def path(name: str) -> Path | None:
            return Path(values[name]).expanduser() if values[name] else None

        self._protocol = find_protocol(values["protocol"])
        self._gates = Gates(values["min_ap50"], values["max_latency_ms"])
        rules = ClassRules.parse(values["rename"], ())
        only = tuple(rules.rename.get(name, name) for name in values["classes"])
        self._class_rules = replace(rules, only=only)
        self._files = ResultFiles(
            path("json"), path("report"), path("compare"), self._protocol.name, path("bag")
        )
        where = Where(None, values["image_topic"], values["truth_topic"], path("labels"))
        self._eval_set = open_eval_set(values["bag"], where)

        self._playback = Playback(BoxLog(self.resolve_topic_name(topics.DETECTIONS)))
        self._refused = False
        self.create_subscription(
            Detection2DArray, topics.DETECTIONS, self._on_detections, qos.EVERY_FRAME, raw=True
        )
        join_playback(self, self._on_played, self._on_labels)
        self.create_subscription(VisionInfo, topics.VISION_INFO, self._on_model, qos.LATCHED)

    def close(self) -> None:
        if self._refused:
            return
        eval_set, source = self._eval_set, self._eval_set.source
        assert source
        played = len(set(self._playback.frames.values()))
        cut_short = played < (len(eval_set.frames) if eval_set.frames else len(source.survey()))
        if cut_short:
            eval_set.note(f"playback was stopped early, after {played} frames")
        evaluation = evaluate_playback(eval_set, self._playback, self._class_rules, self._protocol)
        for line in note_lines(evaluation.summary):
            self.get_logger().warning(line)
        print_summary(evaluation.summary, Console(width=100))
        self._files.write(evaluation, source)
        failures = self._gates.failures(evaluation.summary)
        if cut_short and self._gates != Gates():
            failures.append("limits cannot be met on part of the bag")
        if failures:
            raise UavdetError("; ".join(failures))

    def _on_detections(self, cdr: bytes) -> None:
        self._playback.detections.add(cdr, now_ns(self))

    def _on_played(self, played: TimeReference) -> None:
        self._playback.frames[nanoseconds(played.header.stamp)] = played.source

    def _on_model(self, info: VisionInfo) -> None:
        self._playback.detector = f"{info.method} ({info.database_version:07x}) in the live node"

    def _on_labels(self, labels: LabelInfo) -> None:
        if self._playback.class_names:
            return
        names = self._playback.class_names = tuple(class_names(labels))
        try:
            ClassMap(self._eval_set.truth, names, self._class_rules)
        except UavdetError:
            self._refused = True  # now, not after the whole flight
            raise


def main() -> None:
    run_node(ReplayScorer)
