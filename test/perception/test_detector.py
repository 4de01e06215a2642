from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_maps import PLAIN_HEAD, maps_of

from uavdet_ros.errors import UavdetError
from uavdet_ros.perception import decoding
from uavdet_ros.perception.detector import Detector, Settings
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.model_info import ModelInfo

PAD = 114
INFO = ModelInfo("test", ("car", "person", "bus"), 320, 0.25, 32, PAD, 0.5, "none", head=PLAIN_HEAD)
BLACK = Frame(np.zeros((360, 640, 3), np.uint8))


class KnownAnswers:
    """A backend that answers with given rows (x1, y1, x2, y2, score, class), or the red patch."""

    def __init__(self, rows=None, fixed_shape=None):
        self.rows, self.fixed_shape = rows, fixed_shape
        self.buffer = np.empty((1, 0, 0, 3), np.uint8)

    def input_buffer(self, height, width, batch=1):
        shape = (1, *(self.fixed_shape or (height, width)), 3)
        if self.buffer.shape != shape:
            self.buffer = np.full(shape, 255, np.uint8)
        return self.buffer

    def run(self):
        x, y, w, h = cv2.boundingRect((self.buffer[0, ..., 0] > 127).astype(np.uint8))
        rows = np.float32([self.rows or [[x, y, x + w, y + h, 0.9, 0]]])
        self.last = maps_of(rows, self.buffer.shape[1], 3)
        return self.last


def detect(rows, info=INFO, **settings):
    return Detector(KnownAnswers(rows), info).detect(BLACK, Settings(**settings))


def row_of_boxes(scores):
    return [[10 * i, 0, 10 * i + 5, 5, score, 0] for i, score in enumerate(scores)]


@given(
    st.lists(st.tuples(st.integers(100, 900), st.integers(100, 900)), min_size=1, max_size=3),
    st.sampled_from([None, (320, 320), (192, 320), (256, 128), (480, 640)]),
    st.booleans(),
)
def test_boxes_are_in_source_pixels_as_sizes_change(sizes, fixed_shape, centred):
    backend = KnownAnswers(fixed_shape=fixed_shape)
    detector = Detector(backend, replace(INFO, pad_centred=centred))
    for width, height in sizes:
        x1, y1, x2, y2 = box = [width // 2, height // 4, width - 9, height * 3 // 4]
        bgr = np.zeros((height, width, 3), np.uint8)
        bgr[y1:y2, x1:x2, 2] = 255
        found = detector.detect(Frame(bgr)).detections
        input_pixel = max(width, height) / max(backend.buffer.shape[1:3])
        if fixed_shape:
            input_pixel = max(height / fixed_shape[0], width / fixed_shape[1])
        # An edge is found to half an input pixel, and halving first moves it a quarter more.
        np.testing.assert_allclose(found.xyxy, [box], atol=0.8 * input_pixel)


@pytest.mark.parametrize(
    ("centred", "covered"), [(False, np.s_[:160, :80]), (True, np.s_[:160, 120:200])]
)
def test_no_earlier_frame_remains_in_the_padding(centred, covered):
    backend = KnownAnswers(fixed_shape=(160, 320))
    detector = Detector(backend, replace(INFO, pad_centred=centred))
    detector.detect(Frame(np.full((100, 200), 200, np.uint8), "mono"))
    detector.detect(Frame(np.full((200, 100), 7, np.uint8), "mono"))
    expected = np.full((160, 320, 3), PAD)
    expected[covered] = 7
    assert (backend.buffer[0] == expected).all()


def test_a_centred_model_gets_one_bilinear_resize():
    rgb = np.random.default_rng(0).integers(256, size=(720, 1280, 3), dtype=np.uint8)
    backend = KnownAnswers()
    Detector(backend, replace(INFO, pad_centred=True)).detect(Frame(rgb, "rgb"))
    assert (backend.buffer[0, 6:186] == cv2.resize(rgb, (320, 180))).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (3, 2)])
def test_a_sliver_of_a_frame_is_processed(shape):
    found = Detector(KnownAnswers(), INFO).detect(Frame(np.full(shape, 255, np.uint8), "mono"))
    assert found.detections.xyxy.tolist() == [[0, 0, shape[1], shape[0]]]


