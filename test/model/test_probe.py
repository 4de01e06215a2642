"""The probe check passes rounding errors, and nothing else."""

import numpy as np
import pytest

from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import TOLERANCES, disagreement
from uavdet_ros.perception.backend import Candidates


@pytest.fixture
def reference(small_model):
    return ModelFile.load(small_model).probe.outputs


def test_enlarging_repeats_pixels(small_model):
    probe = ModelFile.load(small_model).probe
    assert np.array_equal(
        probe.picture(736, 1280), probe.picture(368, 640).repeat(2, 0).repeat(2, 1)
    )


def test_rounding_and_swapped_neighbours_agree(reference):
    swapped = np.arange(reference.scores.shape[1]) ^ 1
    xyxy, scores, classes = (array[:, swapped] for array in reference)
    assert disagreement(Candidates(xyxy + 0.2, scores * 0.999, classes), reference, "fp16") is None


FAULTS = {
    "finds nothing": lambda c: c._replace(scores=c.scores * 0),
    "scores too low": lambda c: c._replace(scores=c.scores / 20),
    "is sure of everything": lambda c: c._replace(scores=c.scores * 0 + 1),
    "overflows": lambda c: c._replace(xyxy=c.xyxy * np.nan),
    "moves boxes": lambda c: c._replace(xyxy=c.xyxy + 1000),
    "swaps classes": lambda c: c._replace(classes=1 - c.classes),
    "invents boxes": lambda c: Candidates(
        *(np.concatenate([a[:, :20] + (a is c.xyxy) * 1000, a], axis=1) for a in c)
    ),
    "gives nothing": lambda c: Candidates(*(array[:, :0] for array in c)),
}


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_engine_disagrees(reference, fault, precision):
    assert disagreement(FAULTS[fault](reference), reference, precision)


@pytest.mark.parametrize("fault", ["finds nothing", "gives nothing", "overflows"])
def test_an_empty_reference_passes_nothing_not_even_itself(reference, fault):
    empty = FAULTS[fault](reference)
    assert "reference" in disagreement(empty, empty, "int8")


def test_scores_far_below_any_threshold_are_still_compared(reference):
    faint = reference._replace(scores=reference.scores * 1e-5)
    assert disagreement(faint, faint, "fp16") is None
    assert disagreement(faint._replace(scores=faint.scores * 2), faint, "fp16")
