"""The worker's job: from a camera's message to published boxes."""

from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import NamedTuple, Protocol

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.camera.subscription import ImageMessage
from uavdet_ros.nodes.detector.health import FrameTiming, Health
from uavdet_ros.perception.detector import Detector, Settings
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.tracking.weak import threshold_of, with_weak_boxes
from uavdet_ros.wire.detections import DetectionWriter


class Arrival(NamedTuple):
    image: ImageMessage
    called_s: float  # perf_counter when the subscription's callback began
    offered_s: float  # and when it handed the image over
    transport_ms: float | None


class Outlet(Protocol):
    def get_subscription_count(self) -> int: ...

    def publish(self, cdr: bytes, /) -> None: ...


def in_one_line(error: Exception) -> str:
    text = str(error) if isinstance(error, UavdetError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())


class Pipeline:
    """Owns the detector, and replaces it if its backend fails in flight."""

    def __init__(
        self,
        open_detector: Callable[[], Detector],
        publish: Callable[[bytes], None],
        candidates: Outlet | None = None,
    ) -> None:
        self.settings = Settings()
        self.detector = open_detector()
        # Set if the backend fails before it has ever worked, which no retry will mend.
        self.start_up_failure: str | None = None
        self._open_detector = open_detector
        self._publish = publish
        self._candidates = candidates
        self._writer = DetectionWriter(self.detector.info.class_names)
        self._has_worked = False
        self._is_open = True

    def process(self, arrival: Arrival, health: Health) -> None:
        try:
            self._answer(arrival, health)
        except BadFrame as error:
            health.unanswered("bad", f"bad frame: {error}")
        except Exception as error:  # runtimes raise types of their own, and the flight goes on
            text = f"{self.detector.backend.name} failed: {in_one_line(error)}"
            health.unanswered("failed", text)
            if not self._has_worked:
                self.start_up_failure = f"{text}; try another backend or input_size"
            with suppress(Exception):
                self.close()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.detector.close()

    def _answer(self, arrival: Arrival, health: Health) -> None:
        if not self._is_open:
            self.detector = self._open_detector()
            self._is_open = True
        started = perf_counter()
        header, frame = arrival.image.read(self.detector.decode_size)
        decoded = perf_counter()
        settings, candidates = self.settings, self._candidates
        tracked = candidates is not None and candidates.get_subscription_count() > 0
        threshold = threshold_of(self.detector, settings)
        weak = with_weak_boxes(settings, threshold) if tracked else settings
        look = self.detector.look(frame, threshold_of(self.detector, weak))
        result = self.detector.merge(look, settings)
        detected = perf_counter()
        self._publish(self._writer.write(header, result.detections))
        published = perf_counter()
        if candidates and tracked:
            # Merged apart and afterwards, so that tracking neither changes nor delays detections.
            found = self.detector.merge(look, weak).detections
            candidates.publish(self._writer.write(header, found))

        self._has_worked = True
        in_node_ms = (published - arrival.called_s) * 1e3
        wait_ms = (started - arrival.offered_s) * 1e3
        timing = FrameTiming(
            age_ms=None if arrival.transport_ms is None else arrival.transport_ms + in_node_ms,
            transport_ms=arrival.transport_ms,
            wait_ms=wait_ms,
            decode_ms=(decoded - started) * 1e3,
            prepare_ms=result.prepare_ms,
            network_ms=result.network_ms,
            merge_ms=result.merge_ms,
            publish_ms=(published - detected) * 1e3,
            host_ms=in_node_ms - wait_ms - result.network_ms,
        )
        health.answered(timing, result.saturated)
