"""Gives an Ultralytics ONNX export the inputs and outputs of a uavdet model, in memory."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import INPUT, MAX_TOP_K, OUTPUTS, dimensions
from uavdet_ros.model.probe import Probe, draw_probe
from uavdet_ros.perception.model_info import ModelInfo

_EXPORT = "`yolo export format=onnx opset=17`"
_OLDEST_OPSET = 11  # the first with GatherElements


def adapt(
    model: onnx.ModelProto, metadata: Mapping[str, str]
) -> tuple[onnx.ModelProto, ModelInfo, Probe]:
    """Wrap the graph in place, and describe it with the defaults of Ultralytics' predictor."""
    info = _describe(metadata, model.graph)
    _check(model, info)
    source, result = model.graph.input[0], model.graph.output[0]
    _, _, height, width = dimensions(source)
    nodes = _Nodes(model.graph)

    pixels = nodes.add("Cast", INPUT, to=TensorProto.FLOAT)
    planes = nodes.add("Div", nodes.add("Transpose", pixels, perm=[0, 3, 1, 2]), np.float32(255))
    nodes.include_network(source.name, planes)
    decode = _decode_rows if info.nms_iou is None else _decode_dense
    xyxy, scores, classes = decode(nodes, result.name, len(info.class_names))
    nodes.finish([xyxy, scores, nodes.add("Cast", classes, to=TensorProto.INT32)])

    signature: list[tuple[str, int, list[int | str]]] = [
        (INPUT, TensorProto.UINT8, [1, height or "height", width or "width", 3]),
        (OUTPUTS[0], TensorProto.FLOAT, [1, "k", 4]),
        (OUTPUTS[1], TensorProto.FLOAT, [1, "k"]),
        (OUTPUTS[2], TensorProto.INT32, [1, "k"]),
    ]
    values = [helper.make_tensor_value_info(*entry) for entry in signature]
    del model.graph.input[:], model.graph.output[:], model.graph.value_info[:]
    model.graph.input.extend(values[:1])
    model.graph.output.extend(values[1:])
    return model, info, Probe(draw_probe(), (height, width))


def _describe(metadata: Mapping[str, str], graph: onnx.GraphProto) -> ModelInfo:
    if not {"names", "imgsz", "stride"} <= metadata.keys():
        raise UavdetError(
            f"it is neither a uavdet model nor an Ultralytics export; make one with "
            f"`uavdet-train export` or {_EXPORT}"
        )
    if metadata.get("task", "detect") != "detect":
        raise UavdetError(f"its task is {metadata['task']!r}; give a detection model")
    # Older exports do not say, but only an NMS-free head gives rows of six.
    gives_rows = any(dimensions(output)[-1:] == [6] for output in graph.output)
    try:
        names = ast.literal_eval(metadata["names"])
        return ModelInfo(
            variant="ultralytics",
            class_names=tuple(str(names[index]) for index in range(len(names))),
            input_size=max(ast.literal_eval(metadata["imgsz"])),
            score_threshold=0.25,
            stride_multiple=int(metadata["stride"]),
            pad_value=114,
            nms_iou=None if metadata.get("end2end", str(gives_rows)) == "True" else 0.7,
            training_data="",
            pad_centred=True,
        )
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError) as error:
        raise UavdetError(f"its metadata is corrupt; export it again with {_EXPORT}") from error


def _check(model: onnx.ModelProto, info: ModelInfo) -> None:
    graph = model.graph
    shape = dimensions(graph.input[0])
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    operators = {node.op_type for node in graph.node}
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    result = dimensions(graph.output[0]) if len(graph.output) == 1 else []
    axis, length = (2, 6) if info.nms_iou is None else (1, 4 + len(info.class_names))
    faults = {
        "has NMS inside (nms=True)": "NonMaxSuppression" in operators,
        "is quantised or in half precision": types != {TensorProto.FLOAT}
        or "DequantizeLinear" in operators
        or any(tensor.data_type == TensorProto.FLOAT16 for tensor in graph.initializer),
        "does not take one colour image": len(shape) != 4 or shape[0] > 1 or shape[1] != 3,
        f"has an output {result} that does not fit its metadata": len(result) != 3
        or result[axis] not in (0, length),
        f"has opset {opset}": opset < _OLDEST_OPSET,
    }
    for fault, present in faults.items():
        if present:
            raise UavdetError(f"this export {fault}; export it again with plain {_EXPORT}")


class _Nodes:
    """Collects the new graph's nodes, using operators that every opset from 11 spells alike."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        name = f"uavdet/{len(self._nodes)}"
        outputs = [name, f"{name}/indices"] if operator == "TopK" else [name]
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, outputs, name, **attributes))
        return outputs[-1]

    def columns(self, rows: str, start: int, stop: int) -> str:
        return self.add("Slice", rows, [start], [stop], [2])

    def column(self, rows: str, index: int) -> str:
        return self.add("Gather", rows, index, axis=2)

    def include_network(self, old_input: str, new_input: str) -> None:
        for node in self._graph.node:
            node.input[:] = [new_input if name == old_input else name for name in node.input]
            self._nodes.append(node)

    def finish(self, results: list[str]) -> None:
        for result, name in zip(results, OUTPUTS, strict=True):
            self._nodes.append(helper.make_node("Identity", [result], [name], f"uavdet/{name}"))
        ordered = onnx.GraphProto(node=self._nodes)
        del self._graph.node[:]
        self._graph.node.extend(ordered.node)

    def _constant(self, value: Any) -> str:
        name = f"uavdet/constant/{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _decode_rows(nodes: _Nodes, rows: str, _classes: int) -> tuple[str, str, str]:
    """An NMS-free head gives (1, K, 6): xyxy, score and class, best first."""
    return nodes.columns(rows, 0, 4), nodes.column(rows, 4), nodes.column(rows, 5)


def _decode_dense(nodes: _Nodes, dense: str, classes: int) -> tuple[str, str, str]:
    """A dense head gives (1, 4 + classes, cells): centre, size and a score for each class."""
    class_scores = nodes.add("Slice", dense, [4], [4 + classes], [1])
    best_class = nodes.add("ArgMax", class_scores, axis=1, keepdims=1)
    best_score = nodes.add("GatherElements", class_scores, best_class, axis=1)
    cell_scores = nodes.add("Reshape", best_score, [-1])
    cells = nodes.add("Shape", cell_scores)
    count = nodes.add("Where", nodes.add("Less", cells, [MAX_TOP_K]), cells, [MAX_TOP_K])
    best = nodes.add("TopK", cell_scores, count)

    rows = nodes.add("Transpose", nodes.add("Gather", dense, best, axis=2), perm=[0, 2, 1])
    centre = nodes.columns(rows, 0, 2)
    half_size = nodes.add("Mul", nodes.columns(rows, 2, 4), np.float32(0.5))
    corners = nodes.add("Sub", centre, half_size), nodes.add("Add", centre, half_size)
    scores, labels = (
        nodes.add("Reshape", nodes.add("Gather", values, best, axis=2), [1, -1])
        for values in (best_score, best_class)
    )
    return nodes.add("Concat", *corners, axis=2), scores, labels
