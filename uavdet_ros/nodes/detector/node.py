"""The detector node: camera frames in, vision_msgs/Detection2DArray out."""

import sys
from dataclasses import fields

from vision_msgs.msg import Detection2DArray

from uavdet_ros.backends import choice
from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.camera.subscription import resolve_topic
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.diagnostics import Diagnostics
from uavdet_ros.nodes.common.runner import STOP_GRACE_S, run_node
from uavdet_ros.nodes.detector.camera_watch import CameraWatch
from uavdet_ros.nodes.detector.health import HealthReport, Level, Problem
from uavdet_ros.nodes.detector.managed_node import ManagedNode
from uavdet_ros.nodes.detector.model_topics import ModelTopics
from uavdet_ros.nodes.detector.pipeline import Pipeline
from uavdet_ros.nodes.params.node_parameters import NodeParameters, Values
from uavdet_ros.nodes.params.parameters import DETECTOR
from uavdet_ros.perception.detector import Settings

REPORT_S = 1.0


class DetectorNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("detector", topics.NAMESPACE)
        self._plan: choice.Plan | None = None
        self._pipeline: Pipeline | None = None
        self._model_topics: ModelTopics | None = None
        self._watch: CameraWatch | None = None
        self._values = NodeParameters(self, DETECTOR, self._change)
        resolve_topic(self, self._values["image_topic"])  # fail before a long engine build
        self._detections = self.create_publisher(Detection2DArray, topics.DETECTIONS, qos.RESULTS)
        self._candidates = self.create_publisher(Detection2DArray, topics.CANDIDATES, qos.RESULTS)
        self._diagnostics = Diagnostics(self)
        steady_timer(self, REPORT_S, self._report)
        if self._values["autostart"]:
            self.start()

    def configure(self) -> None:
        self._plan = plan = choice.resolve(_choice(self._values.values))
        log = self.get_logger()
        log.info(plan.describe())
        self._pipeline = Pipeline(
            lambda: choice.open_plan(plan, lambda text: log.info(text)),
            self._detections.publish,
            self._candidates,
        )
        self._model_topics = ModelTopics(self, plan.model)
        self._values.set_default("score_threshold", float(plan.model.info.score_threshold))
        self._values.set_default("max_boxes", self._pipeline.detector.max_boxes)
        self._apply(self._values.values)

    def activate(self) -> None:
        assert self._pipeline is not None
        self._watch = CameraWatch(self, self._values["image_topic"], self._pipeline)
        self._apply(self._values.values)
        backend = self._pipeline.detector.backend
        self.get_logger().info(
            f"active on {backend.name} ({backend.precision}), "
            f"publishing {self._detections.topic_name}"
        )

    def deactivate(self) -> None:
        watch, self._watch = self._watch, None
        if watch:
            watch.close()

    def cleanup(self) -> None:
        model_topics, pipeline = self._model_topics, self._pipeline
        self._plan = self._model_topics = self._pipeline = None
        if model_topics:
            model_topics.close()
        if pipeline:
            pipeline.close()

    def _change(self, values: Values) -> None:
        self._apply(values)
        if self._pipeline and _choice(values) != _choice(self._values.values):
            self.get_logger().warning(
                "the model stays as it is until the node is deactivated, cleaned up and configured"
            )

    def _apply(self, values: Values) -> None:
        """Put the values that change in flight to use, or raise and change nothing."""
        if not (self._pipeline and self._model_topics):
            return
        settings = Settings(**{field.name: values[field.name] for field in fields(Settings)})
        self._pipeline.detector.check(settings)
        self._pipeline.settings = settings
        self._model_topics.announce(values["score_threshold"])
        if self._watch:
            self._watch.worker.limit_rate(values["max_rate_hz"])

    def _report(self) -> None:
        if self._pipeline and self._pipeline.start_up_failure:
            raise UavdetError(self._pipeline.start_up_failure)
        if self._watch:
            report = self._watch.report()
            self._diagnostics.log_new(report.problems)
            if not (report.problems or self._watch.has_answered):
                report.problems.append(Problem(Level.WARN, "waiting for the first frame"))
        elif self.failure:
            report = HealthReport([Problem(Level.ERROR, self.failure)], {})
        else:
            report = HealthReport([Problem(Level.WARN, "not active, so not detecting")], {})
        report.values.update(self._model_values())
        self._diagnostics.publish(report, self._plan.board.name if self._plan else "")

    def _model_values(self) -> dict[str, str]:
        if not (self._plan and self._pipeline):
            return {}
        detector, model = self._pipeline.detector, self._plan.model
        return {
            "board": self._plan.board.name,
            "variant": model.info.variant,
            "model": str(model.path),
            "model_sha256": model.sha256,
            "backend": detector.backend.name,
            "precision": detector.backend.precision,
            "input_size": str(detector.input_size),
            "tiles": str(detector.tiles),
        }


def _choice(values: Values) -> choice.Choice:
    return choice.Choice(**{field.name: values[field.name] for field in fields(choice.Choice)})


def main() -> None:
    # OpenVINO imports its model converter if it can, which takes memory that a node never needs.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    run_node(DetectorNode, STOP_GRACE_S)
