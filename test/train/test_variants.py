"""Each variant's whole way: trained, exported, built by TensorRT and run in the launched node.

Only two variants train for long enough to memorise, unless UAVDET_MEMORISE_ALL is set.
"""

import os
from contextlib import closing

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from ros_harness import Program
from rosbags.highlevel import AnyReader
from tensorrt_fixtures import assert_ends_at_its_maps, real_builder  # noqa: F401
from torchvision.ops import box_iou

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.backends.graphs import derive
from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.frame import decode_image
from uavdet_train import export as exporter
from uavdet_train.data.mix import Mix
from uavdet_train.models.variants import VARIANTS, build_network
from uavdet_train.recipes import Recipe
from uavdet_train.training.checkpoint import Run
from uavdet_train.training.fit import WEIGHTS, fit
from uavdet_train.training.machine import Machine
from uavdet_train.training.validation import NMS_IOU, SCORING
from uavdet_train.weights import load_weights

pytestmark = pytest.mark.slow

SIDE = 96
MEMORISING = VARIANTS if os.environ.get("UAVDET_MEMORISE_ALL") else ("uavdet-n", "mbd-n")


@pytest.fixture(scope="module")
def crops(sample, tmp_path_factory):
    """Four real crops, each around the object nearest to 32 pixels in size.

    Crops whose true boxes overlap enough for NMS to merge them cannot be got right.
    """
    folder, images = tmp_path_factory.mktemp("crops"), []
    for image in sample.images:
        box = image.xyxy[np.abs(image.xyxy[:, 2:] - image.xyxy[:, :2] - 32).max(1).argmin()]
        corner = np.tile((box[:2] + box[2:] - SIDE) // 2, 2)
        path = folder / f"{image.path.stem}.png"
        with Image.open(image.path) as whole:
            whole.crop(np.add(corner, (0, 0, SIDE, SIDE)).tolist()).save(path)
        xyxy = image.xyxy - corner
        inside = ((xyxy >= 0) & (xyxy <= SIDE)).all(1)
        boxes = torch.from_numpy(xyxy[inside])
        same_class = torch.from_numpy(image.classes[inside] == image.classes[inside, None])
        if (box_iou(boxes, boxes).triu(1) * same_class).max() < NMS_IOU:
            images.append(LabelledImage(path, SIDE, SIDE, xyxy[inside], image.classes[inside]))
    assert len(images) >= 4
    return LabelledSet("crops", sample.class_names, tuple(images[:4]))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_trains_exports_builds_and_flies(
    variant,
    crops,
    tmp_path,
    ros_env,
    real_builder,  # noqa: F811
):
    epochs = 200 if variant in MEMORISING else 3
    recipe = Recipe(epochs, 4, SIDE, SIDE, zoom=(1, 1), stretch=0, mosaic=0)
    torch.manual_seed(0)
    run = Run(variant, recipe, Mix.of(crops), tmp_path, validations=1)
    fit(run, build_network(variant, 10), Machine(torch.device("cpu")))
    path = tmp_path / f"{variant}.onnx"
    exporter.export(*load_weights(tmp_path / WEIGHTS), crops, path)

    if variant in MEMORISING:
        with closing(open_detector(Choice(model=str(path)), print)) as detector:
            frames = [decode_image(image.path.read_bytes()) for image in crops.images]
            found = [detector.detect(frame, SCORING).detections for frame in frames]
        assert score(crops.images, found, crops.class_names).ap50 > 90

    assert_ends_at_its_maps(derive(ModelFile.load(path).graph, (384, 640), "fp16"), real_builder)

    arguments = [f"variant:={variant}", f"source:={crops.images[0].path.parent}", "record:=true"]
    command = ["ros2", "launch", "uavdet_ros", "detect.launch.py", *arguments]
    env = {**ros_env(), "UAVDET_MODELS": str(tmp_path)}
    with closing(Program(command, env, tmp_path)) as launch:
        assert launch.finish() == 0
    assert launch.saying(str(path))
    (bag,) = tmp_path.glob("*/metadata.yaml")
    with AnyReader([bag.parent]) as reader:
        assert reader.topics["/uavdet/detections"].msgcount > 0


def test_a_graph_that_differs_from_the_network_is_not_written(
    shipped_model, sample, tmp_path, monkeypatch
):
    network, description = load_weights(shipped_model.with_suffix(".safetensors"))
    monkeypatch.setattr(exporter, "export_graph", lambda _: onnx.load(shipped_model))
    exporter.export(network, description, sample, tmp_path / "same.onnx")
    with torch.no_grad():
        for layer in network.head.boxes:
            layer.bias += 0.2
    with pytest.raises(UavdetError, match="not the network"):
        exporter.export(network, description, sample, tmp_path / "other.onnx")
    assert [file.name for file in tmp_path.iterdir()] == ["same.onnx"]
