"""The probe's comparison passes rounding errors, and nothing else."""

import numpy as np
import pytest

from uavdet_ros.backends.onnx_runtime import open_session
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import PROBE_SHAPE, TOLERANCES, disagreement, probe_image
from uavdet_ros.model.signature import INPUT
from uavdet_ros.perception.backend import to_levels


@pytest.fixture(scope="module")
def outputs(shipped_model):
    """The best logits, logits and box codes of P2, P3 and P4."""
    session = open_session(ModelFile.load(shipped_model).graph)
    return session.run(None, {INPUT: probe_image(*PROBE_SHAPE)[None]})


def changed(outputs, change):
    copies = [each.copy() for each in outputs]
    change(copies[1::3], copies[2::3])
    copies[0::3] = [logits.max(axis=3) for logits in copies[1::3]]
    return to_levels(copies)


def test_a_larger_input_repeats_the_image_at_its_own_scale():
    large = probe_image(736, 1280)
    assert large.shape == (736, 1280, 3)
    assert np.array_equal(large[:384, :640], probe_image(384, 640))
    assert np.array_equal(large[:384, :639:-1], probe_image(384, 640))


def test_rounding_to_fp16_agrees_in_fp16(outputs):
    rounded = to_levels([each.astype(np.float16).astype(np.float32) for each in outputs])
    assert disagreement(rounded, to_levels(outputs), "fp16") is None


def garbage_after_the_best_32(logits, codes):
    cut = np.sort(np.concatenate([each.max(axis=3).ravel() for each in logits]))[-32]
    for own, boxes in zip(logits, codes, strict=True):
        boxes[own.max(axis=3) < cut] = 3


FAULTS = {
    "finds nothing": lambda logits, _: [each.fill(-30) for each in logits],
    "every other class dead": lambda logits, _: [each[..., 1::2].fill(-30) for each in logits],
    "the rarest class dead": lambda logits, _: [each[..., 7].fill(-30) for each in logits],
    "saturated": lambda logits, _: [np.minimum(each, -1.4, out=each) for each in logits],
    "saturated for people": lambda logits, _: [
        np.minimum(each[..., :2], -1.4, out=each[..., :2]) for each in logits
    ],
    "scores a little low": lambda logits, _: [np.subtract(each, 0.6, out=each) for each in logits],
    "P4 dead": lambda logits, _: logits[2].fill(-30),
    "P4 flat": lambda logits, _: np.copyto(logits[2], logits[2].mean(axis=(1, 2))),
    "P2's boxes dead": lambda _, codes: codes[0].fill(0),
    "garbage after the best 32": garbage_after_the_best_32,
    "one false object": lambda logits, _: logits[0][0, -1, -1].fill(5),
    "one value overflows": lambda _, codes: codes[1][0, 5, 5].fill(np.inf),
    "one value is not a number": lambda logits, _: logits[1][0, 5, 5].fill(np.nan),
    "x and y swapped": lambda _, codes: np.copyto(codes[0], codes[0][..., [1, 0, 3, 2]]),
    "a cell off": lambda logits, _: np.copyto(logits[2], np.roll(logits[2], 1, axis=2)),
}


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_engine_disagrees(outputs, fault, precision):
    assert disagreement(changed(outputs, FAULTS[fault]), to_levels(outputs), precision)


def test_best_scores_must_follow_from_the_class_map(outputs):
    levels = to_levels(outputs)
    faulty = [levels[0]._replace(best=levels[0].logits[..., 3]), *levels[1:]]
    assert "best scores" in disagreement(faulty, levels, "int8")


def test_a_missing_level_disagrees(outputs):
    assert "shapes" in disagreement(to_levels(outputs[:6]), to_levels(outputs), "int8")


def test_a_reference_that_is_not_finite_passes_nothing_not_even_itself(outputs):
    broken = changed(outputs, FAULTS["one value overflows"])
    assert "reference" in disagreement(broken, broken, "int8")
