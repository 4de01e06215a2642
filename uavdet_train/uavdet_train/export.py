"""From trained weights to the model file that the node runs."""

import copy
import logging
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch.export import Dim

from uavdet_ros.backends.choice import Log
from uavdet_ros.backends.packaging import write_model_file
from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.perception.detector import MAX_INPUT_SIZE
from uavdet_ros.perception.frame import Frame
from uavdet_train.blocks.conv import fuse
from uavdet_train.data.store import load_rgb
from uavdet_train.int8_loss import int8_loss_ap
from uavdet_train.models.deployed import Deployed
from uavdet_train.models.network import Network
from uavdet_train.training.validation import TorchBackend, model_info
from uavdet_train.weights import Description

CALIBRATION_FRAMES = 32
_LOGGER = logging.getLogger("uavdet")


def export_graph(network: Network) -> onnx.ModelProto:
    """Return the fused network and its decoding, with dynamic batch, height and width."""
    multiple = network.stride_multiple
    deployed = fuse(Deployed(copy.deepcopy(network)).eval()).eval()
    example = torch.zeros(2, 9 * multiple, 11 * multiple, 3, dtype=torch.uint8)
    rows, columns = (Dim(name, max=MAX_INPUT_SIZE // multiple) for name in ("rows", "columns"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            deployed,
            (example,),
            input_names=["images"],
            output_names=["boxes", "scores", "classes"],
            dynamic_shapes=({0: Dim("batch"), 1: multiple * rows, 2: multiple * columns},),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    _halve_weights(graph.graph)
    return graph


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Store the convolutions' weights in fp16, each behind a cast that runtimes fold away."""
    kernels = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    for tensor in graph.initializer:
        if (name := tensor.name) in kernels:
            halved = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(halved, f"{name}.fp16"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            graph.node.insert(0, cast)


def export(
    network: Network,
    description: Description,
    data: LabelledSet,
    path: Path,
    validation: LabelledSet | None = None,
    log: Log = _LOGGER.info,
) -> None:
    """Write the model file if it gives PyTorch's maps.

    INT8 is calibrated on `data`, and scored on `validation`.
    """
    graph, info = export_graph(network), model_info(network, description)
    spacing = -(-len(data.images) // CALIBRATION_FRAMES)
    frames = [Frame(load_rgb(image), "rgb") for image in data.images[::spacing]]
    loss = partial(int8_loss_ap, validation=validation, log=log)
    write_model_file(path, graph, info, frames, TorchBackend(network).maps, loss)
