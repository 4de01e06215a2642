from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uavdet_ros.media.video.timeline import Timeline

MS = 10**6


def times_ms(given_ms, clock_may_jump=True):
    timeline = Timeline(25, clock_may_jump)
    return [timeline.advance(None if ms is None else ms * MS) / MS for ms in given_ms]


@pytest.mark.parametrize(
    ("given_ms", "expected_ms"),
    [
        ([1400, 1440, 1500, 9000], [0, 40, 100, 7600]),
        ([None, None, 500, None, 600], [0, 40, 80, 120, 180]),
        ([0, 0, 0, 0], [0, 40, 80, 120]),
        ([0, 0, 80, 80, 160], [0, 40, 80, 120, 160]),
        ([95_443_000, 95_443_040, 0, 50], [0, 40, 80, 130]),
        ([0, 40, 7_000_000, 120, 160], [0, 40, 80, 120, 160]),
    ],
    ids=["variable", "missing", "constant", "repeated", "wrapping", "one-wild"],
)
def test_good_gaps_are_kept_and_bad_ones_take_a_period(given_ms, expected_ms):
    assert times_ms(given_ms) == expected_ms


def test_an_extra_frame_does_not_shift_the_rest_for_ever():
    assert times_ms([0, *range(0, 1000, 40)])[-1] == 960


def test_a_long_pause_is_kept_where_the_clock_cannot_jump():
    assert times_ms([0, 7_000_000], clock_may_jump=False) == [0, 7_000_000]


@given(st.lists(st.none() | st.integers(-3000, 3000) | st.integers(), min_size=1), st.booleans())
def test_any_timestamps_give_times_that_only_go_forward(given_ms, clock_may_jump):
    timeline = Timeline(25, clock_may_jump)
    times = [timeline.advance(ms and ms * MS) for ms in given_ms]
    assert times[0] == 0 and all(a < b for a, b in pairwise(times))
