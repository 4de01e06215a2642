"""Tiles go through TensorRT in batches, and give the boxes that they give one by one."""

import numpy as np
import pytest
from small_model import picture

from uavdet_ros.backends.choice import Choice, build_ahead, open_detector, resolve
from uavdet_ros.backends.graphs import derive
from uavdet_ros.backends.onnx_runtime import open_session, reference_maps
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import disagreement
from uavdet_ros.model.signature import INPUT
from uavdet_ros.perception.backend import to_levels
from uavdet_ros.perception.frame import Frame

pytestmark = pytest.mark.slow

FRAME = Frame(picture(540, 960))


@pytest.fixture
def choice(small_model):
    return lambda tiles, **more: Choice(
        model=str(small_model), precision="fp32", tiles=tiles, **more
    )


def assert_as_on_the_cpu(detector, choice):
    found = detector.detect(FRAME).detections
    expected = open_detector(choice, print).detect(FRAME).detections
    assert len(found) == len(expected) > 10
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=0.01)


def test_a_grid_starts_with_an_engine_that_takes_all_its_views(gpu, choice):
    detector = open_detector(choice("2x2"), print)
    assert_as_on_the_cpu(detector, choice("2x2", backend="onnxruntime"))
    assert detector.backend.input_buffer(192, 320, 5).shape == (5, 192, 320, 3)
    assert len(gpu.built) == 1
    # That engine would do five times the work for frames that are not cut.
    assert len(open_detector(choice("none"), print).backend.input_buffer(192, 320)) == 1


def test_auto_takes_tiles_one_by_one_until_the_cameras_engine_is_built(gpu, choice):
    log = []
    assert len(open_detector(choice("auto"), log.append).detect(FRAME).detections)
    assert "No engine takes 352x224x10, so these frames are fitted into 320x192;" in log[-1]

    assert build_ahead(resolve(choice("auto")), (960, 540), print).name.endswith("x10-fp32.engine")
    log.clear()
    detector = open_detector(choice("auto"), log.append)
    assert_as_on_the_cpu(detector, choice("auto", backend="onnxruntime"))
    assert (log, len(gpu.built)) == ([], 2)


def test_tiles_without_an_engine_of_their_own_take_the_one_most_like_them(gpu, choice):
    for camera in ((16, 9), (4, 3), (3, 4)):
        build_ahead(resolve(choice("none")), camera, print)
    backend = open_detector(choice("none"), print).backend
    assert backend.input_buffer(256, 352, 5).shape == (1, 256, 320, 3)
    assert backend.input_buffer(352, 256, 5).shape == (1, 320, 256, 3)


def test_the_shipped_model_treats_each_image_of_a_batch_as_it_does_alone(shipped_model):
    model = ModelFile.load(shipped_model)
    rgb = picture(192, 320)
    images = np.stack([rgb, rgb[:, ::-1], rgb[::-1]])
    session = open_session(derive(model.graph, (192, 320, 3), "fp32"))
    levels = to_levels(session.run(None, {INPUT: images}))
    for index, image in enumerate(images):
        assert disagreement(levels, reference_maps(model.graph, image), "fp32", index) is None


def test_an_engine_that_mixes_up_a_batch_is_refused(gpu, small_model):
    gpu.behave(fp16="batch-mixed-up")
    assert open_detector(Choice(model=str(small_model), tiles="2x2")).backend.precision == "fp32"


@pytest.mark.workstation
def test_nvidias_builder_takes_the_shipped_model_in_a_batch(shipped_model, real_builder):
    graph = derive(ModelFile.load(shipped_model).graph, (192, 320, 5), "fp16")
    assert real_builder(graph.SerializeToString())
