"""A fixed-shape ONNX graph in a form that is easy to search and to edit."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from uavdet_ros.model.signature import dimensions

_SMALL = 64  # elements; shape inference needs the values of no larger constant


class Layer(NamedTuple):
    """An ungrouped convolution with a square, odd kernel and 'same' padding."""

    conv: NodeProto
    source: str
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    kernel: int
    stride: int
    activate: Callable[[str], str]


class Graph:
    """Tensors are known by name. A node that no output needs any longer drops out by itself."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._names = (f"rewritten/{index}" for index in count())
        self._inputs = list(model.graph.input)
        self.outputs = [value.name for value in model.graph.output]
        self.constants = {
            each.name: numpy_helper.to_array(each) for each in model.graph.initializer
        }
        self._makers: dict[str, NodeProto] = {}
        for node in model.graph.node:
            self._include(deepcopy(node))
        self.shapes = self._infer_shapes()

    def nodes(
        self, operator: str | None = None, outputs: list[str] | None = None
    ) -> list[NodeProto]:
        """Return the nodes that the outputs need, each after those that it reads."""
        order, seen = [], set()
        waiting: list[str | NodeProto] = [*(outputs or self.outputs)]  # a node under its inputs
        while waiting:
            item = waiting.pop()
            if not isinstance(item, str):
                order.append(item)
            elif item not in seen and (node := self._makers.get(item)):
                seen.update(node.output)
                waiting += [node, *node.input]
        return [node for node in order if operator in (None, node.op_type)]

    def maker(self, name: str, *operators: str) -> NodeProto | None:
        """Return the node that computes a tensor, if it is one of `operators` or none is given."""
        node = self._makers.get(name)
        return node if node is not None and (not operators or node.op_type in operators) else None

    def follow(self, name: str, *operators: str) -> list[NodeProto]:
        """Return the nodes above a tensor, through first inputs, if they are these; or else []."""
        nodes = []
        for operator in operators:
            if (node := self.maker(name, operator)) is None:
                return []
            nodes.append(node)
            name = node.input[0]
        return nodes

    def activation(self, name: str) -> tuple[str, Callable[[str], str]]:
        """Return what went into a tensor's ReLU or SiLU, if any, and a way to apply that anew."""
        if relu := self.maker(name, "Relu"):
            return relu.input[0], lambda x: self.add("Relu", x)
        if product := self.maker(name, "Mul"):
            gate = self.maker(product.input[1], "Sigmoid")
            if gate and gate.input[0] == product.input[0]:
                return gate.input[0], lambda x: self.add("Mul", x, self.add("Sigmoid", x))
        return name, lambda x: x

    def layer(self, name: str) -> Layer | None:
        """Return the plain convolution, with any activation, that computes a tensor."""
        linear, activate = self.activation(name)
        conv = self.maker(linear, "Conv")
        if conv is None or conv.input[0] not in self.shapes:
            return None
        names = [each for each in conv.input[1:] if each]
        if not (
            all(each in self.constants for each in names)
            and attribute(conv, "group", 1) == 1
            and attribute(conv, "dilations", [1, 1]) == [1, 1]
            and attribute(conv, "auto_pad", b"NOTSET") == b"NOTSET"
        ):
            return None
        weights, *bias = (self.constants[each] for each in names)
        kernel, stride = weights.shape[2], attribute(conv, "strides", [1])[0]
        if (
            weights.shape[2:] != (kernel | 1, kernel)
            or attribute(conv, "pads", [0] * 4) != [kernel // 2] * 4
            or attribute(conv, "strides", [1, 1]) != [stride, stride]
        ):
            return None
        bias = bias or [np.zeros(len(weights), weights.dtype)]
        return Layer(conv, conv.input[0], weights, bias[0], kernel, stride, activate)

    def is_private(self, name: str, readers: Counter[str]) -> bool:
        """Whether one node alone reads a layer's output, so that it can go with that node."""
        linear = self.activation(name)[0]
        own = 2 if self.maker(name, "Mul") else 1
        return readers[name] == 1 and readers[linear] == own

    def readers(self) -> Counter[str]:
        """Return how many nodes read each tensor."""
        return Counter(name for node in self.nodes() for name in set(node.input))

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output. An input that is not a name becomes a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = next(self._names)
        self._makers[output] = helper.make_node(operator, names, [output], output, **attributes)
        return output

    def copy(self, node: NodeProto, *inputs: Any, **changed: Any) -> str:
        """Add a node like `node` that reads other inputs."""
        output = self.add(node.op_type, *inputs, **changed)
        self._makers[output].attribute.extend(a for a in node.attribute if a.name not in changed)
        return output

    def constant(self, values: Any) -> str:
        name = next(self._names)
        self.constants[name] = np.asarray(values)
        return name

    def replace(self, old: str, new: str) -> None:
        """Make all that reads `old` read `new`."""
        self.shapes[new] = self.shapes.get(old, ())
        for node in self._makers.values():
            if old in node.input:
                node.input[:] = [new if name == old else name for name in node.input]

    def to_model(self) -> onnx.ModelProto:
        return self.part(self._inputs, self.outputs)

    def part(self, inputs: list[onnx.ValueInfoProto], outputs: list[str]) -> onnx.ModelProto:
        """Return what lies between these inputs and outputs. Large constants may be inputs."""
        nodes = self.nodes(outputs=outputs)
        constants = {name for node in nodes for name in node.input} - {each.name for each in inputs}
        source = self._model
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        model = helper.make_model(
            helper.make_graph(nodes, "uavdet", inputs, results),
            ir_version=source.ir_version,
            opset_imports=source.opset_import,
            functions=source.functions,
        )
        model.graph.initializer.extend(
            numpy_helper.from_array(values, name)
            for name, values in self.constants.items()
            if name in constants
        )
        return model

    def _include(self, node: NodeProto) -> None:
        """Take in a node; or its value, if it is a constant or widens stored weights."""
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            self.constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        elif (
            node.op_type == "Cast"
            and node.input[0] in self.constants
            and attribute(node, "to") == TensorProto.FLOAT
        ):
            self.constants[node.output[0]] = self.constants[node.input[0]].astype(np.float32)
        else:
            self._makers.update(dict.fromkeys(filter(None, node.output), node))

    def _infer_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shapes that ONNX can work out in full. It is quicker without the weights."""
        large = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape
            )
            for name, values in self.constants.items()
            if values.size > _SMALL
        ]
        skeleton = self.part([*self._inputs, *large], self.outputs)
        values = onnx.shape_inference.infer_shapes(skeleton).graph.value_info
        shapes = {value.name: tuple(dimensions(value)) for value in (*self._inputs, *values)}
        return {name: shape for name, shape in shapes.items() if all(shape)}


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    found = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, default)
