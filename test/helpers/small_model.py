"""A small real network in the model file's form, made without torch."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from uavdet_ros.backends.packaging import write_model_file
from uavdet_ros.model.probe import probe_image
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.model_info import ModelInfo

_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
small (uint8[n, h, w, 3] images) => (float[n, k, 4] boxes, float[n, k] scores, int32[n, k] classes)
{
    pixels = Cast<to = 1>(images)
    planes = Transpose<perm = [0, 3, 1, 2]>(pixels)
    scaled = Div(planes, c255)
    stem_weights = Cast<to = 1>(stem_half)
    stem = Conv<strides = [8, 8]>(scaled, stem_weights, stem_bias)
    active = Relu(stem)
    larger = Resize<mode = "nearest">(active, no_region, twice)
    features = Conv<pads = [1, 1, 1, 1]>(larger, neck)
    logits = Conv(features, class_weights, class_bias)
    codes = Conv(features, boxes_weights)

    flat = Reshape(logits, flat_classes)
    best = ReduceMax<axes = [1], keepdims = 0>(flat)
    label = ArgMax<axis = 1, keepdims = 0>(flat)
    cells = Shape<start = 1>(best)
    count = Min(cells, top_k)
    top, index = TopK(best, count)
    scores = Sigmoid(top)
    top_label = GatherElements<axis = 1>(label, index)
    classes = Cast<to = 6>(top_label)

    columns = Shape<start = 3>(logits)
    column = Mod(index, columns)
    row = Div(index, columns)
    x = Unsqueeze(column, last)
    y = Unsqueeze(row, last)
    cell = Concat<axis = 2>(x, y)
    corner = Cast<to = 1>(cell)
    middle = Add(corner, half)
    by_cell = Transpose<perm = [0, 2, 3, 1]>(codes)
    rows = Reshape(by_cell, flat_codes)
    places = Unsqueeze(index, last)
    chosen = GatherND<batch_dims = 1>(rows, places)
    offset, log_size = Split<axis = 2>(chosen)
    centre = Add(middle, offset)
    size = Exp(log_size)
    reach = Add(size, size)
    before = Sub(centre, reach)
    after = Add(centre, reach)
    in_strides = Concat<axis = 2>(before, after)
    boxes = Mul(in_strides, c4)
}
"""


def small_graph(seed=0, classes=2):
    random = np.random.RandomState(seed)

    def weights(*shape):
        return (random.randn(*shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    stem = weights(16, 3, 8, 8)
    constants = {
        "stem_half": (4 * (stem - stem.mean((1, 2, 3), keepdims=True))).astype(np.float16),
        "stem_bias": np.zeros(16, np.float32),
        "neck": weights(16, 16, 3, 3),
        "class_weights": 2 * weights(classes, 16, 1, 1),
        "class_bias": np.full(classes, -2, np.float32),
        "boxes_weights": weights(4, 16, 1, 1) / 2,
        "c255": np.float32(255),
        "c4": np.float32(4),
        "no_region": np.float32([]),
        "twice": np.float32([1, 1, 2, 2]),
        "half": np.float32(0.5),
        "flat_classes": np.int64([0, classes, -1]),
        "flat_codes": np.int64([0, -1, 4]),
        "top_k": np.int64([300]),
        "last": np.int64([2]),
    }
    model = onnx.parser.parse_model(_GRAPH)
    for name, values in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return model


def picture(height=180, width=320):
    return probe_image(height, width)


def write_small_model(path, variant="uavdet-n", seed=0, calibrated=True, input_size=320):
    info = ModelInfo(variant, ("car", "piéton"), input_size, 0.3, 32, 114, 0.6, "random weights")
    frames = [Frame(picture())] if calibrated else []
    write_model_file(path, small_graph(seed), info, frames)
    return path


def unsealed(path, **changes):
    """A model file without the hash of the whole, as 0.1.0 wrote them. `...` removes a key."""
    graph = onnx.load(path)
    description = {**json.loads(graph.metadata_props[0].value), "file_sha256": ..., **changes}
    graph.metadata_props[0].value = json.dumps({k: v for k, v in description.items() if v != ...})
    return graph


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    return write_small_model(tmp_path_factory.mktemp("model") / "small.onnx")


@pytest.fixture
def two_variants(tmp_path, monkeypatch):
    """Install a small uavdet-n and uavdet-s, for a user who has saved nothing."""
    for seed, variant in enumerate(("uavdet-n", "uavdet-s")):
        write_small_model(tmp_path / "models" / f"{variant}.onnx", variant, seed)
    monkeypatch.setenv("UAVDET_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "models"
