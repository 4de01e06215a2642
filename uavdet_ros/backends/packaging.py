"""Turns an exported graph into a model file."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from uavdet_ros.backends.calibration import measure_ranges
from uavdet_ros.backends.onnx_runtime import open_session, reference_maps
from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.model.heads import cut_at_maps
from uavdet_ros.model.model_file import serialise
from uavdet_ros.model.probe import PROBE_SHAPE, KnownBoxes, disagreement, probe_png
from uavdet_ros.model.signature import INPUT
from uavdet_ros.perception.backend import Level
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.frame import Frame, input_shape
from uavdet_ros.perception.model_info import ModelInfo

_IR_VERSION = 8  # enough for opset 18, and old enough for JetPack 6's runtimes


def write_model_file(
    path: Path,
    graph: onnx.ModelProto,
    info: ModelInfo,
    calibration_frames: Iterable[Frame],
    network: Callable[[NDArray[np.uint8]], list[Level]] | None = None,
    int8_loss_ap: Callable[[Path], float | None] | None = None,
) -> None:
    """Write the graph with its description, INT8 ranges and probe. `graph` is left unchanged.

    `network` gives the maps that the graph must give for an RGB image. `int8_loss_ap` measures
    that of a draft of the file.
    """
    graph = _tidied(graph)
    cut = deepcopy(graph)
    cut_at_maps(cut, len(info.class_names))

    height, width = PROBE_SHAPE
    shape = input_shape(width, height, min(width, info.input_size), info.stride_multiple)
    known = KnownBoxes(probe_png(), shape, Detections.empty())
    rgb = known.image()
    outputs = open_session(graph).run(None, {INPUT: rgb[None]})
    known = replace(known, boxes=Detections(*(each[0] for each in outputs)))
    maps = reference_maps(cut, rgb)
    if fault := known.missing_from(maps, info.head):
        raise UavdetError(f"the network is unusable: {fault}; export another checkpoint")
    # The stored weights are rounded to fp16, so that is the precision to expect.
    if network and (fault := disagreement(maps, network(rgb), "fp16")):
        raise UavdetError(f"the exported graph is not the network: {fault}; nothing was written")

    info = replace(info, int8_ranges=measure_ranges(cut, info, calibration_frames))
    with atomic_path(Path(path)) as partial:
        if int8_loss_ap and info.int8_ranges:
            partial.write_bytes(serialise(deepcopy(graph), info, known))
            info = replace(info, int8_loss_ap=int8_loss_ap(partial))
        partial.write_bytes(serialise(graph, info, known))


def _tidied(source: onnx.ModelProto) -> onnx.ModelProto:
    """Copy the graph with a unique name for each node, and without the exporter's notes.

    INT8 ranges refer to the names. The notes hold stack traces with the exporting user's paths.
    """
    graph = source.graph
    nodes = [
        onnx.NodeProto(
            name=f"{node.op_type}_{index}",
            op_type=node.op_type,
            domain=node.domain,
            input=node.input,
            output=node.output,
            attribute=node.attribute,
        )
        for index, node in enumerate(graph.node)
    ]
    inputs, outputs = (
        [onnx.ValueInfoProto(name=value.name, type=value.type) for value in values]
        for values in (graph.input, graph.output)
    )
    weights = [
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        for tensor in graph.initializer
    ]
    return onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "uavdet", inputs, outputs, weights),
        producer_name="uavdet",
        ir_version=_IR_VERSION,
        opset_imports=source.opset_import,
        functions=source.functions,
    )
