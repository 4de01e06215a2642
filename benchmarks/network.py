"""The network alone, with no ROS: uavdet's, and a model file in plain OpenVINO."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from time import perf_counter

import numpy as np
from common import progress

from uavdet_ros.backends.choice import Choice, open_plan, resolve
from uavdet_ros.backends.open_vino.backend import shared_core
from uavdet_ros.perception.detector import Settings
from uavdet_ros.perception.frame import Frame


class NetworkAlone:
    def __init__(self, frames: list[Frame], model: Path | str = "") -> None:
        self.plan = resolve(Choice(model=str(model), backend="openvino"))
        self._detector = open_plan(self.plan, progress)
        self._frames = frames
        self._turns: Iterator[Frame] = cycle(frames)

    def thresholds(self, *counts: int) -> list[float]:
        """Return the scores at which the middle frame gives these numbers of boxes."""
        everything = Settings(score_threshold=0, max_boxes=max(counts))
        scores = [
            self._detector.detect(each, everything).detections.scores for each in self._frames
        ]
        return [float(np.median([each[:count][-1] for each in scores])) for count in counts]

    def times_ms(self, threshold: float | None, seconds: float) -> list[tuple[float, float]]:
        """Return each frame's time in the network, and from its pixels to its boxes."""
        settings, times_ms, deadline = Settings(threshold), [], perf_counter() + seconds
        while (started := perf_counter()) < deadline:
            network_ms = self._detector.detect(next(self._turns), settings).network_ms
            times_ms.append((network_ms, (perf_counter() - started) * 1e3))
        return times_ms


class PlainOpenVino:
    """A model file's whole graph in fp32, on frames that are already of its input's size."""

    def __init__(self, frames: list[Frame], model: Path, shape: tuple[int, int]) -> None:
        core = shared_core()
        graph = core.read_model(model)
        graph.reshape([1, *shape, 3])
        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        # Pinning would tie this thread, and every process that it starts, to one core.
        compiled = core.compile_model(graph, "CPU", {**config, "ENABLE_CPU_PINNING": False})
        self._request = compiled.create_infer_request()
        inputs = np.empty((len(frames), 1, *shape, 3), np.uint8)
        for frame, images in zip(frames, inputs, strict=True):
            frame.resize_into(images[0])
        self._turns = cycle(inputs)

    def times_ms(self, seconds: float) -> list[float]:
        times_ms, deadline = [], perf_counter() + seconds
        while (started := perf_counter()) < deadline:
            self._request.infer(next(self._turns), share_inputs=True, share_outputs=True)
            times_ms.append((perf_counter() - started) * 1e3)
        return times_ms
