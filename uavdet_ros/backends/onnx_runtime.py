"""ONNX Runtime on the CPU: runs anywhere, and is the reference for the other backends."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from uavdet_ros.backends.cpu import CpuBackend, Network
from uavdet_ros.host.packages import require_working_onnxruntime
from uavdet_ros.host.system import Host
from uavdet_ros.model.model_file import INPUT, OUTPUTS
from uavdet_ros.perception.backend import Candidates


def with_shape(graph: onnx.ModelProto, height: int, width: int, batch: int = 1) -> onnx.ModelProto:
    """Return a copy that takes this many images of this size."""
    fixed = onnx.ModelProto()
    fixed.CopyFrom(graph)
    dimensions = fixed.graph.input[0].type.tensor_type.shape.dim
    for dimension, size in zip(dimensions, (batch, height, width, 3), strict=True):
        dimension.dim_value = size
    del fixed.graph.value_info[:]
    for output in fixed.graph.output:
        for dimension in output.type.tensor_type.shape.dim:
            dimension.Clear()
    return fixed


def open_session(graph: onnx.ModelProto, save_folded: Path | None = None) -> Any:
    """Return an InferenceSession; `save_folded` receives the graph with constants folded."""
    require_working_onnxruntime(Host.identify())
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors arrive as exceptions
    # Left alone it pins a thread to every core of the host, even those denied to this process.
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if save_folded is not None:
        # Higher levels bring in operators that only ONNX Runtime knows.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(save_folded)
    return onnxruntime.InferenceSession(
        graph.SerializeToString(),
        options,
        providers=["CPUExecutionProvider"],
        # It rewrites float biases as integers, and gets them wrong where scales are fp16.
        disabled_optimizers=["WeightBiasQuantization"],
    )


def reference_outputs(graph: onnx.ModelProto, rgb: NDArray[np.uint8]) -> Candidates:
    """Run the graph as stored, in fp32, on one (H, W, 3) picture."""
    return Candidates(*open_session(graph).run(OUTPUTS, {INPUT: rgb[None]}))


class OnnxRuntimeBackend(CpuBackend):
    name = "onnxruntime"

    def compile(self, images: NDArray[np.uint8]) -> Network:
        session = open_session(with_shape(self.model.graph, *images.shape[1:3]))
        return lambda _min_score: Candidates(*session.run(OUTPUTS, {INPUT: images}))
