"""Runs a costly box branch only on patches around the cells that the decoder asks for.

A YOLO head with a P2 level computes boxes for some 78,000 cells, of which a few hundred pass.
Those boxes are a third of the network's work.
"""

import math
from collections import Counter
from collections.abc import Callable
from time import perf_counter

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from uavdet_ros.backends.open_vino.graph import Graph, Layer

_CELLS_AT_A_TIME = 32
# Below this many multiply-adds, a whole map is quicker than choosing parts of it.
_WORTH_PATCHES = 100e6

Floats = NDArray[np.float32]


def detach_box_branches(graph: Graph) -> dict[str, onnx.ModelProto]:
    """Make each costly branch's input an output in place of its codes.

    Return a graph for each such branch, under its level's number.
    """
    readers, branches = graph.readers(), {}
    for level, name in enumerate(graph.outputs[2::3]):
        [to_cells] = graph.follow(name, "Transpose")
        layers = _private_layers(graph, to_cells.input[0], readers)
        if all(layer.kernel == 1 for layer in layers):  # as cheap as writing out its input
            continue
        cells = math.prod(graph.shapes[layers[0].source][2:])
        if cells * sum(layer.weights.size for layer in layers) >= _WORTH_PATCHES:
            to_cells.input[0] = layers[0].source
            branches[str(level)] = _on_patches(graph, layers)
    return branches


def _private_layers(graph: Graph, name: str, readers: Counter[str]) -> list[Layer]:
    """Return the layers that serve only this map, in order."""
    layers: list[Layer] = []
    while (layer := graph.layer(name)) and layer.stride == 1 and graph.is_private(name, readers):
        layers.insert(0, layer)
        name = layer.source
    return layers


def _on_patches(graph: Graph, layers: list[Layer]) -> onnx.ModelProto:
    """Return a graph from patches, and which of their places lie in the map, to box codes.

    The cells lie along a third spatial axis, which keeps OpenVINO's vectors full.
    """
    side = 1 + sum(layer.kernel - 1 for layer in layers)
    shape = (1, side, side, _CELLS_AT_A_TIME)
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, (*shape, channels))
        for name, channels in (("patches", layers[0].weights.shape[1]), ("inside", 1))
    ]
    values, inside = (graph.add("Transpose", each.name, perm=[0, 4, 1, 2, 3]) for each in inputs)
    for layer in layers:
        if reach := layer.kernel // 2:  # outside the map a layer sees zeros, its padding
            values = graph.add("Mul", values, inside)
            inside = graph.add("Slice", inside, [reach] * 2, [-reach] * 2, [2, 3])
        values = layer.activate(graph.add("Conv", values, layer.weights[..., None], layer.bias))
    return graph.part(inputs, [graph.add("Transpose", values, perm=[0, 2, 3, 4, 1])])


class BoxBranch:
    """A level's `box_codes`, from the (1, H, W, C) features that the network leaves in an array."""

    def __init__(
        self,
        features: Floats,
        side: int,
        bind: Callable[[Floats, Floats], list[Floats]],
        run: Callable[[], object],
    ) -> None:
        _, self._height, self._width, channels = features.shape
        self._features, self._run = features.reshape(-1, channels), run
        self._steps = np.arange(side)[:, None] - side // 2
        self._patches = np.zeros((1, side, side, _CELLS_AT_A_TIME, channels), np.float32)
        self._inside = np.zeros((*self._patches.shape[:4], 1), np.float32)
        self._codes = bind(self._patches, self._inside)[0][0, 0, 0]
        self.network_s = 0.0

    def __call__(self, cells: NDArray[np.intp]) -> Floats:
        started = perf_counter()
        padded = np.concatenate([cells, np.zeros(-len(cells) % _CELLS_AT_A_TIME, np.intp)])
        y, x = np.divmod(padded, self._width)
        y, x = (y + self._steps)[:, None], x + self._steps
        inside = ((y >= 0) & (y < self._height)) & ((x >= 0) & (x < self._width))
        places = y * self._width + x
        codes = np.empty((len(padded), self._codes.shape[1]), np.float32)
        for start in range(0, len(padded), _CELLS_AT_A_TIME):
            part = np.s_[..., start : start + _CELLS_AT_A_TIME]
            self._features.take(places[part], axis=0, out=self._patches[0], mode="clip")
            self._inside[0, ..., 0] = inside[part]
            self._run()
            codes[start : start + _CELLS_AT_A_TIME] = self._codes
        self.network_s += perf_counter() - started
        return codes[: len(cells)]
