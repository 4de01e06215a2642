"""Rearranges a head's last layers, so that its large maps are read and written fewer times."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from uavdet_ros.backends.open_vino.graph import Graph, Layer
from uavdet_ros.perception.backend import BoxTable, Level, to_levels

_VECTOR = 16  # channels
_BOX_CHANNELS = 4
# Taken off the channels that are not classes, so that none of them is ever a cell's best.
_SUNK = 256.0


def rewrite_heads(graph: Graph) -> None:
    """Compute classes and boxes in one convolution, if each is a 1x1 one of the same features.

    Ten classes and a box fit in one vector, so that costs what either alone would. Each level then
    has two outputs, without a batch axis. `levels_of` reads them.
    """
    levels = list(zip(*(graph.outputs[index::3] for index in range(3)), strict=True))
    pairs = [pair for _, logits, codes in levels if (pair := _twins(graph, logits, codes))]
    if len(pairs) < len(levels):
        for best, _, _ in levels:
            # OpenVINO keeps channels last, so a transposition is free if it has only one reader.
            highest, to_cells = graph.follow(best, "ReduceMax", "Transpose")
            _reduce(graph, highest, to_cells.input[0], axis=1)
        return
    graph.outputs = []
    for (best, _, _), (classes, boxes) in zip(levels, pairs, strict=True):
        highest, to_cells = graph.follow(best, "ReduceMax", "Transpose")
        spare = (0, -(len(classes.bias) + _BOX_CHANNELS) % _VECTOR)
        weights = np.pad(np.concatenate([classes.weights, boxes.weights]), [spare, *[(0, 0)] * 3])
        bias = np.concatenate([classes.bias, np.pad(boxes.bias, spare) - _SUNK])
        cells = graph.copy(to_cells, graph.add("Conv", classes.source, weights, bias))
        cells = graph.add("Reshape", cells, [*graph.shapes[classes.source][2:], len(bias)])
        _reduce(graph, highest, cells, axis=2)
        graph.outputs += [best, cells]


def levels_of(outputs: Sequence[NDArray[np.float32]], classes: int) -> list[Level]:
    """Return views of the outputs of a graph that has been through `rewrite_heads`."""
    if outputs[0].ndim == 3:
        return to_levels(outputs)
    boxes = np.s_[:, classes : classes + _BOX_CHANNELS]
    return [
        Level(
            best[None], cells[None], classes, BoxTable(cells.reshape(best.size, -1)[boxes], _SUNK)
        )
        for best, cells in zip(outputs[0::2], outputs[1::2], strict=True)
    ]


def _twins(graph: Graph, logits: str, codes: str) -> tuple[Layer, Layer] | None:
    """Return the layers behind a level's two maps, if they can be one."""
    steps = [graph.follow(name, "Transpose", "Conv") for name in (logits, codes)]
    classes, boxes = (graph.layer(each[1].output[0]) if each else None for each in steps)
    if not (classes and boxes and classes.source == boxes.source):
        return None
    pointwise = classes.kernel == boxes.kernel == classes.stride == boxes.stride == 1
    return (classes, boxes) if pointwise and len(boxes.bias) == _BOX_CHANNELS else None


def _reduce(graph: Graph, highest: NodeProto, source: str, axis: int) -> None:
    highest.input[0] = source
    if highest.input[1:]:
        highest.input[1] = graph.constant([axis])
    else:
        next(each for each in highest.attribute if each.name == "axes").ints[:] = [axis]
