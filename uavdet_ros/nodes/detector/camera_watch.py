"""What exists only while the detector is active: the subscription, the worker and their health."""

from time import perf_counter

from rclpy.node import Node

from uavdet_ros.nodes.camera.subscription import CameraSubscription, ImageMessage
from uavdet_ros.nodes.common.clock import now_ns
from uavdet_ros.nodes.detector.health import Health, HealthReport
from uavdet_ros.nodes.detector.pipeline import Arrival, Pipeline
from uavdet_ros.nodes.detector.worker import NewestWorker
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.wire.header import read_header


class CameraWatch:
    """Deduplicator the camera's newest frame to the pipeline. The receiving thread never infers."""

    def __init__(self, node: Node, topic: str, pipeline: Pipeline) -> None:
        self._node = node
        self._health = Health()
        self.worker: NewestWorker[Arrival] = NewestWorker(
            lambda arrival: pipeline.process(arrival, self._health)
        )
        self._camera = CameraSubscription(node, topic, self._receive, depth=1, own_thread=True)

    @property
    def has_answered(self) -> bool:
        return self._health.has_answered

    def report(self) -> HealthReport:
        report = self._health.report(self.worker.busy_s, self._camera.why_silent)
        report.values["camera"] = f"{self._camera.topic} ({self._camera.link or 'no publisher'})"
        return report

    def close(self) -> None:
        self._camera.close()
        self.worker.close()

    def _receive(self, image: ImageMessage) -> None:
        called_s = perf_counter()
        try:
            stamp_ns = read_header(image.cdr).stamp_ns
        except BadFrame:
            stamp_ns = None  # the pipeline reports it
        transport_ms = self._health.received(stamp_ns, now_ns(self._node))
        if self.worker.offer(Arrival(image, called_s, perf_counter(), transport_ms)):
            self._health.skipped()
