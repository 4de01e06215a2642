"""Quantises maps before they are enlarged, sliced and joined, so that those steps move bytes.

OpenVINO would do the same by itself, but gets negative values wrong.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from uavdet_ros.backends.open_vino.graph import Graph, attribute

_ZERO, _STEPS = np.uint8(128), 127

Bytes = tuple[str, NDArray[np.float32]]  # a quantised map, and each channel's step


def join_as_bytes(graph: Graph, ranges: Mapping[str, float]) -> None:
    """Each piece of a join keeps a step of its own, which goes into the convolution's weights."""
    convs = [
        conv
        for conv in graph.nodes("Conv")
        if conv.name in ranges and conv.input[1] in graph.constants
    ]
    limits: dict[str, float] = {}
    for conv in convs:
        pieces = _pieces(graph, conv.input[0])
        if len(pieces) > 1 and all(name in graph.shapes for name in pieces):
            limits.update(dict.fromkeys(pieces, np.inf))
        elif len(pieces) > 1:  # an idle step keeps OpenVINO from quantising these pieces itself
            conv.input[0] = graph.add("Max", conv.input[0], np.float32(-2 * ranges[conv.name]))
    for conv in convs:
        for name in limits.keys() & _pieces(graph, conv.input[0]):
            limits[name] = min(limits[name], ranges[conv.name])

    quantised: dict[str, Bytes] = {}
    for node in graph.nodes():
        name, sources = node.output[0], _carried(node)
        if node.op_type == "Slice" and node.input[0] in limits:
            source, steps = quantised[node.input[0]]
            if name in graph.shapes:
                sliced = graph.copy(node, source, *node.input[1:])
                quantised[name] = sliced, steps[: graph.shapes[name][1]]
        elif sources and all(each in quantised for each in sources):
            names, parts = zip(*(quantised[each] for each in sources), strict=True)
            moved = graph.copy(node, *names, *node.input[len(names) :])
            quantised[name] = moved, np.concatenate(parts)
        for name in limits.keys() & node.output - quantised.keys():
            step = np.float32(max(limits[name], 1e-3) / _STEPS)
            stored = graph.add("QuantizeLinear", name, step, _ZERO)
            quantised[name] = stored, np.full(graph.shapes[name][1], step)

    # A map that nothing reads in floating point is written as bytes by its convolution.
    for node in graph.nodes():
        for index, name in enumerate(node.input):
            if name not in quantised:
                continue
            stored, steps = quantised[name]
            if node in convs:
                _scale_inputs(graph, node, steps / steps.max())
            elif steps.min() < steps.max():
                continue
            node.input[index] = graph.add("DequantizeLinear", stored, steps.max(), _ZERO)


def enlarge_as_bytes(graph: Graph, ranges: Mapping[str, float]) -> None:
    """Quantise an enlarged map that is added to another, if one convolution alone reads the sum.

    The other map's convolution then adds it and writes bytes, with no map in floating point.
    """
    readers = graph.readers()
    for conv in graph.nodes("Conv"):
        steps = graph.follow(conv.input[0], "Relu", "Add")
        if not (steps and readers[conv.input[0]] == 1 and steps[1].name in ranges):
            continue
        total = steps[1]
        if (resize := graph.maker(total.input[1], "Resize")) and _carried(resize):
            step = np.float32(max(ranges[total.name], 1e-3) / _STEPS), np.int8(0)
            small = graph.add("QuantizeLinear", resize.input[0], *step)
            large = graph.copy(resize, small, *resize.input[1:])
            total.input[1] = graph.add("DequantizeLinear", large, *step)


def _carried(node: NodeProto) -> list[str]:
    """Return the maps whose channels a node passes on in order, with no new value among them."""
    if node.op_type == "Concat" and attribute(node, "axis") == 1:
        return list(node.input)
    repeats = node.op_type == "Resize" and attribute(node, "mode", b"nearest") == b"nearest"
    return [node.input[0]] if repeats or node.op_type == "MaxPool" else []


def _pieces(graph: Graph, name: str) -> list[str]:
    node = graph.maker(name)
    sources = _carried(node) if node is not None else []
    return [piece for source in sources for piece in _pieces(graph, source)] or [name]


def _scale_inputs(graph: Graph, conv: NodeProto, factors: NDArray[np.float32]) -> None:
    weights, groups = graph.constants[conv.input[1]], attribute(conv, "group", 1)
    by_output = factors.reshape(groups, -1).repeat(len(weights) // groups, axis=0)
    graph.constants[conv.input[1]] = weights * by_output[..., None, None]
