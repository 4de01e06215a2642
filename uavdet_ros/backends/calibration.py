"""Measures the range of each convolution's input and each residual on real frames, for INT8."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import onnx
from numpy.typing import NDArray

from uavdet_ros.backends.onnx_runtime import open_session
from uavdet_ros.backends.quantisation import quantised_inputs
from uavdet_ros.model.signature import INPUT
from uavdet_ros.perception.backend import Level, to_levels
from uavdet_ros.perception.detector import Detector
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.model_info import ModelInfo


def measure_ranges(
    graph: onnx.ModelProto, info: ModelInfo, frames: Iterable[Frame]
) -> dict[str, float]:
    """Return the magnitude to clip at, by node name; with no frames, nothing."""
    recorder = _Recorder(graph)
    detector = Detector(recorder, info)
    for frame in frames:
        detector.detect(frame)
    # The mean over frames keeps one frame's outlier from coarsening every step.
    return {
        node: float(f"{np.mean(recorder.peaks[tensor]):.5g}")
        for node, tensor in recorder.inputs.items()
        if tensor in recorder.peaks
    }


class _Recorder:
    """A backend that notes each frame's peaks, so calibration sees what the node would feed."""

    name = "calibration"
    precision = "fp32"

    def __init__(self, graph: onnx.ModelProto) -> None:
        self.inputs = {
            node.name: node.input[index] for node, index in quantised_inputs(graph.graph)
        }
        self.peaks: dict[str, list[float]] = defaultdict(list)
        self._tensors = sorted(set(self.inputs.values()))
        tapped = onnx.ModelProto()
        tapped.CopyFrom(graph)
        tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self._tensors)
        self._session = open_session(tapped)

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        self._images = np.empty((1, height, width, 3), np.uint8)
        return self._images

    def run(self) -> list[Level]:
        outputs, count = self._session.run(None, {INPUT: self._images}), len(self._tensors)
        for name, values in zip(self._tensors, outputs[-count:], strict=True):
            self.peaks[name].append(float(max(values.max(), -values.min())))
        return to_levels(outputs[:-count])

    def close(self) -> None:
        del self._session
