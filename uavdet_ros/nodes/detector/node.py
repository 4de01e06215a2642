"""The detector node's lifecycle, parameters and diagnostics. Frames go through pipeline.py."""

import sys
from dataclasses import fields
from typing import Any

from rclpy.lifecycle import TransitionCallbackReturn

from uavdet_ros.backends import choice
from uavdet_ros.nodes.camera.subscription import resolve_topic
from uavdet_ros.nodes.common import topics
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.diagnostics import Diagnostics
from uavdet_ros.nodes.common.health_report import REPORT_S, HealthReport, Level, Problem
from uavdet_ros.nodes.common.runner import STOP_GRACE_S, run_node
from uavdet_ros.nodes.detector.managed_node import ManagedNode
from uavdet_ros.nodes.detector.model_topics import ModelTopics
from uavdet_ros.nodes.detector.pipeline import Pipeline
from uavdet_ros.nodes.detector.watched_backend import WatchedBackend
from uavdet_ros.nodes.params.node_parameters import NodeParameters, Values
from uavdet_ros.nodes.params.parameters import DETECTOR
from uavdet_ros.nodes.supervision.stall import UNLIMITED
from uavdet_ros.nodes.supervision.watchdog import FIRST_USE, watched
from uavdet_ros.perception.detector import Detector, Settings


class DetectorNode(ManagedNode):
    def __init__(self) -> None:
        super().__init__("detector", topics.NAMESPACE)
        self._plan: choice.Plan | None = None
        self._model_topics: ModelTopics | None = None
        self._values = NodeParameters(self, DETECTOR, self._change)
        resolve_topic(self, self._values["image_topic"])  # fail before a long engine build
        self._pipeline = Pipeline(self, self._values["image_topic"])
        self._diagnostics = Diagnostics(self)
        steady_timer(self, REPORT_S, self._report)
        self.start(self._values["autostart"])

    def configure(self) -> None:
        self._plan = plan = choice.resolve(_choice(self._values.values))
        log = self.get_logger()
        log.info(plan.describe())

        def open_detector() -> Detector:
            reopening = self._pipeline.detector is not None  # after a failure in flight
            may_build = not (reopening or self.restoring)
            with watched(plan.backend, UNLIMITED if may_build else FIRST_USE):
                detector = choice.open_plan(plan, lambda text: log.info(text), may_build)
            for each in filter(None, (detector, detector.overview)):
                each.backend = WatchedBackend(each.backend)
            return detector

        detector = self._pipeline.open(open_detector)
        self._model_topics = ModelTopics(self, plan.model)
        self._values.set_default("score_threshold", float(plan.model.info.score_threshold))
        self._values.set_default("max_boxes", detector.max_boxes)
        self._apply(self._values.values)
        self._values.set_configured(True)

    def activate(self) -> None:
        assert self._pipeline.detector
        self._pipeline.start()
        backend = self._pipeline.detector.backend
        self.get_logger().info(
            f"active on {backend.name} ({backend.precision}), "
            f"publishing {self._pipeline.detections.topic_name}"
        )

    def deactivate(self) -> None:
        self._pipeline.stop()

    def cleanup(self) -> None:
        if self._model_topics:
            self._model_topics.close()
        self._plan = self._model_topics = None
        self._pipeline.close()

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        # Not in cleanup(), which also runs as a failing process closes.
        self._values.set_configured(False)
        return super().on_cleanup(state)

    def _change(self, values: Values) -> None:
        self._apply(values)
        if self._plan and _choice(values) != _choice(self._values.values):
            self.get_logger().warning(
                "the model stays as it is until the node is deactivated, cleaned up and configured"
            )

    def _apply(self, values: Values) -> None:
        """Put the values that change in flight to use, or raise and change nothing."""
        if self._model_topics and self._pipeline.detector:
            settings = Settings(**{field.name: values[field.name] for field in fields(Settings)})
            self._pipeline.detector.check(settings)
            self._pipeline.settings = settings
            self._pipeline.limit_rate(values["max_rate_hz"])
            self._model_topics.announce(values["score_threshold"])

    def _report(self) -> None:
        if self.lost_gpu:
            raise self.lost_gpu
        if camera := self._pipeline.camera:
            report = self._pipeline.health.report(camera.why_silent)
            report.values["camera"] = f"{camera.topic} ({camera.link or 'no publisher'})"
            self._diagnostics.log_new(report.problems)
            if not (report.problems or self._pipeline.health.has_processed):
                report.problems.append(Problem(Level.WARN, "waiting for the first frame"))
        elif self.failure:
            report = HealthReport([Problem(Level.ERROR, self.failure)], {})
        else:
            report = HealthReport(
                [Problem(Level.WARN, "the node is not active, so it is not detecting")], {}
            )
        if self._plan and (detector := self._pipeline.detector):
            report.values.update(
                board=self._plan.board.name,
                variant=self._plan.model.info.variant,
                model=str(self._plan.model.path),
                model_sha256=self._plan.model.sha256,
                backend=detector.backend.name,
                precision=detector.backend.precision,
                input_size=str(detector.input_size),
                tiles=str(detector.tiles),
            )
        self._diagnostics.publish(report, "detecting", report.values.get("board", ""))


def _choice(values: Values) -> choice.Choice:
    return choice.Choice(**{field.name: values[field.name] for field in fields(choice.Choice)})


def main() -> None:
    # OpenVINO imports its model converter if it can, which takes memory that a node never needs.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    # It never has a backlog, and faulting its buffers in again would delay a frame.
    run_node(DetectorNode, STOP_GRACE_S, keeps_memory=True)
