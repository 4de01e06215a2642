"""Gives an Ultralytics ONNX export the input and the maps of a uavdet model, in memory."""

import ast
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from uavdet_ros.errors import UavdetError
from uavdet_ros.model.families import other_family
from uavdet_ros.model.heads import REMEDY, cut_at_maps
from uavdet_ros.model.probe import PROBE_SHAPE, KnownBoxes, probe_png
from uavdet_ros.model.signature import INPUT, dimensions, opset
from uavdet_ros.perception.decoding import Head
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.model_info import ModelInfo

_EXPORT = "`yolo export format=onnx opset=17`"
_OLDEST_OPSET = 11


def adapt(model: onnx.ModelProto, metadata: Mapping[str, str]) -> ModelInfo:
    """Edit the graph in place, and describe it with the defaults of Ultralytics' predictor."""
    graph = model.graph
    if family := other_family(graph, metadata):
        raise UavdetError(f"it is {family}, which uavdet does not decode; {REMEDY}")
    info = _describe(metadata, graph)
    _check(model, info)
    cut_at_maps(model, len(info.class_names), metadata.get("head", ""))
    source, (_, _, height, width) = graph.input[0].name, dimensions(graph.input[0])
    steps = [f"uavdet/{step}" for step in ("floats", "planes", "scaled")]
    for node in graph.node:
        node.input[:] = [steps[2] if name == source else name for name in node.input]
    graph.initializer.append(numpy_helper.from_array(np.array(1 / 255, np.float32), "uavdet/scale"))
    preamble = [
        helper.make_node("Cast", [INPUT], steps[:1], steps[0], to=TensorProto.FLOAT),
        helper.make_node("Transpose", steps[:1], steps[1:2], steps[1], perm=[0, 3, 1, 2]),
        helper.make_node("Mul", [steps[1], "uavdet/scale"], steps[2:], steps[2]),
    ]
    for index, node in enumerate(preamble):
        graph.node.insert(index, node)
    shape = [1, height or "height", width or "width", 3]
    graph.input[0].CopyFrom(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, shape))
    return info


def own_boxes(
    model: onnx.ModelProto, info: ModelInfo, run: Callable[[onnx.ModelProto, dict[str, Any]], Any]
) -> KnownBoxes:
    """Return the best boxes that an unedited export gives for the probe image."""
    _, _, height, width = dimensions(model.graph.input[0])
    shape = (height, width) if height and width else PROBE_SHAPE
    planes = KnownBoxes(probe_png(), shape, Detections.empty()).image().transpose(2, 0, 1)
    [[result]] = run(model, {model.graph.input[0].name: planes[None] / np.float32(255)})
    if info.nms_iou is None:  # rows of xyxy, score and class
        boxes = Detections(result[:, :4], result[:, 4], result[:, 5])
    else:  # a column for each cell: centre, size and a score for each class
        centres, sizes, scores = np.split(result.T, [2, 4], axis=1)
        xyxy = np.hstack([centres - sizes / 2, centres + sizes / 2])
        boxes = Detections(xyxy, scores.max(axis=1), scores.argmax(axis=1))
    return KnownBoxes(probe_png(), shape, boxes[np.argsort(-boxes.scores)])


def _describe(metadata: Mapping[str, str], graph: onnx.GraphProto) -> ModelInfo:
    if not {"names", "imgsz", "stride"} <= metadata.keys():
        raise UavdetError(
            f"it is neither a uavdet model nor an Ultralytics export; make one with "
            f"`uavdet-train export` or {_EXPORT}"
        )
    # Older exports do not say, but only an NMS-free head gives rows of six.
    gives_rows = any(dimensions(output)[-1:] == [6] for output in graph.output)
    end_to_end = metadata.get("end2end", str(gives_rows)) == "True"
    try:
        names = ast.literal_eval(metadata["names"])
        return ModelInfo(
            variant="ultralytics",
            class_names=tuple(str(names[index]) for index in range(len(names))),
            input_size=max(ast.literal_eval(metadata["imgsz"])),
            score_threshold=0.25,
            stride_multiple=int(metadata["stride"]),
            pad_value=114,
            nms_iou=None if end_to_end else 0.7,
            training_data="",
            pad_centred=True,
            head=Head("sides", peaks_only=False, runner_up_penalty=0 if end_to_end else math.inf),
        )
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError) as error:
        raise UavdetError(f"its metadata is corrupt; export it again with {_EXPORT}") from error


def _check(model: onnx.ModelProto, info: ModelInfo) -> None:
    graph = model.graph
    shape = dimensions(graph.input[0])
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
        f"has opset {opset(model)}": opset(model) < _OLDEST_OPSET,
    }
    for fault, present in faults.items():
        if present:
            raise UavdetError(f"this export {fault}; export it again with plain {_EXPORT}")
