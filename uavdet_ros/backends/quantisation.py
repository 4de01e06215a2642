"""INT8, as pairs of QuantizeLinear and DequantizeLinear in a folded graph.

Weights are rounded but stay in floating point, zero points are 0 and biases are left alone:
this is the one form that TensorRT 10, TensorRT 11 and OpenVINO all take.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from uavdet_ros.errors import UavdetError

_SMALLEST_SCALE = 2.0**-14  # fp16's smallest normal number; it must hold the reciprocal too
_CARRIERS = ("Concat", "MaxPool", "Resize", "Slice", "Split")  # they only move values about


def quantised_inputs(graph: onnx.GraphProto) -> Iterator[tuple[NodeProto, int]]:
    """Yield each node that needs a range, with the index of the input that it is the range of.

    These are a convolution's input and a residual: what is added to a convolution's result.
    """
    makers = _makers(graph)

    def is_convolved(name: str) -> bool:
        """Whether a convolution makes this tensor, with at most its activation in between."""
        node = makers.get(name)
        if node is not None and node.op_type in ("Relu", "Mul"):
            node = makers.get(node.input[0])
        return node is not None and node.op_type == "Conv"

    order = {name: index for index, node in enumerate(graph.node) for name in node.output}
    for node in graph.node:
        if node.op_type == "Conv":
            yield node, 0
        elif node.op_type == "Add" and all(name in makers for name in node.input):
            branches = [i for i, name in enumerate(node.input) if is_convolved(name)]
            if branches:  # of two, the earlier is the skip connection
                yield node, 1 - max(branches, key=lambda i: order[node.input[i]])


def for_tensorrt(model: onnx.ModelProto, ranges: Mapping[str, float]) -> None:
    """Quantise in place, but for the stem and the heads, which lose most and gain least.

    With its residual quantised too, a convolution fuses with the sum and writes INT8.
    """
    quantiser = _Quantiser(model.graph, ranges)
    left_alone = _stem(model.graph) | _heads(model.graph)
    for node, index in quantiser.calibrated:
        if node.name not in left_alone:
            quantiser.activation(node, index, np.int8)
            quantiser.kernels(node, steps=127)
    quantiser.finish()


def for_cpu(model: onnx.ModelProto, ranges: Mapping[str, float]) -> None:
    """Quantise in place, in a way that gives the same results on AVX2, VNNI and AMX.

    AVX2 adds pairs of products of bytes in 16 bits, which overflows unless one factor keeps to
    7 bits. That is the kernel. Depthwise convolutions do not use that instruction. Those that read
    a sum of residuals are left alone, as its range is wide and it is in floating point already;
    and so are the maps' own.
    """
    graph = model.graph
    quantiser, unsigned, stem = _Quantiser(graph, ranges), _never_negative(graph), _stem(graph)
    outputs = {value.name for value in graph.output}
    maps = {node.input[0] for node in graph.node if node.output[0] in outputs}
    makers = {name: node.op_type for name, node in _makers(graph).items()}
    for node, _ in quantiser.calibrated:
        if node.op_type != "Conv" or node.output[0] in maps:
            continue
        depthwise = quantiser.weights[node.input[1]].dims[1] == 1
        if depthwise and makers.get(node.input[0]) == "Add":
            continue
        if node.name in stem:
            quantiser.insert(node, 0, 1 / 255, np.uint8)  # the pixels' own bytes, so it is free
        elif makers.get(node.input[0]) != "DequantizeLinear":
            quantiser.activation(node, 0, np.uint8 if node.input[0] in unsigned else np.int8)
        quantiser.kernels(node, steps=127 if depthwise else 63)
    quantiser.finish()


class _Quantiser:
    def __init__(self, graph: onnx.GraphProto, ranges: Mapping[str, float]) -> None:
        self._graph = graph
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        inputs = [
            (node, index)
            for node, index in quantised_inputs(graph)
            if node.op_type != "Conv" or node.input[1] in self.weights
        ]
        # A residual usually feeds a convolution too, so it has a range even where its Add has none.
        self._limits = {n.input[i]: ranges[n.name] for n, i in inputs if n.name in ranges}
        self.calibrated = [
            (node, index)
            for node, index in inputs
            if node.name in ranges or (node.op_type == "Add" and node.input[index] in self._limits)
        ]
        if not self.calibrated:
            raise UavdetError("the model has no INT8 ranges; choose another precision")
        self._float = numpy_helper.to_array(self.weights[self.calibrated[0][0].input[1]]).dtype
        self._before: dict[str, list[NodeProto]] = defaultdict(list)
        self._done: set[str] = set()

    def activation(self, node: NodeProto, index: int, dtype: Any) -> None:
        self.insert(node, index, self._limits[node.input[index]] / np.iinfo(dtype).max, dtype)

    def kernels(self, node: NodeProto, steps: int) -> None:
        if node.op_type == "Conv":
            tensor = self.weights[node.input[1]]
            values = numpy_helper.to_array(tensor).astype(np.float32).reshape(*tensor.dims[:2], -1)
            step = np.maximum(np.abs(values).max(axis=(1, 2)) / steps, _SMALLEST_SCALE)
            step = step.astype(self._float)[:, None, None]
            values = _rounded_evenly(values / step).clip(-steps, steps) * step
            values = values.reshape(tensor.dims).astype(self._float)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
            self.insert(node, 1, step.ravel(), np.int8, axis=0)

    def finish(self) -> None:
        nodes = [
            each for node in self._graph.node for each in (*self._before[node.output[0]], node)
        ]
        ordered = onnx.GraphProto(node=nodes)
        del self._graph.node[:]
        self._graph.node.extend(ordered.node)

    def insert(
        self, node: NodeProto, index: int, step: float | NDArray[Any], dtype: Any, **axis: Any
    ) -> None:
        name = node.input[index]
        scale, zero, stored, restored = (f"{name}/{part}" for part in ("scale", "zero", "q", "dq"))
        node.input[index] = restored
        if name in self._done:
            return
        self._done.add(name)
        steps = np.asarray(np.maximum(step, _SMALLEST_SCALE), self._float)
        self._graph.initializer.append(numpy_helper.from_array(steps, scale))
        self._graph.initializer.append(numpy_helper.from_array(np.zeros_like(steps, dtype), zero))
        self._before[node.output[0]] += [
            helper.make_node("QuantizeLinear", [name, scale, zero], [stored], stored, **axis),
            helper.make_node(
                "DequantizeLinear", [stored, scale, zero], [restored], restored, **axis
            ),
        ]


def _rounded_evenly(kernels: NDArray[Any]) -> NDArray[Any]:
    """Round (outputs, inputs, places) so that the errors cancel in each kernel and each output.

    Neighbouring values in a map are alike, and most are positive, so it is the errors' sums that
    reach the result (Guo et al., SQuant, 2022).
    """

    def to_sum(values: NDArray[Any], totals: NDArray[Any]) -> NDArray[Any]:
        rounded = values.round()
        excess = (rounded.sum(axis=-1) - totals)[..., None]
        rank = ((values - rounded) * np.sign(excess)).argsort(kind="stable").argsort(kind="stable")
        return np.asarray(rounded - np.sign(excess) * (rank < np.abs(excess)))

    sums = kernels.sum(axis=2)
    return to_sum(kernels, to_sum(sums, sums.sum(axis=1).round()))


def _makers(graph: onnx.GraphProto) -> dict[str, NodeProto]:
    return {name: node for node in graph.node for name in node.output}


def _stem(graph: onnx.GraphProto) -> set[str]:
    """Return the names of the convolutions that no other comes before."""
    convolved: set[str] = set()
    first = set()
    for node in graph.node:
        later = not convolved.isdisjoint(node.input)
        if later or node.op_type == "Conv":
            convolved.update(node.output)
        if node.op_type == "Conv" and not later:
            first.add(node.name)
    return first


def _heads(graph: onnx.GraphProto) -> set[str]:
    """Return the names of the nodes that serve one class map or one box map alone."""
    served: dict[str, set[str]] = defaultdict(set)
    for index, value in enumerate(graph.output):
        if index % 3:  # the best scores only follow from a class map
            served[value.name].add(value.name)
    for node in reversed(graph.node):
        for name in node.input:
            served[name].update(*(served[each] for each in node.output))
    return {node.name for node in graph.node if len(served[node.output[0]]) == 1}


def _never_negative(graph: onnx.GraphProto) -> set[str]:
    makers = _makers(graph)
    found: set[str] = set()
    for node in graph.node:
        maps = [name for name in node.input if name in makers]
        if node.op_type == "Relu" or (node.op_type in _CARRIERS and found.issuperset(maps)):
            found.update(node.output)
    return found
