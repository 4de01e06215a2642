"""An ONNX file that the real Ultralytics exports gives the boxes that Ultralytics gives."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from tensorrt_fixtures import assert_ends_at_its_maps

from uavdet_ros.backends.choice import Choice, open_detector, resolve
from uavdet_ros.backends.graphs import derive
from uavdet_ros.backends.onnx_runtime import reference_maps
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import disagreement, probe_image
from uavdet_ros.perception.detector import Settings
from uavdet_ros.perception.frame import Frame

pytestmark = [pytest.mark.slow, pytest.mark.workstation]

EXPORTS = ["yolov8n", "yolov8n-p2", "yolov8n-dynamic", "yolo11n", "yolo26n", "yolo26n-p2-dense"]


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """A folder of NAME.onnx, frame.png, and NAME.npy with Ultralytics' own detections."""
    folder = tmp_path_factory.mktemp("ultralytics")
    frame = probe_image(540, 1024)[..., ::-1]
    cv2.imwrite(str(folder / "frame.png"), frame)
    # In a child, because importing Ultralytics changes global state.
    peer = Path(__file__).with_name("ultralytics_peer.py")
    env = {**os.environ, "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    subprocess.run([sys.executable, peer, *EXPORTS], cwd=folder, env=env, check=True)
    return folder


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("name", EXPORTS)
def test_the_boxes_are_ultralytics_own_to_within_a_pixel(exports, name, backend):
    detector = open_detector(Choice(model=str(exports / f"{name}.onnx"), backend=backend), print)
    assert detector.info.class_names == ("car", "piéton", "it's")
    assert (detector.info.nms_iou is None) == (name == "yolo26n")
    frame = Frame(cv2.imread(str(exports / "frame.png")))
    ours = detector.detect(frame, Settings()).detections

    theirs = np.load(exports / f"{name}.npy")
    # Ultralytics keeps boxes that lie wholly in the padding, flattened onto the frame's edge.
    theirs = theirs[(theirs[:, 2:4] > theirs[:, :2]).all(axis=1)]
    assert len(ours) == len(theirs) >= 10
    distance_px = np.abs(theirs[:, None, :4] - ours.xyxy).max(axis=2)
    distance_px[theirs[:, None, 5] != ours.classes] = np.inf
    distance_px[np.abs(theirs[:, None, 4] - ours.scores) > 1e-3] = np.inf
    assert distance_px.min(axis=1).max() <= 1


@pytest.mark.parametrize("name", ["yolov8n", "yolov8n-dynamic", "yolo26n"])
def test_an_export_takes_tiles_one_at_a_time(exports, name):
    choice = Choice(model=str(exports / f"{name}.onnx"), backend="onnxruntime", tiles="2x2")
    assert resolve(choice).shape().batch == 1
    frame = Frame(cv2.imread(str(exports / "frame.png")))
    xyxy = open_detector(choice, print).detect(frame).detections.xyxy
    assert len(xyxy) >= 10 and xyxy.min() >= 0 and (xyxy.max(axis=0)[2:] <= (1024, 540)).all()


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_builds_in_fp16_with_nvidias_builder(exports, real_builder, name):
    model = ModelFile.load(exports / f"{name}.onnx")
    shape = model.fixed_shape or (192, 320)
    graph, picture = derive(model.graph, shape, "fp16"), probe_image(*shape)
    assert_ends_at_its_maps(graph, real_builder)
    found, reference = reference_maps(graph, picture), reference_maps(model.graph, picture)
    assert disagreement(found, reference, "fp16") is None


def test_an_export_that_decodes_its_maps_in_another_way_is_refused(exports, tmp_path):
    graph = onnx.load(exports / "yolov8n.onnx")
    next(node for node in reversed(graph.graph.node) if node.op_type == "Sub").op_type = "Add"
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(UavdetError, match=r"its maps give only \d+ of its 32 best boxes"):
        open_detector(Choice(model=str(tmp_path / "m.onnx")), print)


def test_an_export_runs_through_the_engine_cache(exports, gpu):
    detector = open_detector(Choice(model=str(exports / "yolov8n.onnx")), print)
    assert len(detector.detect(Frame(cv2.imread(str(exports / "frame.png")))).detections) >= 10
    assert gpu.built == ["fp16"]


@pytest.mark.parametrize(
    ("asked", "message"),
    [({"input_size": 1280}, "fixed input size 320"), ({"precision": "int8"}, "no INT8 ranges")],
)
def test_what_an_export_cannot_do_is_refused(exports, asked, message):
    with pytest.raises(UavdetError, match=message):
        open_detector(Choice(model=str(exports / "yolov8n.onnx"), **asked), print)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("task", "segment", "give a detection model"),
        ("names", "print('run')", "metadata is corrupt"),
        ("names", "{0: 'car'}", "does not fit"),
        ("end2end", "True", "does not fit"),
    ],
)
def test_other_exports_are_refused(exports, tmp_path, key, value, message):
    graph = onnx.load(exports / "yolov8n.onnx")
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, {**metadata, key: value})
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(UavdetError, match=message):
        ModelFile.load(tmp_path / "m.onnx")
