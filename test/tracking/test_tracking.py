"""The tracker, on made-up scenes whose identities are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uavdet_ros.perception.detections import Detections
from uavdet_ros.tracking.tracker import Tracker

FRAME = [(5, 5), (1900, 1060)]  # two parked objects, which show how large the image is


def boxes(centres, size=10, scores=0.8, classes=0):
    centres = np.reshape(centres, (-1, 2))
    half, each = np.ones_like(centres) * size / 2, np.ones(len(centres))
    return Detections(np.hstack([centres - half, centres + half]), each * scores, each * classes)


def ids_at(tracks, centres):
    """The id of the track nearest to each place."""
    found = (tracks.boxes.xyxy[:, :2] + tracks.boxes.xyxy[:, 2:]) / 2
    distance = np.linalg.norm(np.reshape(centres, (-1, 1, 2)) - found, axis=2)
    return tracks.ids[distance.argmin(axis=1)].tolist()


def ns(seconds):
    return round(seconds * 1e9)


def scattered(count, seed=0):
    return np.random.default_rng(seed).uniform((100, 100), (1800, 1000), (count, 2))


@pytest.mark.parametrize("rate_hz", [2, 5, 30, 60])
def test_ids_last_at_any_rate_while_the_camera_pans_and_turns(rate_hz):
    random, tracker, history = np.random.default_rng(1), Tracker(), []
    ground, sizes = scattered(60), random.uniform(8, 24, (60, 2))
    speeds = random.normal(0, 12, (60, 2)) * (np.arange(60) < 15)[:, None]
    for time_s in np.arange(0, 4, 1 / rate_hz):
        seen = (ground + speeds * time_s - (950, 550)) @ [1, 1j] * np.exp(0.05j * time_s)
        centres = np.column_stack([seen.real + 950 + 90 * time_s, seen.imag + 550])
        found = boxes(centres + random.normal(0, 0.4, (60, 2)), sizes)
        tracks = tracker.update(found[random.permutation(60)], ns(time_s))
        history.append(ids_at(tracks, centres))
    assert (np.array(history) == history[0]).all(axis=0).mean() >= 0.95


def test_tiny_boxes_keep_their_ids_through_a_jolt_of_many_times_their_size():
    tracker, centres = Tracker(), scattered(40)
    for index in range(5):
        before = tracker.update(boxes(centres, 6), ns(index / 30))
    after = tracker.update(boxes(centres + np.array([70, -45]), 6), ns(5 / 30))
    assert ids_at(after, centres + np.array([70, -45])) == ids_at(before, centres)
    assert len(after.ids) == 40


@pytest.mark.parametrize("rate_hz", [5, 10, 30])
def test_a_car_at_motorway_speed_among_parked_ones_keeps_its_id(rate_hz):
    tracker, parked, history = Tracker(), scattered(10), []
    for time_s in np.arange(0, 2, 1 / rate_hz):
        car = (50 + 240 * time_s, 30)  # twelve times its size each second
        history += ids_at(tracker.update(boxes([car, *parked], 20), ns(time_s)), car)
    assert set(history) == {1}


@pytest.mark.parametrize("rate_hz", [2, 10, 30])
def test_a_lone_tiny_box_keeps_its_id_under_a_fast_pan(rate_hz):
    tracker = Tracker()
    for time_s in np.arange(0, 2, 1 / rate_hz):
        tracks = tracker.update(boxes((50 + 250 * time_s, 30), 6), ns(time_s))
        assert tracks.ids.tolist() == [1]


def test_a_known_motion_carries_a_lone_box_that_no_other_vouches_for():
    for motion, expected in ((None, [2]), (lambda points: points + np.array([400, 0]), [1])):
        tracker = Tracker()
        tracker.update(boxes((100, 100)), 0)
        assert tracker.update(boxes((500, 100)), ns(0.03), 0.25, motion).ids.tolist() == expected


def test_a_track_is_expected_where_the_time_that_passed_puts_it():
    tracker, parked = Tracker(), scattered(10)
    for time_s in np.arange(10) / 10:
        tracks = tracker.update(boxes([(50 * time_s, 20), *parked], 20), ns(time_s))
    (car,) = ids_at(tracks, (45, 20))
    tracks = tracker.update(boxes([(50, 20), (95, 20), *parked], 20), ns(1.9))
    assert ids_at(tracks, (95, 20)) == [car]


def test_objects_that_cross_keep_their_own_ids():
    tracker, history = Tracker(), []
    for index in range(40):
        centres = [(400 + 3 * index, 300), (520 - 3 * index, 306)]
        tracks = tracker.update(boxes(centres + FRAME, 20), ns(index / 30))
        history.append(ids_at(tracks, centres))
    assert history[-1] == history[0]


def test_weak_boxes_continue_a_track_and_never_begin_one():
    tracker = Tracker()
    for index in range(-10, 1):
        tracker.update(boxes((100 + index, 100)), ns(index / 10), 0.22)
    for index in range(1, 30):
        weak = boxes([(100 + index, 100), (500, 500)], scores=0.12)
        tracks = tracker.update(weak, ns(index / 10), 0.22)
        assert (tracks.ids.tolist(), tracks.seen.tolist()) == ([1], [True])


@pytest.mark.parametrize("rate_hz", [5, 30])
def test_a_track_that_lives_on_weak_boxes_is_not_shown_until_a_strong_one_comes(rate_hz):
    tracker, scores = Tracker(), [0.3] + [0.15] * 5 * rate_hz + [0.6]
    shown = [
        tracker.update(boxes((100, 100), scores=score), ns(index / rate_hz)).ids.tolist()
        for index, score in enumerate(scores)
    ]
    assert shown[0] == shown[1] == shown[-1] == [1]
    assert not any(shown[rate_hz // 2 : -1])


def test_a_noisy_pose_does_not_slide_the_ids_along_a_row_of_parked_cars():
    random, tracker, history = np.random.default_rng(0), Tracker(), []
    row = np.array([(300 + 60 * index, 400) for index in range(12)])
    for index in range(40):
        error = np.array([random.normal(0, 22), 0])
        found = boxes([*row], (44, 110))
        tracks = tracker.update(found, ns(index / 3), 0.25, error.__add__, (1280, 720))
        history.append(ids_at(tracks, row))
    assert history[-1] == history[0]


def test_a_weak_echo_of_a_box_does_not_keep_a_second_track_alive():
    tracker, centres = Tracker(), [(100, 100), (106, 100)]
    tracker.update(boxes(centres, 20), 0)
    for index in range(1, 6):
        tracks = tracker.update(boxes(centres, 20, [0.8, 0.15]), ns(index / 10))
    assert tracks.ids.tolist() == [1]


def test_a_doubtful_box_is_shown_only_once_it_has_come_again():
    tracker = Tracker()
    tracker.update(Detections.empty(), 0)
    doubtful = boxes((100, 100), scores=0.3)
    assert [len(tracker.update(doubtful, ns(t)).ids) for t in (0.1, 0.2)] == [0, 1]


def test_a_missed_object_is_predicted_briefly_and_keeps_its_id_for_two_seconds():
    def after(gap_frames):
        tracker, shown = Tracker(), []
        for index, there in enumerate([True] * 10 + [False] * gap_frames + [True]):
            tracks = tracker.update(boxes([(500, 500)] * there + FRAME), ns(index / 10))
            shown.append(len(tracks.ids) - len(FRAME))
        return shown[10:-1], ids_at(tracks, (500, 500))

    shown, ids = after(15)
    assert (shown[:2], shown[3:], ids) == ([1, 1], [0] * 12, [1])
    assert after(25)[1] == [4]


def test_the_class_does_not_flicker_but_yields_to_steady_evidence():
    tracker, said = Tracker(), [0, 1, 0, 1, 1, 0, 0, 1, 0] + [1] * 10
    shown = [
        tracker.update(boxes((50, 50), scores=0.6, classes=each), ns(index / 10)).boxes.classes[0]
        for index, each in enumerate(said)
    ]
    assert shown[:9] == [0] * 9 and shown[-1] == 1 and shown == sorted(shown)


def test_a_vehicle_found_as_two_classes_is_one_track():
    tracks = Tracker().update(boxes([(50, 50), (51, 50)], 30, [0.4, 0.6], [0, 1]), 0)
    assert tracks.boxes.classes.tolist() == [1]


@pytest.mark.parametrize("then_s", [9.9, 100])
def test_time_going_back_or_far_on_ends_the_tracks_and_ids_are_not_used_again(then_s):
    tracker = Tracker()
    tracker.update(boxes(FRAME), ns(10))
    assert tracker.update(boxes(FRAME), ns(then_s)).ids.tolist() == [3, 4]


def test_tracks_go_on_and_expire_though_every_stamp_is_the_same():
    tracker = Tracker()
    assert [tracker.update(boxes((50 + x, 50)), 0).ids.tolist() for x in range(5)] == [[1]] * 5
    for _ in range(30):
        tracker.update(Detections.empty(), 0)
    assert tracker.update(boxes((55, 50)), 0).ids.tolist() == [2]


numbers = st.floats(-50, 50, width=32) | st.floats(width=32)
rows = st.lists(st.tuples(numbers, numbers, numbers, numbers, st.floats(0, 1)), max_size=8)


@settings(max_examples=50)
@given(st.lists(st.tuples(rows, st.integers(-1, 4 * 10**9)), max_size=6))
def test_any_boxes_and_stamps_give_finite_tracks_with_distinct_ids(frames):
    tracker, stamp_ns = Tracker(), 0
    for found, step_ns in frames:
        table, stamp_ns = np.reshape(found, (-1, 5)), stamp_ns + step_ns
        tracks = tracker.update(Detections(table[:, :4], table[:, 4], 0 * table[:, 4]), stamp_ns)
        assert np.isfinite(tracks.boxes.xyxy).all()
        assert len(set(tracks.ids)) == len(tracks.ids)
