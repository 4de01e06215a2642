"""Derives fixed-shape fp32, fp16 and INT8 graphs from a model's dynamic one, without torch.

TensorRT's strongly typed networks take their precision from the graph. The outputs stay in fp32.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper, version_converter

from uavdet_ros.backends.onnx_runtime import open_session, with_shape
from uavdet_ros.backends.quantisation import for_tensorrt

_FP16_SCALES_OPSET = 19  # the first in which QuantizeLinear takes fp16
_FP16_MAX = 65504


def derive(
    graph: onnx.ModelProto,
    shape: tuple[int, ...],
    precision: str,
    int8_ranges: Mapping[str, float] | None = None,
) -> onnx.ModelProto:
    """Return the graph from which TensorRT builds an engine for one (height, width[, batch])."""
    fixed = fold(with_shape(graph, *shape))
    if precision == "fp32":
        return fixed
    if precision == "fp16":
        return to_fp16(fixed)
    if fixed.opset_import[0].version < _FP16_SCALES_OPSET:
        fixed = version_converter.convert_version(fixed, _FP16_SCALES_OPSET)
        fixed.ir_version = max(fixed.ir_version, 9)
    quantised = to_fp16(fixed)
    for_tensorrt(quantised, int8_ranges or {})
    return quantised


def fold(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Return a fixed-shape graph with its shape arithmetic and weight casts worked out."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "folded.onnx")
        open_session(graph, save_folded=path)
        folded = onnx.load_model_from_string(path.read_bytes())
    standard = [entry.version for entry in folded.opset_import if entry.domain == ""]
    del folded.opset_import[:], folded.metadata_props[:], folded.graph.value_info[:]
    folded.opset_import.append(helper.make_opsetid("", standard[0]))
    return folded


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a folded graph with its body, the convolutions and what leads to them, in fp16."""
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    values = (*graph.input, *graph.value_info)
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    types.update((name, tensor.data_type) for name, tensor in weights.items())

    def float_inputs(node: onnx.NodeProto) -> dict[int, str]:
        # The scales of a Resize are fp32 whatever it resizes.
        names = node.input[:1] if node.op_type == "Resize" else node.input
        return {i: name for i, name in enumerate(names) if types.get(name) == TensorProto.FLOAT}

    wanted = {node.output[0] for node in graph.node if node.op_type == "Conv"}
    halved: set[str] = set()
    for node in reversed(graph.node):
        # GridSample takes coordinates, so it and what computes them stay out of the body.
        if wanted.intersection(node.output) and node.op_type != "GridSample":
            halved.update(node.output)
            wanted.update(float_inputs(node).values())

    nodes = []
    constants: dict[str, NDArray[Any]] = {}
    converted = set()
    for node in graph.node:
        in_body = node.output[0] in halved
        suffix, to = ("fp16", TensorProto.FLOAT16) if in_body else ("fp32", TensorProto.FLOAT)
        for index, name in float_inputs(node).items():
            if in_body == (name in halved):
                continue
            node.input[index] = f"{name}/{suffix}"
            if name in weights:
                bounded = numpy_helper.to_array(weights[name]).clip(-_FP16_MAX, _FP16_MAX)
                constants[f"{name}/{suffix}"] = np.asarray(bounded, np.float16)
            elif name not in converted:
                converted.add(name)
                cast = node.input[index]
                nodes.append(helper.make_node("Cast", [name], [cast], cast, to=to))
        if in_body and node.op_type == "Cast":
            next(entry for entry in node.attribute if entry.name == "to").i = to
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    kept += [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "uavdet", graph.input, graph.output, kept)
    return helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
