"""OpenVINO runs a rewritten graph, and gives the stored graph's results."""

import numpy as np
import onnx
import pytest

from uavdet_ros.backends.onnx_runtime import reference_outputs, with_shape
from uavdet_ros.backends.open_vino import candidates, layers
from uavdet_ros.backends.open_vino.backend import OpenVinoBackend, quicker_graph
from uavdet_ros.model.model_file import MAX_TOP_K, ModelFile
from uavdet_ros.model.probe import disagreement

SHAPE = (160, 320)  # 4250 cells, so that most of those on the borders are in the top K


@pytest.fixture(scope="module", params=["uavdet-n", "sl-s"])
def opened(request, shipped_model, tmp_path_factory):
    """A backend with the probe in its buffer, and the stored graph's outputs."""
    model = ModelFile.load(shipped_model.with_stem(request.param))
    picture, backend = model.probe.picture(*SHAPE), OpenVinoBackend(model)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(candidates, "_WORTH_PATCHES", 0)  # as at full size
        patch.setattr(layers, "_BAND_PIXELS", 20_000)
        patch.setattr(layers, "_WORTH_BANDS_BYTES", 0)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        backend.input_buffer(*SHAPE)[0] = picture
    return backend, reference_outputs(model.graph, picture)


def assert_begins_with(found, expected, count):
    """Near ties may change places, so each candidate is looked for by class and box."""
    assert np.abs(found.scores[0, :count] - expected.scores[0, :count]).max(initial=0) < 1e-5
    for box, label in zip(expected.xyxy[0, :count], expected.classes[0], strict=False):
        assert np.abs(found.xyxy[0, found.classes[0] == label] - box).max(axis=1).min() < 0.01


def test_with_no_threshold_every_box_is_the_stored_graphs(opened):
    backend, expected = opened
    found = backend.run()
    assert found.scores.shape == (1, MAX_TOP_K)
    count = int((expected.scores > 1.001 * expected.scores.min()).sum())
    centres = (expected.xyxy[0, :count, :2] + expected.xyxy[0, :count, 2:]) / 2
    assert (centres.min(axis=0) < 4).all()  # where patches reach into the padding
    assert (centres.max(axis=0) > np.subtract(SHAPE[::-1], 4)).all()
    assert_begins_with(found, expected, count)


@pytest.mark.parametrize("passing", [1, 31, 32, 33, 200])
def test_a_threshold_loses_nothing_that_passes_and_leaves_one_that_fails(opened, passing):
    backend, _ = opened
    everything = type(found := backend.run())(*(each.copy() for each in found))
    threshold = float(everything.scores[0, passing - 1])
    found = backend.run(threshold)
    assert_begins_with(found, everything, passing)
    assert found.scores[0, -1] < threshold
    assert found.scores.shape[1] < MAX_TOP_K


def test_a_threshold_that_nothing_reaches_gives_only_failing_candidates(opened):
    scores = opened[0].run(1.0).scores
    assert scores.size > 0
    assert scores.max() < 1


def test_a_yolo_head_at_full_size_has_no_box_convolution_on_its_finest_maps(shipped_model):
    stored = with_shape(ModelFile.load(shipped_model.with_stem("sl-s")).graph, 736, 1280)

    def box_layers(graph):
        names = [node.input[1] for node in graph.graph.node if node.op_type == "Conv"]
        return [name for name in names if "boxes.p2" in name or "boxes.p3" in name]

    assert len(box_layers(stored)) == 6
    assert box_layers(quicker_graph(stored, None)) == []


def test_int8_is_near_fp32_where_maps_with_negative_values_are_joined(shipped_model):
    model = ModelFile.load(shipped_model.with_stem("lmsf-s"))
    picture, backend = model.probe.picture(*SHAPE), OpenVinoBackend(model, "int8")
    backend.input_buffer(*SHAPE)[0] = picture
    assert disagreement(backend.run(), reference_outputs(model.graph, picture), "int8") is None


def test_a_graph_with_branches_of_its_own_is_left_as_it_is(small_model):
    stored = with_shape(ModelFile.load(small_model).graph, *SHAPE)
    branch = "g () => (float[n, k] kept) { kept = Sigmoid(top) }"
    choice = onnx.parser.parse_node(
        f"scores = If<then_branch = {branch}, else_branch = {branch}>(always)"
    )
    next(node for node in stored.graph.node if node.output == ["scores"]).CopyFrom(choice)
    stored.graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "always"))
    assert quicker_graph(stored, None) == stored
