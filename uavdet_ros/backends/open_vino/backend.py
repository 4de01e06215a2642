"""OpenVINO on the CPU: the fastest runtime on x86."""

import io
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from uavdet_ros.backends.cpu import CpuBackend, Network
from uavdet_ros.backends.graphs import fold, quantise
from uavdet_ros.backends.onnx_runtime import with_shape
from uavdet_ros.backends.open_vino import compiled_cache
from uavdet_ros.backends.open_vino.candidates import (
    boxes_from_patches,
    min_logit,
    rank_only_passing,
)
from uavdet_ros.backends.open_vino.graph import Graph
from uavdet_ros.backends.open_vino.layers import (
    convolve_before_enlarging,
    keep_pixels_interleaved,
    quantise_after_joining,
    stem_in_bands,
)
from uavdet_ros.model.model_file import OUTPUTS
from uavdet_ros.perception.backend import Candidates

CONFIG = {
    "PERFORMANCE_HINT": "LATENCY",
    # The default is bf16 or fp16 where the CPU has them, which moves boxes by pixels.
    "INFERENCE_PRECISION_HINT": "f32",
    # A pinned thread cannot step aside for the camera driver or for DDS.
    "ENABLE_CPU_PINNING": False,
}


def import_openvino() -> Any:
    # `import openvino` sends a usage event unless this module cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


@cache
def _core() -> Any:
    # One for the process. Each Core swaps the thread's signal stack for its own, and swaps back
    # when freed. Two freed out of order leave an unmapped stack, and the next signal is a segfault.
    return import_openvino().Core()


def quicker_graph(stored: onnx.ModelProto, ranges: Mapping[str, float] | None) -> onnx.ModelProto:
    """Return what OpenVINO runs for a fixed-shape graph: in INT8 if there are `ranges`."""
    if any(each.HasField("g") for node in stored.graph.node for each in node.attribute):
        # An If or a Loop reads tensors without naming them as inputs.
        return stored if ranges is None else quantise(fold(stored), ranges)
    graph = Graph(stored)
    if ranges is not None:
        keep_pixels_interleaved(graph)
        # It stays static: INT8 with dynamic shapes is reported to crash on CPUs with AMX.
        quantise_after_joining(graph, ranges)
        return quantise(graph.to_model(), ranges)
    stem_in_bands(graph)
    keep_pixels_interleaved(graph)
    rank_only_passing(graph)
    boxes_from_patches(graph)
    convolve_before_enlarging(graph)
    return graph.to_model()


def _compiled(openvino: Any, stored: onnx.ModelProto, ranges: Mapping[str, float] | None) -> Any:
    """Compile the graph, unless an earlier start has: loading takes a third of the time."""
    core = _core()
    cpu = [
        core.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]
    path = compiled_cache.path_for(stored.SerializeToString(), ranges, openvino.__version__, cpu)
    if content := compiled_cache.read(path):
        with suppress(RuntimeError):
            return core.import_model(io.BytesIO(content), "CPU", CONFIG)
    graph = core.read_model(quicker_graph(stored, ranges).SerializeToString())
    compiled = core.compile_model(graph, "CPU", CONFIG)
    with suppress(RuntimeError):
        compiled_cache.write(path, compiled.export_model().getvalue())
    return compiled


class OpenVinoBackend(CpuBackend):
    name = "openvino"

    def compile(self, images: NDArray[np.uint8]) -> Network:
        openvino = import_openvino()
        ranges = self.model.info.int8_ranges if self.precision == "int8" else None
        compiled = _compiled(openvino, with_shape(self.model.graph, *images.shape[1:3]), ranges)
        request = compiled.create_infer_request()
        lowest = np.zeros(1, np.float32)
        for port, values in zip(compiled.inputs, (images, lowest), strict=False):
            request.set_tensor(port, openvino.Tensor(values, shared_memory=True))

        def network(min_score: float) -> Candidates:
            lowest[0] = min_logit(min_score)
            outputs = request.infer(share_outputs=True)
            return Candidates(*(outputs[name] for name in OUTPUTS))

        return network
