"""Each of OpenVINO's rewrites changes the graph as it should, and none changes the results."""

import numpy as np
import pytest

from uavdet_ros.backends.onnx_runtime import reference_maps, with_shape
from uavdet_ros.backends.open_vino import layers, patches
from uavdet_ros.backends.open_vino.backend import OpenVinoBackend, quicker_graphs
from uavdet_ros.backends.open_vino.graph import Graph
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import probe_image

SHAPE = (96, 160)


@pytest.fixture
def rewritten(shipped_model):
    """Give a variant's graph at full size: as stored, and as OpenVINO gets it."""

    def graphs(variant, int8=False):
        model = ModelFile.load(shipped_model.with_stem(variant))
        stored = with_shape(model.graph, 736, 1280)
        parts = quicker_graphs(stored, model.info.int8_ranges if int8 else None)
        return Graph(stored), Graph(parts["network"])

    return graphs


@pytest.mark.parametrize("variant", ["uavdet-n", "sl-s"])
def test_every_value_is_the_stored_graphs(shipped_model, variant, monkeypatch, tmp_path):
    monkeypatch.setattr(patches, "_WORTH_PATCHES", 0)  # as at full size
    monkeypatch.setattr(layers, "_BAND_PIXELS", 5_000)
    monkeypatch.setattr(layers, "_WORTH_BANDS_BYTES", 0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = ModelFile.load(shipped_model.with_stem(variant))
    backend, rgb = OpenVinoBackend(model, "fp32", print), probe_image(*SHAPE)
    backend.input_buffer(*SHAPE)[0] = rgb
    for found, expected in zip(backend.run(), reference_maps(model.graph, rgb), strict=True):
        assert isinstance(found.box_codes, patches.BoxBranch) == (variant == "sl-s")
        assert np.abs(found.logits - expected.logits).max() < 2e-4
        shuffled = np.random.default_rng(0).permutation(expected.best.size)
        for cells in (shuffled[:1], shuffled[:33], shuffled):
            assert np.abs(found.box_codes(cells) - expected.box_codes(cells)).max() < 2e-4


@pytest.mark.parametrize("variant", ["uavdet-n", "lmsf-s"])
def test_taking_bgr_adds_no_step(shipped_model, variant):
    graph = Graph(with_shape(ModelFile.load(shipped_model.with_stem(variant)).graph, *SHAPE))
    before = len(graph.nodes())
    layers.take_bgr(graph)
    assert len(graph.nodes()) == before


def test_an_unknown_first_layer_still_gets_rgb(shipped_model, monkeypatch, tmp_path):
    monkeypatch.setattr(layers, "_scaling", lambda _: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = ModelFile.load(shipped_model)
    backend, rgb = OpenVinoBackend(model, "fp32", print), probe_image(*SHAPE)
    backend.input_buffer(*SHAPE)[0] = rgb
    assert np.abs(backend.run()[0].logits - reference_maps(model.graph, rgb)[0].logits).max() < 2e-4


def test_pixels_are_scaled_before_they_are_split_into_planes(rewritten):
    stored, quicker = rewritten("uavdet-n", int8=True)
    assert stored.follow(stored.nodes("Mul")[0].input[0], "Transpose", "Cast")
    assert quicker.follow(quicker.nodes("Transpose")[0].input[0], "Reshape", "Mul", "Cast")


def test_a_class_map_is_transposed_for_the_output_alone(rewritten):
    stored, quicker = rewritten("sl-s")
    assert all(stored.follow(name, "ReduceMax", "Transpose") for name in stored.outputs[::3])
    assert all(quicker.follow(name, "ReduceMax", "Conv") for name in quicker.outputs[::3])


@pytest.mark.parametrize("int8", [False, True])
def test_one_convolution_gives_a_levels_classes_and_boxes(rewritten, int8):
    stored, quicker = rewritten("uavdet-n", int8)
    assert len(quicker.outputs) == 2 * len(stored.outputs) // 3
    for cells in quicker.outputs[1::2]:
        conv = quicker.follow(cells, "Reshape", "Transpose", "Conv")[2]
        assert len(quicker.constants[conv.input[1]]) == 16


def test_the_finest_map_is_enlarged_as_bytes(rewritten):
    _, quicker = rewritten("uavdet-n", int8=True)
    steps = ("DequantizeLinear", "Resize", "QuantizeLinear")
    assert sum(bool(quicker.follow(add.input[1], *steps)) for add in quicker.nodes("Add")) == 1


def test_the_largest_map_is_never_whole(rewritten):
    def tallest(graph):
        return max(graph.shapes[conv.output[0]][2] for conv in graph.nodes("Conv"))

    stored, quicker = rewritten("uavdet-n")
    assert tallest(stored) == 368
    assert tallest(quicker) == 184


def test_no_enlarged_map_is_joined_to_another(rewritten):
    def joined(graph):
        names = (name for node in graph.nodes("Concat") for name in node.input)
        return [name for name in names if graph.maker(name, "Resize")]

    stored, quicker = rewritten("sl-s")
    assert len(joined(stored)) == 3
    assert joined(quicker) == []


def test_int8_joins_bytes(rewritten):
    stored, quicker = rewritten("sl-s", int8=True)
    joins = sum(bool(stored.maker(conv.input[0], "Concat")) for conv in stored.nodes("Conv"))
    sources = [conv.input[0] for conv in quicker.nodes("Conv")]
    assert (
        sum(bool(quicker.follow(name, "DequantizeLinear", "Concat")) for name in sources) == joins
    )
    assert joins > 10
    assert not any(quicker.maker(n.input[0], "Concat") for n in quicker.nodes("QuantizeLinear"))


@pytest.mark.parametrize("variant", ["sl-s", "lmsf-s"])
def test_int8_with_joins_passes_the_probe(shipped_model, variant, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    backend = OpenVinoBackend(ModelFile.load(shipped_model.with_stem(variant)), "int8", print)
    backend.input_buffer(*SHAPE)
    assert backend.precision == "int8"


@pytest.mark.parametrize("int8", [False, True])
def test_a_yolo_head_has_no_box_convolution_on_its_finest_maps(rewritten, int8):
    def box_layers(graph):
        names = [node.input[1] for node in graph.nodes("Conv")]
        return [name for name in names if "boxes.p2" in name or "boxes.p3" in name]

    stored, quicker = rewritten("sl-s", int8)
    assert len(box_layers(stored)) == 6
    assert box_layers(quicker) == []


def test_no_pair_of_int8_products_can_overflow_16_bits(rewritten):
    _, graph = rewritten("uavdet-n", int8=True)
    checked = 0
    for conv in graph.nodes("Conv"):
        if steps := graph.follow(conv.input[1], "DequantizeLinear", "QuantizeLinear"):
            kernels, scales = (graph.constants[name] for name in steps[1].input[:2])
            if kernels.shape[1] > 1:
                checked += 1
                assert 2 * 255 * np.abs(kernels.T / scales).round().max() < 2**15
    assert checked > 40
