import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled_sets import boxes, copy_subset, figures, labelled

from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.matching import greedy
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.evaluation.protocols import PROTOCOLS
from uavdet_ros.perception.detections import Detections

NAMES = ("car", "person")
CAR = [10, 10, 30, 30]
ELSEWHERE = [110, 10, 130, 30]


@pytest.mark.parametrize("protocol", ["coco", "visdrone"])
def test_scores_equal_the_reference_tools(shared_data, tmp_path, protocol):
    expected = json.loads((shared_data / "scoring/expected.json").read_text())[protocol]
    del expected["by"]
    predictions = shared_data / "scoring/predictions"
    stems = [file.stem for file in predictions.iterdir()]
    subset = copy_subset(shared_data / "visdrone/val", tmp_path / "subset", stems)
    found = figures(tmp_path, subset, "--predictions", predictions, "--protocol", protocol)
    assert found["images"] == 30
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), unique=True))
def test_matching_in_rounds_equals_matching_one_pair_at_a_time(pairs):
    taken = []
    for index, (left, right) in enumerate(pairs):
        if all(left != pairs[other][0] and right != pairs[other][1] for other in taken):
            taken.append(index)
    assert sorted(greedy(*np.array(pairs, np.intp).reshape(-1, 2).T)) == taken


@pytest.mark.parametrize(("protocol", "ap50"), [("coco", 50), ("visdrone", 100)])
def test_only_visdrone_excuses_a_detection_in_an_ignored_region(protocol, ap50):
    truth = labelled([*CAR, 0], ignored=[[100, 0, 150, 50, -1]])
    found = boxes([*ELSEWHERE, 0.9, 0], [*CAR, 0.8, 0])
    assert score([truth], [found], NAMES, protocol).ap50 == pytest.approx(ap50)


@given(st.integers(0, 2**32 - 1))
def test_visdrone_drops_the_boxes_half_inside_a_painted_mask(seed):
    random = np.random.RandomState(seed)
    corners = random.randint(-5, [205, 105], (44, 2))
    sizes = random.randint(1, 90, (44, 2))
    rows = np.hstack([corners, corners + sizes, np.full((44, 1), -1)])
    mask = np.zeros((100, 200), bool)
    for (x, y), (w, h) in zip(corners[:4].clip(1), sizes[:4], strict=True):
        mask[y - 1 : y + h, x - 1 : x + w] = True
    outside = [
        mask[y : y + h, x : x + w].sum() < w * h / 2
        for (x, y), (w, h) in zip(corners[4:].clip(1), sizes[4:], strict=True)
    ]
    found = Detections(rows[4:, :4], np.ones(40), np.zeros(40))
    _, kept = PROTOCOLS["visdrone"].select(labelled(ignored=rows[:4]), found, 0)
    assert kept == found[np.array(outside)]


@pytest.mark.parametrize(
    ("protocol", "before", "objects", "counts"),
    [
        ("coco", [0] * 499 + [1] * 99, 1, True),
        ("coco", [0] * 500, 1, False),
        ("visdrone", [1] * 499, 1, True),
        ("visdrone", [1] * 500, 1, False),
        ("ultralytics", [1] * 299, 1, True),
        ("ultralytics", [1] * 300, 1, False),
        ("ultralytics", [1] * 300, 301, True),
    ],
)
def test_each_protocol_has_its_own_cap(protocol, before, objects, counts):
    found = boxes(*([*ELSEWHERE, 0.9, kind] for kind in before), [*CAR, 0.1, 0])
    assert (score([labelled(*[[*CAR, 0]] * objects)], [found], NAMES, protocol).ap50 > 0) == counts


def test_the_best_threshold_parts_right_detections_from_wrong_ones():
    found = boxes([*CAR, 0.6, 0], [*ELSEWHERE, 0.4, 0])
    assert 0.4 < score([labelled([*CAR, 0])], [found], NAMES).best_threshold <= 0.6


def test_the_best_threshold_is_not_below_the_one_that_the_boxes_were_cut_at():
    found = boxes([*CAR, 0.245, 0])
    assert score([labelled([*CAR, 0])], [found], NAMES).best_threshold == 0.24


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_detections_score_zero_but_no_truth_is_refused(protocol):
    scores = score([labelled([*CAR, 0]), labelled()], [boxes(), boxes()], NAMES, protocol)
    assert scores.ap == 0 and list(scores.per_class) == ["car"]
    with pytest.raises(UavdetError, match="no box to find"):
        score([labelled()], [boxes([*CAR, 0.5, 0])], NAMES, protocol)
