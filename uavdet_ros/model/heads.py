"""Cuts a stored graph off at its heads' maps, which is all of it that a backend runs.

What follows the maps in a file is ranking and index arithmetic. TensorRT runs that slowly and,
on some versions and numbers of classes, wrongly, so perception/decoding.py does it instead.
"""

import re
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from uavdet_ros.errors import UavdetError
from uavdet_ros.model.signature import map_names, opset

REMEDY = "give a detection model from `uavdet-train export`, or of YOLOv8, YOLO11 or YOLO26"
_BOX_BRANCH = re.compile("boxes|cv2")  # ours, and Ultralytics'
_AXES_AS_INPUT_OPSET = 18


def cut_at_maps(model: onnx.ModelProto, classes: int, head_name: str = "") -> int:
    """Edit the graph in place, and return the number of channels in its box maps."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    weights = {tensor.name: tensor for tensor in graph.initializer}
    class_maps, box_maps, box_channels = [], [], set()
    for name, conv, kernels in _last_convolutions(graph, makers, weights):
        # Only with 4 or 64 classes does it take the name to tell the branches apart.
        if kernels.dims[0] == classes and not _BOX_BRANCH.search(f"{conv.name} {kernels.name}"):
            class_maps.append(name)
        else:
            box_maps.append(name)
            box_channels.add(kernels.dims[0])
    if len(box_channels) != 1 or len(class_maps) != len(box_maps) or min(box_channels) % 4:
        head = f"its head, {head_name[:40]!r}," if head_name else "its head"
        raise UavdetError(
            f"{head} is not a map of {classes} classes and a map of boxes on each level; {REMEDY}"
        )

    names = map_names(len(class_maps))
    del graph.output[:], graph.value_info[:]
    graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank)
        for name, rank in zip(names, (3, 4, 4) * len(class_maps), strict=True)
    )
    graph.initializer.append(numpy_helper.from_array(np.array([3], np.int64), "last_axis"))
    for level, sources in enumerate(zip(class_maps, box_maps, strict=True)):
        best, *maps = names[3 * level : 3 * level + 3]
        for source, name in zip(sources, maps, strict=True):
            graph.node.append(
                helper.make_node("Transpose", [source], [name], name, perm=[0, 2, 3, 1])
            )
        highest = helper.make_node("ReduceMax", maps[:1], [best], best, keepdims=0)
        if opset(model) >= _AXES_AS_INPUT_OPSET:
            highest.input.append("last_axis")
        else:
            highest.attribute.append(helper.make_attribute("axes", [3]))
        graph.node.append(highest)
    _drop_unused(graph)
    return min(box_channels)


def _last_convolutions(
    graph: onnx.GraphProto, makers: dict[str, NodeProto], weights: dict[str, TensorProto]
) -> Iterator[tuple[str, NodeProto, TensorProto]]:
    """Yield each map, its Conv and that one's kernels, in the order in which levels are joined."""

    def stored(name: str) -> TensorProto | None:
        cast = makers.get(name)
        return weights.get(cast.input[0] if cast and cast.op_type == "Cast" else name)

    waiting, seen = [value.name for value in reversed(graph.output)], set()
    while waiting:
        name = waiting.pop()
        if name in seen or not (node := makers.get(name)) or node.op_type == "Shape":
            continue
        seen.add(name)
        conv = node
        if node.op_type == "Mul" and node.input[1] in weights:  # a learnt scale for each level
            conv = makers.get(node.input[0], node)
        kernels = stored(conv.input[1]) if conv.op_type == "Conv" else None
        if kernels is None or _takes_a_mean(kernels):
            waiting += reversed(node.input)
        else:
            yield name, conv, kernels


def _takes_a_mean(kernels: TensorProto) -> bool:
    """Whether this is the convolution by which Ultralytics takes a distribution's mean."""
    values = numpy_helper.to_array(kernels).ravel()
    return kernels.dims[0] == 1 and bool((values == np.arange(len(values))).all())


def _drop_unused(graph: onnx.GraphProto) -> None:
    needed = {value.name for value in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output):
            needed.update(filter(None, graph.node[index].input))
        else:
            del graph.node[index]
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
