"""The decoder gives what a model file's own ranking gives, and what a plain reading of it does."""

import math

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uavdet_ros.backends.onnx_runtime import open_session, reference_maps
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import probe_image
from uavdet_ros.model.signature import INPUT
from uavdet_ros.perception import decoding
from uavdet_ros.perception.backend import to_levels
from uavdet_ros.perception.decoding import Head, decode


@pytest.mark.parametrize("variant", ["released", "sl-s"])
def test_the_boxes_are_those_of_the_files_own_tail(shipped_model, released_model, variant):
    path = released_model if variant == "released" else shipped_model.with_stem(variant)
    model, rgb = ModelFile.load(path), probe_image(192, 320)
    [xyxy], [scores], [classes] = open_session(onnx.load(path), optimise=False).run(
        None, {INPUT: rgb[None]}
    )
    found = decode(reference_maps(model.graph, rgb), 0, 192, model.info.head, 0.003)
    assert 100 < len(found) < len(scores) and scores[len(found)] < 0.003
    np.testing.assert_allclose(found.scores, scores[: len(found)], atol=1e-6)
    for box, label in zip(found.xyxy, found.classes, strict=True):  # near ties change places
        assert np.abs(xyxy[classes == label] - box).max(axis=1).min() < 0.001


def random_levels(seed, shapes, classes, batch=2):
    rng, outputs = np.random.default_rng(seed), []
    for shape in shapes:
        logits = rng.integers(-6, 3, (batch, *shape, classes)).astype(np.float32)  # many ties
        outputs += [logits.max(axis=3), logits, np.zeros((batch, *shape, 4), np.float32)]
    return to_levels(outputs)


def cell_by_cell(levels, image, input_height, head, lowest):
    for level in levels:
        logits, stride = level.logits[image], input_height / level.logits.shape[1]
        for y, x in np.ndindex(logits.shape[:2]):
            around = logits[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max(axis=(0, 1))
            own = {
                c: v for c, v in enumerate(logits[y, x]) if v == around[c] or not head.peaks_only
            }
            for label, value in own.items():
                value -= head.runner_up_penalty if value < max(own.values()) else 0
                if value >= lowest:
                    yield value, label, (x + 0.5) * stride, (y + 0.5) * stride


@given(
    st.integers(0, 1000),
    st.tuples(st.integers(1, 4), st.integers(1, 4)),
    st.integers(1, 4),
    st.builds(Head, st.just("sides"), st.booleans(), st.sampled_from([0, 1, math.inf])),
    st.sampled_from([0, 0.1, 0.5, 1]),
)
def test_candidates_are_those_of_a_plain_reading(seed, shape, classes, head, min_score):
    levels = random_levels(seed, [(2 * shape[0], 2 * shape[1]), shape], classes)
    found = decode(levels, 1, 16 * shape[0], head, min_score)
    assert (np.diff(found.scores) <= 0).all()
    logits = np.log(found.scores / (1 - found.scores)).round()
    lowest = {0: -99, 0.1: -2, 0.5: 0, 1: 99}[min_score]
    assert sorted(zip(logits, found.classes, *found.xyxy.T[:2], strict=True)) == sorted(
        cell_by_cell(levels, 1, 16 * shape[0], head, lowest)
    )


def test_past_the_limit_the_best_are_kept_with_their_own_boxes(monkeypatch):
    levels = random_levels(0, [(16, 16), (8, 8), (4, 4)], 3)
    for level in levels:
        level.logits[:] += np.random.default_rng(1).random(level.logits.shape, np.float32)
        level.best[:] = level.logits.max(axis=3)
    everything = decode(levels, 0, 64, Head(), 0)
    monkeypatch.setattr(decoding, "MAX_CANDIDATES", 50)
    assert len(everything) > 100
    assert decode(levels, 0, 64, Head(), 0) == everything[:50]


@pytest.mark.parametrize(
    ("box_code", "codes", "xyxy"),
    [
        ("centre-size", [0.5, -0.5, 0, math.log(2)], [-8, -32, 24, 32]),
        ("sides", [1, 2, 3, 4], [-4, -12, 28, 36]),
        ("sides", [0, 0, 99, 0, 0, 99, 5, 5], [0, 4, 12, 8]),
    ],
)
def test_each_box_code(box_code, codes, xyxy):
    one = np.ones((1, 1, 1, 1), np.float32)
    levels = to_levels([one[0], one, one * np.float32(codes)])
    np.testing.assert_allclose(decode(levels, 0, 8, Head(box_code), 0.5).xyxy, [xyxy], atol=1e-4)
