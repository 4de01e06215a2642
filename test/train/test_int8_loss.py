from dataclasses import replace

import onnx
import pytest
from small_model import unsealed

from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.model.model_file import ModelFile
from uavdet_train import int8_loss
from uavdet_train.int8_loss import int8_loss_ap


@pytest.fixture
def two_frames(flight_set):
    data = read_labelled(flight_set)
    return replace(data, images=data.images[:2])


def test_too_few_images_or_other_classes_leave_the_loss_unknown(shipped_model, two_frames):
    others = replace(two_frames, class_names=tuple(f"no {n}" for n in two_frames.class_names))
    for data in (None, two_frames, others):
        said = []
        assert int8_loss_ap(shipped_model, data, said.append) is None
        assert "CPUs will use fp32" in said[0]


@pytest.mark.slow
def test_sound_ranges_have_a_loss_and_ruined_ones_never_qualify(
    shipped_model, two_frames, tmp_path, monkeypatch
):
    monkeypatch.setattr(int8_loss, "_FEWEST_IMAGES", 1)
    monkeypatch.setattr(int8_loss, "_FEWEST_OBJECTS", 1)
    shouted = replace(two_frames, class_names=tuple(map(str.upper, two_frames.class_names)))
    small, ruined = tmp_path / "small.onnx", tmp_path / "ruined.onnx"
    ranges = {name: r / 20 for name, r in ModelFile.load(shipped_model).info.int8_ranges.items()}
    onnx.save(unsealed(shipped_model, input_size=480), small)
    onnx.save(unsealed(shipped_model, input_size=480, int8_ranges=ranges), ruined)
    assert 0 < abs(int8_loss_ap(small, shouted, print)) < 10
    assert int8_loss_ap(ruined, shouted, print) is None
