import cv2
import numpy as np

from uavdet_ros.datasets.frame_picker import FramePicker
from uavdet_ros.perception.frame import Frame

RANDOM = np.random.default_rng(0)
GROUND = cv2.resize(RANDOM.integers(40, 200, (30, 200), np.uint8), (4000, 600), None, 0, 0, 2)


def view(left=0, top=0):
    return GROUND[top : top + 360, left : left + 640].copy()


def picked(images, rate_hz=10):
    picker = FramePicker()
    return [n for n, each in enumerate(images) if picker.picks(Frame(each, "mono"), 1 / rate_hz)]


def test_a_hover_with_jitter_and_noise_gives_one_frame():
    random = np.random.default_rng(1)
    views = (view(*random.integers(0, 12, 2)) for _ in range(50))
    assert picked(each + random.integers(0, 12, each.shape, np.uint8) for each in views) == [0]


def test_a_flight_gives_a_frame_for_each_fifth_of_the_view():
    assert picked(view(30 * step) for step in range(21)) == [0, 5, 10, 15, 20]


def test_a_small_object_that_moves_under_a_hover_gives_a_frame_every_few_seconds():
    def with_walker(step):
        return cv2.circle(view(), (100 + 4 * step, 100), 4, 255, -1)

    assert picked(map(with_walker, range(14)), rate_hz=2) == [0, 6, 12]


def test_a_view_that_has_been_picked_before_is_not_picked_again():
    assert picked([view(0), view(1000), view(2000), view(0), view(1002)]) == [0, 1, 2]


def test_frames_that_all_differ_as_waves_do_are_picked_about_once_a_second():
    random = np.random.default_rng(2)
    waves = (random.integers(0, 255, (36, 64), np.uint8) for _ in range(300))
    assert 25 <= len(picked(waves, rate_hz=30)) <= 30


def test_a_blank_view_is_picked_once():
    assert picked([np.zeros((1, 1), np.uint8)] * 50) == [0]