def test_boxes_are_clipped_and_those_in_the_padding_dropped():
    found = detect([[-5, 170, 400, 190, 0.9, 0], [10, 181, 20, 190, 0.8, 0]]).detections
    assert found.xyxy.tolist() == [[0, 340, 640, 360]]


@pytest.mark.parametrize("column", range(5))
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_candidate_is_dropped_and_suppresses_nothing(column, value):
    broken = [10, 10, 20, 20, 0.9, 0]
    broken[column] = value
    found = detect([broken, [10, 10, 20, 20, 0.5, 0]]).detections
    assert (found.xyxy.tolist(), found.scores.tolist()) == ([[20, 20, 40, 40]], [0.5])


def test_an_inverted_box_is_dropped():
    assert len(detect([[20, 10, 10, 20, 0.9, 0]]).detections) == 0


def test_the_threshold_is_the_models_unless_one_is_set():
    rows = row_of_boxes([0.7, 0.25, 0.1])
    counts = [len(detect(rows, score_threshold=t).detections) for t in (None, 0, 0.69, 1)]
    assert counts == [2, 3, 1, 0]


def test_suppression_runs_only_for_models_that_need_it():
    rows = [[0, 0, 10, 10, 0.9, 0], [1, 0, 11, 10, 0.8, 0]]
    assert len(detect(rows).detections) == 1
    assert len(detect(rows, replace(INFO, nms_iou=None)).detections) == 2


def test_unwanted_classes_do_not_use_up_the_cap():
    rows = [*row_of_boxes([0.9, 0.8]), [0, 0, 5, 5, 0.5, 1], [0, 0, 5, 5, 0.1, 1]]
    result = detect(rows, classes=("person",), max_boxes=1)
    assert (result.detections.classes.tolist(), result.saturated) == ([1], False)


@pytest.mark.parametrize(
    ("scores", "max_boxes", "count", "saturated"),
    [
        ([0.9, 0.8, 0.7, 0.1], 2, 2, True),
        ([0.9, 0.8, 0.7, 0.1], 3, 3, False),
        ([0.9, 0.8, 0.7, 0.6], 9, 4, False),
        ([0.1, 0.1, 0.1, 0.1], 9, 0, False),
    ],
)
def test_saturated_says_whether_objects_may_be_missing(scores, max_boxes, count, saturated):
    result = detect(row_of_boxes(scores), max_boxes=max_boxes)
    assert result.detections.scores.tolist() == pytest.approx(scores[:count])
    assert result.saturated is saturated


def test_more_candidates_than_the_decoder_keeps_saturate():
    count = decoding.MAX_CANDIDATES
    rows = [[0, 0, 5, 5, 0.9, 0]] * count + [[10, 0, 15, 5, 0.5, 0]]
    result = detect(rows, replace(INFO, nms_iou=None), max_boxes=2 * count)
    assert (len(result.detections), result.saturated) == (count, True)


def test_900_objects_survive_the_defaults():
    grid = [[i % 30 * 6, i // 30 * 6, i % 30 * 6 + 5, i // 30 * 6 + 5, 0.5, 1] for i in range(900)]
    result = detect([*grid, [0, 0, 1, 1, 0, 0]])
    assert (len(result.detections), result.saturated) == (900, False)


def test_results_outlive_the_backends_output_buffers():
    backend = KnownAnswers(row_of_boxes([0.9]))
    found = Detector(backend, INFO).detect(BLACK).detections
    [level] = backend.last
    level.logits.fill(0), level.best.fill(0)
    assert found.scores.tolist() == pytest.approx([0.9])


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"score_threshold": 25}, "25"),
        ({"score_threshold": float("nan")}, "nan"),
        ({"score_threshold": "0.5"}, "'0.5'"),
        ({"max_boxes": 0}, "max_boxes is 0"),
        ({"max_boxes": 2.5}, "2.5"),
        ({"classes": "car"}, "list"),
        ({"classes": ["car", "cat"]}, "'cat'.*car, person, bus"),
    ],
)
def test_bad_settings_are_refused_by_value(settings, named):
    with pytest.raises(UavdetError, match=named):
        detect(None, **settings)


@pytest.mark.parametrize("input_size", [-1, 0, 31, 8193])
def test_an_input_size_out_of_range_is_refused(input_size):
    with pytest.raises(UavdetError, match=f"input_size is {input_size}"):
        Detector(KnownAnswers(), INFO, input_size)
