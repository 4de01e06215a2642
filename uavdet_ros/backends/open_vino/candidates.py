"""Ranks only the cells that pass the score threshold, and computes boxes only for those.

A stored graph computes a box for each of some 78,000 cells and sorts the best 3840, of which a few
hundred pass. In a YOLO head with a P2 level, those boxes are a third of the network's work.
"""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from uavdet_ros.backends.open_vino.graph import Graph, Layer, attribute

MIN_LOGIT = "min_logit"
_SCORE_ROUNDING = 1e-4
# OpenVINO compiles a kernel for each new number of rows, so few different numbers must occur.
_CELLS_AT_A_TIME = 32
# Below this many multiply-adds, a whole map is quicker than choosing parts of it.
_WORTH_PATCHES = 100e6
_NOWHERE = 2**29  # OpenVINO's Gather gives zeros for an index out of range


def rank_only_passing(graph: Graph) -> None:
    """Add the input MIN_LOGIT, and shorten the outputs to what reaches it and a few more.

    A graph that `uavdet-train export` did not write is left alone.
    """
    ranking = graph.follow("scores", "Sigmoid", "TopK", "Reshape", "Where")
    if not ranking:
        return
    best_cells = graph.maker(ranking[3].input[2], "GatherElements")
    limit = graph.follow(ranking[1].input[1], "Reshape", "Min")
    if not (best_cells and limit):
        return
    graph.inputs.append(helper.make_tensor_value_info(MIN_LOGIT, TensorProto.FLOAT, [1]))
    passes = graph.add("GreaterOrEqual", best_cells.input[0], MIN_LOGIT)
    count = graph.add("ReduceSum", graph.add("Cast", passes, to=TensorProto.FLOAT), keepdims=0)
    count = graph.add("Cast", count, to=TensorProto.INT64)
    count = graph.add("Add", count, _shortfall(graph, count))
    # Both rankings, and all shapes after them, are worked out from this one number.
    graph.replace(limit[1].output[0], graph.add("Min", count, *limit[1].input))


def min_logit(min_score: float) -> float:
    """Return the value of MIN_LOGIT that loses no score from `min_score` up."""
    lowest = min_score * (1 - _SCORE_ROUNDING)
    return math.log(lowest / (1 - lowest)) if lowest > 0 else -math.inf


def boxes_from_patches(graph: Graph) -> None:
    """Where rows are gathered from the levels' maps, compute those rows alone."""
    readers = graph.readers()
    for gather in graph.nodes("GatherElements"):
        joined = graph.maker(gather.input[0], "Concat")
        chosen = graph.follow(gather.input[1], "Expand", "Unsqueeze")
        if not (joined and chosen and readers[gather.input[0]] == 1):
            continue
        levels = [graph.follow(name, "Reshape", "Transpose") for name in joined.input]
        if not all(level and attribute(level[1], "perm") == [0, 2, 3, 1] for level in levels):
            continue
        maps = [level[1].input[0] for level in levels]
        if not all(name in graph.shapes for name in maps):
            continue
        cells, first, rows = graph.add("Reshape", chosen[1].input[0], [-1]), 0, []
        for name in maps:
            layers = _branch(graph, name, readers)
            rows.append(_level_rows(graph, name, layers, graph.add("Sub", cells, first)))
            first += math.prod(graph.shapes[name][2:])
        graph.replace(gather.output[0], graph.add("Unsqueeze", graph.add("Sum", *rows), [0]))


def _level_rows(graph: Graph, name: str, layers: list[Layer], cells: str) -> str:
    """Return (cells, channels) of a map, with zeros for the cells of other levels."""
    _, channels, height, width = graph.shapes[name]
    own = graph.add(
        "And", graph.add("Greater", cells, -1), graph.add("Less", cells, height * width)
    )
    if sum(layer.weights.size for layer in layers) * height * width < _WORTH_PATCHES:
        return _gather(graph, name, graph.add("Where", own, cells, _NOWHERE))

    marks = graph.add("Cast", own, to=TensorProto.INT64)
    padding = _shortfall(graph, graph.add("ReduceSum", marks))
    places = graph.add("Reshape", graph.add("NonZero", own), [-1])
    places = graph.add("Concat", places, graph.add("Expand", [0], padding), axis=0)
    chosen = graph.add("Gather", cells, places)
    y, x = graph.add("Div", chosen, width), graph.add("Mod", chosen, width)
    rows = graph.add("Transpose", _patches(graph, name, layers, y, x, 0), perm=[0, 2, 3, 4, 1])
    rows = graph.add("Reshape", rows, [-1, channels])
    ranks = graph.add("CumSum", marks, 0, exclusive=1)
    return graph.add("Gather", rows, graph.add("Where", own, ranks, _NOWHERE))


def _branch(graph: Graph, name: str, readers: Counter[str]) -> list[Layer]:
    """Return the layers that serve only this map, last first."""
    layers = []
    while (layer := graph.layer(name)) and layer.stride == 1 and graph.is_private(name, readers):
        layers.append(layer)
        name = layer.source
    return layers


def _patches(graph: Graph, name: str, layers: list[Layer], y: str, x: str, reach: int) -> str:
    """Return a map's squares around these places, as (1, channels, side, side, places).

    Outside the map they are zero, as its padding is.
    """
    _, channels, height, width = graph.shapes[name]
    side = 2 * reach + 1
    # Looking these up takes fewer nodes than working them out, and each node costs a fixed time.
    steps = np.arange(side) - reach
    rows, columns = steps[:, None, None] + np.arange(height), steps[:, None] + np.arange(width)
    in_rows, in_columns = (rows >= 0) & (rows < height), (columns >= 0) & (columns < width)

    def combined(operator: str, by_row: NDArray[Any], by_column: NDArray[Any]) -> str:
        parts = graph.add("Gather", by_row, y, axis=2), graph.add("Gather", by_column, x, axis=1)
        return graph.add(operator, *parts)

    if not layers:
        starts = np.where(in_rows, rows * width, _NOWHERE)
        cells = combined("Add", starts, np.where(in_columns, columns, _NOWHERE))
        values = graph.add("Reshape", _gather(graph, name, cells), [1, side, side, -1, channels])
        return graph.add("Transpose", values, perm=[0, 4, 1, 2, 3])
    layer, *earlier = layers
    source = _patches(graph, layer.source, earlier, y, x, reach + layer.kernel // 2)
    values = layer.activate(graph.add("Conv", source, layer.weights[..., None], layer.bias))
    if not reach:
        return values
    return graph.add("Mul", values, combined("Mul", in_rows.astype("f4"), in_columns.astype("f4")))


def _gather(graph: Graph, name: str, cells: str) -> str:
    # This is how OpenVINO holds a map anyway, so nothing is copied.
    rows = graph.add("Transpose", name, perm=[0, 2, 3, 1])
    return graph.add("Gather", graph.add("Reshape", rows, [-1, graph.shapes[name][1]]), cells)


def _shortfall(graph: Graph, count: str) -> str:
    """Return what brings a count to the next multiple of _CELLS_AT_A_TIME above it."""
    return graph.add("Sub", _CELLS_AT_A_TIME, graph.add("Mod", count, _CELLS_AT_A_TIME))
