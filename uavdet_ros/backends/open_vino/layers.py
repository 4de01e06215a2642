"""Rearranges layers so that OpenVINO copies and convolves the largest maps less."""

import math

import numpy as np
from onnx import NodeProto, TensorProto

from uavdet_ros.backends.open_vino.graph import Graph, Layer, attribute
from uavdet_ros.model.signature import INPUT

_TO_PLANES = [0, 3, 1, 2]
_BANDED_LAYERS = 3
_BAND_PIXELS = 160_000
_WORTH_BANDS_BYTES = 20e6


def take_bgr(graph: Graph) -> None:
    """Reverse the first kernels' colours. Video, JPEG and most cameras then need no conversion."""

    def readers(name: str) -> list[NodeProto]:
        return [node for node in graph.nodes() if name in node.input and node.op_type != "Shape"]

    scaling, direct = _scaling(graph), readers(INPUT)
    first = readers(scaling.output[0]) if scaling else []
    layers = [layer for node in first if (layer := graph.layer(node.output[0]))]
    if len(direct) == 1 and len(layers) == len(first) > 0:
        for layer in layers:
            layer.conv.input[1] = graph.constant(layer.weights[:, ::-1].copy())
        return
    rgb = graph.add("Gather", INPUT, [2, 1, 0], axis=3)  # a first layer of another kind
    for node in direct:
        node.input[:] = [rgb if name == INPUT else name for name in node.input]


def keep_pixels_interleaved(graph: Graph) -> None:
    """Scale the picture as a flat array, so that the transposition after it costs nothing.

    OpenVINO convolves interleaved channels. Given the stored order of cast, transposition and
    scaling, it splits the picture into planes and then interleaves them again.
    """
    if scaling := _scaling(graph):
        graph.replace(scaling.output[0], _band(graph, scaling, [], 0, graph.shapes[INPUT][1]))


def stem_in_bands(graph: Graph) -> None:
    """Take the picture through its first layers a band at a time, which stays in the cache.

    The first layer's whole output is the largest map of all: 30 MB in uavdet-n.
    """
    if not (scaling := _scaling(graph)):
        return
    outputs = (node.output[0] for node in graph.nodes())
    # A convolution with an activation is listed twice, and the later entry includes it.
    by_source = {layer.source: (name, layer) for name in outputs if (layer := graph.layer(name))}
    name, readers = scaling.output[0], graph.readers()
    layers: list[Layer] = []
    while name in by_source and readers[name] == 1 and len(layers) < _BANDED_LAYERS:
        name, layer = by_source[name]
        layers.append(layer)
    first = layers and graph.shapes[layers[0].conv.output[0]]
    if not first or 4 * math.prod(first) < _WORTH_BANDS_BYTES:
        return
    height = graph.shapes[name][2]
    rows = math.ceil(height / math.ceil(math.prod(graph.shapes[INPUT][1:3]) / _BAND_PIXELS))
    bands = (
        _band(graph, scaling, layers, top, min(top + rows, height))
        for top in range(0, height, rows)
    )
    graph.replace(name, graph.add("Concat", *bands, axis=2))


def _scaling(graph: Graph) -> NodeProto | None:
    """Return the node that scales the picture, once that is cast and split into planes."""
    for node in graph.nodes():
        steps = node.op_type in ("Mul", "Div") and graph.follow(node.input[0], "Transpose", "Cast")
        if steps and steps[1].input[0] == INPUT and attribute(steps[0], "perm") == _TO_PLANES:
            factor = graph.constants.get(node.input[1])
            return node if factor is not None and factor.ndim == 0 else None
    return None


def _band(graph: Graph, scaling: NodeProto, layers: list[Layer], top: int, bottom: int) -> str:
    """Return these rows of the last layer's output, computed from as few pixels as they need."""
    if not layers:
        _, _, width, channels = graph.shapes[INPUT]
        flat = graph.add("Reshape", INPUT, [1, -1, width * channels])
        flat = graph.add("Slice", flat, [top], [bottom], [1])
        flat = graph.copy(scaling, graph.add("Cast", flat, to=TensorProto.FLOAT), scaling.input[1])
        pixels = graph.add("Reshape", flat, [1, -1, width, channels])
        return graph.add("Transpose", pixels, perm=_TO_PLANES)
    *earlier, layer = layers
    pad, height = layer.kernel // 2, graph.shapes[layer.source][2]
    top, bottom = top * layer.stride - pad, (bottom - 1) * layer.stride + pad + 1
    source = _band(graph, scaling, earlier, max(top, 0), min(bottom, height))
    pads = [max(-top, 0), pad, max(bottom - height, 0), pad]
    return layer.activate(graph.copy(layer.conv, source, *layer.conv.input[1:], pads=pads))


def convolve_before_enlarging(graph: Graph) -> None:
    """Where a neck enlarges a map, joins it to others and mixes them 1x1, mix each map first.

    The enlarged map's share of the work falls to a quarter, and nothing is joined.
    """
    readers = graph.readers()
    for conv in graph.nodes("Conv"):
        layer, joined = graph.layer(conv.output[0]), graph.maker(conv.input[0], "Concat")
        if not (layer and joined and layer.kernel == layer.stride == readers[layer.source] == 1):
            continue
        resizes = [_repetition(graph, name) for name in joined.input]
        if attribute(joined, "axis") != 1 or not any(resizes):
            continue
        ends = np.cumsum([graph.shapes[name][1] for name in joined.input])
        parts = np.split(layer.weights, ends[:-1], axis=1)
        total = ""
        for name, resize, weights in zip(joined.input, resizes, parts, strict=True):
            bias = [] if total else [layer.bias]
            term = graph.add("Conv", resize.input[0] if resize else name, weights, *bias)
            term = graph.copy(resize, term, *resize.input[1:]) if resize else term
            total = graph.add("Add", term, total) if total else term
        graph.replace(conv.output[0], total)


def _repetition(graph: Graph, name: str) -> NodeProto | None:
    """Return the Resize that makes a map by repeating each cell of another, if there is one."""
    resize = graph.maker(name, "Resize")
    if resize is None or attribute(resize, "mode", b"nearest") != b"nearest":
        return None
    scales = graph.constants.get(resize.input[-1])
    doubles = scales is not None and scales.dtype.kind == "f" and scales.tolist() == [1, 1, 2, 2]
    return resize if doubles else None
