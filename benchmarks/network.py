"""The network alone, with no ROS: its time, and its arithmetic against a large matrix product."""

import math
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from time import perf_counter

import numpy as np
from common import progress

from uavdet_ros.backends.choice import Choice, open_plan, resolve
from uavdet_ros.backends.onnx_runtime import with_shape
from uavdet_ros.backends.open_vino.backend import CONFIG, import_openvino, quicker_graphs
from uavdet_ros.backends.open_vino.graph import Graph
from uavdet_ros.perception.detector import Settings
from uavdet_ros.perception.frame import Frame

_MATRIX_SIDE = 4096


class NetworkAlone:
    def __init__(self, frames: list[Frame], model: Path | str = "") -> None:
        self.plan = resolve(Choice(model=str(model), backend="openvino", precision="fp32"))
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

    def times_ms(self, threshold: float | None, seconds: float) -> list[float]:
        settings, times_ms, deadline = Settings(threshold), [], perf_counter() + seconds
        while perf_counter() < deadline:
            times_ms.append(self._detector.detect(next(self._turns), settings).network_ms)
        return times_ms

    def gflops(self) -> tuple[float, float]:
        """Return the convolutions' work for one frame: as stored, and as OpenVINO runs it whole."""
        stored = with_shape(self.plan.model.graph, *self.plan.shape())
        return _gflops(Graph(stored)), _gflops(Graph(quicker_graphs(stored, None)["network"]))


def _gflops(graph: Graph) -> float:
    return 2e-9 * sum(
        graph.constants[conv.input[1]].size * math.prod(graph.shapes[conv.output[0]][2:])
        for conv in graph.nodes("Conv")
    )


def matrix_product_gflops_per_s() -> float:
    """Return OpenVINO's best in fp32 on every core. NumPy and PyTorch are slower."""
    openvino = import_openvino()
    left, right = np.random.default_rng(0).random((2, _MATRIX_SIDE, _MATRIX_SIDE), "f4")
    given = openvino.opset13.parameter(left.shape, left.dtype)
    product = openvino.Model([openvino.opset13.matmul(given, right, False, True)], [given])
    compiled, times_s = openvino.Core().compile_model(product, "CPU", CONFIG), []
    for _ in range(8):
        started = perf_counter()
        compiled(left, share_outputs=True)
        times_s.append(perf_counter() - started)
    return 2e-9 * _MATRIX_SIDE**3 / min(times_s)
