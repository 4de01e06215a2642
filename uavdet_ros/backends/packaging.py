"""Turns an exported graph into a model file."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import onnx

from uavdet_ros.backends.calibration import measure_ranges
from uavdet_ros.backends.onnx_runtime import reference_outputs
from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.model.model_file import MAX_TOP_K, METADATA_KEY, check_signature, describe
from uavdet_ros.model.probe import Probe, disagreement, draw_probe
from uavdet_ros.perception.frame import Frame, input_shape
from uavdet_ros.perception.model_info import ModelInfo

_IR_VERSION = 8  # enough for opset 18, and old enough for JetPack 6's runtimes


def write_model_file(
    path: Path, graph: onnx.ModelProto, info: ModelInfo, calibration_frames: Iterable[Frame]
) -> None:
    """Write the graph with its description, INT8 ranges and probe. `graph` is left unchanged."""
    check_signature(graph)
    graph = _tidied(graph)
    info = replace(info, int8_ranges=measure_ranges(graph, info, calibration_frames))

    probe = Probe(draw_probe(), input_shape(16, 9, info.input_size, info.stride_multiple))
    outputs = reference_outputs(graph, probe.picture(*probe.shape))
    if outputs.scores.shape[1] > MAX_TOP_K:
        raise UavdetError(f"the graph gives {outputs.scores.shape[1]} boxes; keep {MAX_TOP_K}")
    if disagreement(outputs, outputs, "fp32"):
        raise UavdetError("the network's outputs are zero or not finite; export another checkpoint")

    description = describe(graph, info, replace(probe, outputs=outputs))
    graph.metadata_props.add(key=METADATA_KEY, value=description)
    with atomic_path(Path(path)) as partial:
        partial.write_bytes(graph.SerializeToString())


def _tidied(source: onnx.ModelProto) -> onnx.ModelProto:
    """Copy the graph with a unique name for each node, and without the exporter's notes.

    INT8 ranges refer to the names. The notes hold stack traces with the exporting user's paths.
    """
    graph = source.graph
    nodes = [
        onnx.NodeProto(
            name=f"{node.op_type}_{index}",
            op_type=node.op_type,
            domain=node.domain,
            input=node.input,
            output=node.output,
            attribute=node.attribute,
        )
        for index, node in enumerate(graph.node)
    ]
    inputs, outputs = (
        [onnx.ValueInfoProto(name=value.name, type=value.type) for value in values]
        for values in (graph.input, graph.output)
    )
    weights = [
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        for tensor in graph.initializer
    ]
    return onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "uavdet", inputs, outputs, weights),
        producer_name="uavdet",
        ir_version=_IR_VERSION,
        opset_imports=source.opset_import,
        functions=source.functions,
    )
