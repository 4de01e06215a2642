import numpy as np
import pytest

from uavdet_ros.media.streams.capture_clock import DRIFT_OF_CONNECTIONS, CaptureClock

TAKEN_S = 500 + np.arange(1800) / 30


def estimates(times_s, arrivals_s):
    clock, captured_s, behind = CaptureClock(DRIFT_OF_CONNECTIONS), [], []
    for time_s, arrived_s in zip(times_s, arrivals_s, strict=True):
        clock = clock.continued_by(time_s)
        clock.note(time_s, arrived_s)
        captured_s.append(clock.local_s(time_s))
        behind.append(clock.behind)
    return np.array(captured_s), any(behind)


@pytest.mark.parametrize("speed", [0.999, 1, 1.001])
def test_jitter_a_stall_and_a_drifting_camera_clock_do_not_reach_the_stamps(speed):
    arrivals_s = TAKEN_S + np.random.default_rng(0).exponential(0.02, len(TAKEN_S))
    arrivals_s[600] += 1.5
    captured_s, behind = estimates(TAKEN_S * speed + 77, np.maximum.accumulate(arrivals_s))
    assert np.abs(captured_s - TAKEN_S)[30:].max() < 0.025 and not behind


@pytest.mark.parametrize("step_s", [-47_000, -3, 3, 47_000])
def test_a_camera_clock_that_is_set_does_not_move_the_stamps(step_s):
    captured_s, behind = estimates(TAKEN_S + step_s * (TAKEN_S > 520), TAKEN_S)
    assert captured_s == pytest.approx(TAKEN_S, abs=1e-6) and not behind


def test_a_link_slower_than_the_camera_gives_old_stamps_and_is_noticed():
    taken_s = TAKEN_S[:150]
    captured_s, behind = estimates(taken_s, 500 + 2 * (taken_s - 500))
    assert np.abs(captured_s - taken_s).max() < 0.11 and behind
