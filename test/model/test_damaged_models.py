import numpy as np
import onnx
import pytest
from damage import damaged
from hypothesis import given, settings
from hypothesis import strategies as st
from small_model import picture

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.frame import Frame


def detections(path):
    detector = open_detector(Choice(model=str(path)), print)
    return detector.detect(Frame(picture())).detections


@pytest.fixture(scope="module")
def original(small_model):
    """The file, and the places of its structure: all but its weights and its probe."""
    content, model = small_model.read_bytes(), onnx.load(small_model)
    structure = np.ones(len(content), bool)
    for tensor in model.graph.initializer:
        start = content.find(tensor.raw_data)
        structure[start : start + len(tensor.raw_data)] = False
    structure[content.index(b'"probe"') + 100 : -100] = False
    return content, np.flatnonzero(structure)


@settings(max_examples=80)
@given(data=st.data())
def test_random_damage_gives_the_same_boxes_or_one_line(
    tmp_path_factory, small_model, original, data
):
    content, places = original
    path = tmp_path_factory.getbasetemp() / "damaged.onnx"
    path.write_bytes(data.draw(damaged(content, places=places.tolist())))
    try:
        found = detections(path)
    except UavdetError as error:
        assert len(str(error).split("\n")) == 1
    else:
        assert found == detections(small_model)
