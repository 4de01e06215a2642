"""ONNX Runtime's sessions, which fold graphs and are the reference for every backend."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from uavdet_ros.host.packages import require_working_onnxruntime
from uavdet_ros.host.system import Host
from uavdet_ros.model.signature import INPUT
from uavdet_ros.perception.backend import Level, to_levels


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


def import_onnxruntime() -> Any:
    require_working_onnxruntime(Host.identify())
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(
    graph: onnx.ModelProto, save_folded: Path | None = None, optimise: bool = True, threads: int = 0
) -> Any:
    """Return an InferenceSession; `save_folded` receives the graph with constants folded."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors arrive as exceptions
    # Left alone it pins a thread to every core of the host, even those denied to this process.
    options.intra_op_num_threads = threads or len(os.sched_getaffinity(0))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_cpu_mem_arena = False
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


def reference_maps(graph: onnx.ModelProto, rgb: NDArray[np.uint8]) -> list[Level]:
    """Run a graph node by node, as it is written, on one (H, W, 3) image."""
    return to_levels(open_session(graph, optimise=False).run(None, {INPUT: rgb[None]}))
