import random

import pytest

from uavdet_ros.nodes.common.health_report import Level
from uavdet_ros.nodes.detector.health import FrameTiming, Health

TIMING = FrameTiming(50, 5, 1, 0, 2, 40, 1, 1, 4)
EPOCH_S = 1_700_000_000


class Flight:
    def __init__(self):
        self.now_s = 0.0
        self.health = Health(lambda: self.now_s)

    def frames(self, gaps_s, saturated=False):
        for gap_s in gaps_s:
            self.now_s += gap_s
            stamp_ns = round((EPOCH_S + self.now_s) * 1e9)
            self.health.received(stamp_ns, stamp_ns + 5_000_000)
            self.health.processed(TIMING, saturated)

    def report(self, after_s=0.0):
        self.now_s += after_s
        return self.health.report(lambda: "silence")

    def levels(self, **when):
        return [problem.level for problem in self.report(**when).problems]


@pytest.fixture
def flight():
    return Flight()


def test_steady_frames_give_their_rate_and_no_problem(flight):
    flight.frames([0.1] * 50)
    report = flight.report()
    assert report.problems == []
    assert (report.values["answered_hz"], report.values["network_ms"]) == ("10.0", "40.00")


def test_silence_is_an_error_within_four_seconds_and_old_figures_go(flight):
    flight.frames([0.1] * 50)
    flight.report()
    report = flight.report(after_s=3.9)
    assert report.problems == [(Level.ERROR, "silence")]
    assert "network_ms" not in report.values
    assert float(report.values["answered_hz"]) < 3


def test_a_slow_mapping_camera_is_not_silent_between_images(flight):
    flight.frames([5.0] * 5)
    assert flight.levels(after_s=4.9) == []
    assert flight.levels(after_s=6) == [Level.ERROR]


def test_a_stuck_worker_is_never_ok(flight):
    flight.health.processing()
    assert flight.levels(after_s=60) == [Level.WARN]  # a first engine build
    flight.frames([0.1] * 5)
    flight.health.processing()
    assert flight.levels(after_s=4) == [Level.ERROR]


def test_a_failure_stays_an_error_until_a_frame_is_processed(flight):
    flight.frames([0.1])
    flight.report()
    flight.health.dropped("failed", "the GPU fell off")
    assert flight.levels() == flight.levels(after_s=1) == [Level.ERROR]
    flight.frames([0.1])
    assert flight.levels() == []


def test_stamps_that_jump_back_are_flagged(flight):
    flight.frames([0.1] * 3)
    flight.frames([-1.0, 0.1])
    assert "jumped back" in flight.report().problems[0].text


def test_holes_in_a_steady_cameras_stamps_are_reported_as_loss_with_its_fix(flight):
    chance = random.Random(0)
    flight.frames([chance.choice([1, 2, 3]) / 30 + chance.gauss(0, 0.001) for _ in range(60)])
    report = flight.report()
    assert 40 < int(report.values["lost_percent"]) < 60
    assert "fastdds_camera.xml" in report.problems[0].text
    flight.health.tick(camera_skips=True)
    assert flight.report().problems == []


@pytest.mark.parametrize("seed", range(20))
def test_an_unsteady_camera_or_a_pause_is_not_taken_for_loss(flight, seed):
    chance = random.Random(seed)
    flight.frames([chance.uniform(0.05, 0.3) for _ in range(60)])
    assert flight.levels() == []
    flight.frames([0.1] * 50 + [2.0] + [0.1] * 20)
    assert flight.levels() == []


def test_a_pause_of_this_process_is_not_blamed_on_the_camera(flight):
    for _ in range(5):
        for _ in range(10):
            flight.frames([0.1])
            flight.health.tick()
        (problem,) = flight.report(after_s=6).problems
        assert "this node was held up for 6.0 s" in problem.text
    for _ in range(14):
        flight.now_s += 0.25
        flight.health.tick()
    assert flight.report().problems == [(Level.ERROR, "silence")]


def test_frames_missed_while_publishing_is_held_up_are_blamed_on_the_link(flight):
    for _ in range(20):
        flight.frames([0.1, 0.1, 0.1])
        flight.health.published(took_s=0.4)
        flight.frames([0.4])
    (problem,) = flight.report().problems
    assert "weak link" in problem.text


def test_frames_missed_by_a_slow_decoder_are_blamed_on_it(flight):
    for gap_s in [0.1, 0.1, 0.2] * 20:
        flight.frames([gap_s])
        flight.health.heard(reading_s=gap_s)
    (problem,) = flight.report().problems
    assert "cannot decode the video in time" in problem.text


def test_video_that_waits_for_a_key_frame_is_not_a_silent_camera(flight):
    for _ in range(50):
        flight.now_s += 0.1
        flight.health.unreadable("no key frame")
    assert flight.report().problems == [(Level.ERROR, "no key frame")]
