"""OpenVINO's compiled networks are kept between starts, and never change a result."""

import os

import numpy as np
import pytest
from small_model import picture, write_small_model

from uavdet_ros.backends import cpu_cache
from uavdet_ros.backends.open_vino import backend as open_vino
from uavdet_ros.files import read_sealed, write_sealed
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.decoding import decode


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/uavdet/openvino"


def outputs(path, precision="fp32", rows=64):
    model = ModelFile.load(path)
    backend = open_vino.OpenVinoBackend(model, precision, print)
    backend.input_buffer(rows, 96)[0] = picture(rows, 96)
    found = decode(backend.run(), 0, rows, model.info.head, 0)
    return np.column_stack([found.xyxy, found.scores])


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_second_start_compiles_nothing_and_finds_the_same(shipped_model, precision, monkeypatch):
    first = outputs(shipped_model, precision)
    monkeypatch.delattr(open_vino, "quicker_graphs")
    assert np.array_equal(outputs(shipped_model, precision), first)


def test_each_model_precision_and_shape_has_its_own(small_model, tmp_path, cache):
    outputs(small_model)
    outputs(small_model, "int8")
    outputs(small_model, rows=32)
    outputs(write_small_model(tmp_path / "other.onnx", seed=1))
    assert len(list(cache.glob("*.blobs"))) == len(list(cache.glob("*.verdict"))) == 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"\x3d", b"\x3e")),
        lambda path: write_sealed(path, b"whole, but nothing that OpenVINO can load" * 9),
    ],
)
def test_a_damaged_file_is_compiled_again(small_model, cache, damage):
    first = outputs(small_model)
    [path] = cache.glob("*.blobs")
    damage(path)
    assert np.array_equal(outputs(small_model), first)
    assert len(read_sealed(path)) > 1000


def test_the_detector_runs_where_nothing_can_be_kept(small_model, tmp_path, monkeypatch):
    first = outputs(small_model)
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert np.array_equal(outputs(small_model), first)


def test_the_least_recently_used_make_room(cache, monkeypatch):
    monkeypatch.setattr(cpu_cache, "_MAX_BYTES", 3500)
    entry = cpu_cache.Entry("openvino")
    for age, kind in enumerate("cba"):
        entry.write(kind, bytes(1000))
        os.utime(*cache.glob(f"*.{kind}"), (1000 - age, 1000 - age))
    assert entry.read("a")
    entry.write("d", bytes(1000))
    assert sorted(path.suffix for path in cache.iterdir()) == [".a", ".c", ".d"]
