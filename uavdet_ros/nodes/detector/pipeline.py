"""A frame's whole way through the detector node, from subscription to publication."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import NamedTuple

from rclpy.node import Node
from rclpy.publisher import Publisher
from vision_msgs.msg import Detection2DArray

from uavdet_ros.errors import GpuLost, UavdetError
from uavdet_ros.media.camera_messages.reader import FrameReader, LazyFrame
from uavdet_ros.nodes.camera.subscription import CameraSubscription
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import now_ns, steady_timer
from uavdet_ros.nodes.common.rclpy_internals import fastest_subscribe
from uavdet_ros.nodes.detector.health import TICK_S, FrameTiming, Health
from uavdet_ros.nodes.detector.image_size import ImageSize
from uavdet_ros.nodes.detector.managed_node import in_one_line
from uavdet_ros.nodes.supervision.watchdog import FRAME, watched
from uavdet_ros.perception.detector import Detector, Settings
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.tracking.weak import threshold_of, with_weak_boxes
from uavdet_ros.wire.cdr import Bytes
from uavdet_ros.wire.detections import DetectionWriter


class _Arrival(NamedTuple):
    image: LazyFrame
    received_s: float  # perf_counter when the subscription's callback began
    queued_s: float  # and when it ended
    transport_ms: float | None


class Pipeline:
    """One thread receives frames and another processes the newest, so there is never a backlog."""

    def __init__(self, node: Node, image_topic: str) -> None:
        self.detector: Detector | None = None
        self.camera: CameraSubscription | None = None
        self.settings = Settings()
        self.detections = node.create_publisher(Detection2DArray, topics.DETECTIONS, qos.RESULTS)
        self._candidates = node.create_publisher(Detection2DArray, topics.CANDIDATES, qos.RESULTS)
        self._image_size = ImageSize(node)
        self._node, self._image_topic = node, image_topic
        self._subscribe = fastest_subscribe(node)
        self._changed = threading.Condition()  # guards the next three
        self._newest: _Arrival | None = None
        self._period_s = 0.0
        self._running = False
        steady_timer(node, TICK_S, self._tick)

    def open(self, open_detector: Callable[[], Detector]) -> Detector:
        self._open_detector = open_detector
        self.detector = open_detector()
        self._writer = DetectionWriter(self.detector.info.class_names)
        self._is_open, self._has_worked = True, False
        return self.detector

    def start(self) -> None:
        self.health = Health()
        self._newest, self._running = None, True
        self._worker = threading.Thread(target=self._work, name="worker", daemon=True)
        self._worker.start()
        self._reader = FrameReader()
        self.camera = CameraSubscription(
            self._node,
            self._image_topic,
            self._receive,
            depth=1,
            subscribe=self._subscribe,
            on_new_camera=self._reader.finish,
        )

    def _receive(self, type_name: str, cdr: Bytes) -> None:
        """1. The subscription's callback leaves the frame for the worker.

        An image stays serialised. Video is decoded here, as no packet of it may be skipped.
        """
        received_s, received_ns = perf_counter(), now_ns(self._node)
        images = self._reader.read(type_name, cdr)
        self.health.heard(reading_s=perf_counter() - received_s)
        for image in images:
            if isinstance(image, BadFrame):
                self.health.unreadable(f"bad frame: {image}")
                continue
            transport_ms = self.health.received(image.header.stamp_ns, received_ns)
            with self._changed:
                if self._newest:
                    self.health.skipped()
                self._newest = _Arrival(image, received_s, perf_counter(), transport_ms)
                self._changed.notify()

    def _take(self, last_taken_s: float) -> _Arrival | None:
        """2. The worker takes the newest message, as soon as the rate limit allows."""
        with self._changed:
            while self._running:
                early_s = last_taken_s + self._period_s - perf_counter()
                if self._newest and early_s <= 0:
                    arrival, self._newest = self._newest, None
                    return arrival
                self._changed.wait(min(early_s, 60) if self._newest else None)
            return None

    def _work(self) -> None:
        """3. It outlives a bad frame, and a backend that fails in flight."""
        taken_s = -math.inf
        while arrival := self._take(taken_s):
            taken_s = perf_counter()
            self.health.processing()
            try:
                with watched("a frame", FRAME):
                    self._process(arrival)
            except BadFrame as error:
                self.health.dropped("bad", f"bad frame: {error}")
            except GpuLost:
                raise  # ends the process, as only a new one can use the GPU
            except Exception as error:  # runtimes raise types of their own
                self._on_backend_failure(error)
            del arrival  # its memory can then take the next frame

    def _process(self, arrival: _Arrival) -> None:
        """4. It decodes the image, detects and publishes."""
        if not self._is_open:
            self.detector, self._is_open = self._open_detector(), True
        detector, settings = self.detector, self.settings
        assert detector
        started = perf_counter()
        header, frame = arrival.image.header, arrival.image.load(detector.decode_size)
        self._image_size.announce(header, frame)
        decoded = perf_counter()

        tracked = self._candidates.get_subscription_count() > 0
        weak = with_weak_boxes(settings, threshold_of(detector, settings)) if tracked else settings
        inference = detector.infer(frame, threshold_of(detector, weak))
        result = detector.merge(inference, settings)
        detected = perf_counter()

        self._publish(self.detections, self._writer.write(header, result.detections))
        published = perf_counter()
        if tracked:
            # Merged apart and afterwards, so that tracking neither changes nor delays detections.
            found = detector.merge(inference, weak).detections
            self._publish(self._candidates, self._writer.write(header, found))

        self._has_worked = True
        in_node_ms = (published - arrival.received_s) * 1e3
        wait_ms = (started - arrival.queued_s) * 1e3
        timing = FrameTiming(
            age_ms=None if arrival.transport_ms is None else arrival.transport_ms + in_node_ms,
            transport_ms=arrival.transport_ms,
            wait_ms=wait_ms,
            decode_ms=(arrival.queued_s - arrival.received_s + decoded - started) * 1e3,
            prepare_ms=result.prepare_ms,
            network_ms=result.network_ms,
            merge_ms=result.merge_ms,
            publish_ms=(published - detected) * 1e3,
            host_ms=in_node_ms - wait_ms - result.network_ms,
        )
        self.health.processed(timing, result.saturated)

    def _publish(self, publisher: Publisher, cdr: bytes) -> None:
        started = perf_counter()
        publisher.publish(cdr)
        self.health.published(perf_counter() - started)

    def _tick(self) -> None:
        if self.camera:
            self.health.tick(self.camera.crowding(), self.camera.skips_frames)

    def _on_backend_failure(self, error: Exception) -> None:
        """Have the next frame reopen the backend. If it has never worked, end the process."""
        assert self.detector
        text = f"{self.detector.backend.name} failed: {in_one_line(error)}"
        self.health.dropped("failed", text)
        if not self._has_worked:
            raise UavdetError(f"{text}; try another backend or input_size")
        if self._is_open:
            self._is_open = False
            with suppress(Exception):
                self.detector.close()

    def limit_rate(self, rate_hz: float) -> None:
        with self._changed:
            self._period_s = 1 / rate_hz if rate_hz else 0.0
            self._changed.notify()

    def stop(self) -> None:
        """Unsubscribe, and wait for the frame in hand."""
        camera, self.camera = self.camera, None
        if camera:
            camera.close()
        with self._changed:
            was_running, self._running = self._running, False
            self._changed.notify()
        if was_running:
            self._worker.join()

    def close(self) -> None:
        detector, self.detector = self.detector, None
        if detector and self._is_open:
            detector.close()
