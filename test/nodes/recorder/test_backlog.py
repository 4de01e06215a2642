"""What a slow disk loses, on a clock that the tests move."""

import pytest

from uavdet_ros.nodes.recorder.backlog import Backlog, Entry


class Flight:
    """A frame and its boxes every 0.1 s, stamped with that time."""

    def __init__(self, limit_bytes=10**9, key_every=1):
        self.key_every = key_every
        self.now_s, self.sent, self.written = 0, 0, []
        self.backlog = Backlog(limit_bytes, lambda: self.now_s)

    def wait(self, seconds):
        end_s = self.now_s + seconds
        while self.sent / 10 <= end_s:
            self.now_s = self.sent / 10
            between_keys = self.sent % self.key_every > 0
            self.backlog.put(Entry("/camera", "", self.now_s, bytes(100_000), True, between_keys))
            self.backlog.put(Entry("/boxes", "", self.now_s, bytes(1000)))
            self.sent += 1
        self.now_s = end_s

    def write(self, seconds, bytes_per_s):
        """Return the longest wait of a message written in the second half."""
        end_s, waits_s = self.now_s + seconds, []
        while self.now_s < end_s:
            entry = self.backlog.take(0)
            if entry:
                self.written.append(entry)
                waits_s += [self.now_s - entry.stamp_ns] * (self.now_s > end_s - seconds / 2)
            self.wait(len(entry.cdr) / bytes_per_s if entry else 0.01)
        return max(waits_s)

    @property
    def dropped(self):
        return self.backlog.frames.dropped, self.backlog.others.dropped


def test_a_disk_that_pauses_loses_nothing_and_keeps_the_order():
    flight = Flight()
    for _ in range(3):
        flight.wait(10)
        flight.write(5, 20e6)
    assert flight.dropped == (0, 0)
    assert [each.is_frame for each in flight.written[:800]] == [True, False] * 400


@pytest.mark.parametrize("bytes_per_s", [900e3, 500e3, 200e3])
def test_a_slow_disk_gets_all_the_boxes_and_as_many_fresh_frames_as_it_takes(bytes_per_s):
    flight = Flight()
    assert flight.write(60, bytes_per_s) < 1.1
    frames = sum(each.is_frame for each in flight.written)
    assert frames > 0.9 * 60 * bytes_per_s / 100_000 and flight.dropped[1] == 0
    assert frames + flight.dropped[0] + len(flight.backlog.frames.waiting) == flight.sent


def test_a_disk_too_slow_even_for_the_boxes_does_not_fall_ever_further_behind():
    flight = Flight()
    assert flight.write(600, 5e3) < 25
    assert all(flight.dropped)


def test_a_stalled_disk_costs_bounded_memory_and_frames_before_boxes():
    flight = Flight(limit_bytes=2_000_000)
    flight.wait(60)
    assert flight.dropped[0] > 580 and flight.dropped[1] == 0
    flight.wait(600)
    assert flight.backlog.size < 2_001_000 and flight.dropped[1] > 0
    flight.backlog.drop_all()
    assert flight.dropped == (flight.sent, flight.sent) and flight.backlog.size == 0


@pytest.mark.parametrize("limit_bytes", [10**9, 550_000, 101_000])
@pytest.mark.parametrize("bytes_per_s", [900e3, 500e3, 200e3])
def test_all_the_video_that_a_slow_disk_gets_can_be_decoded(bytes_per_s, limit_bytes):
    flight = Flight(limit_bytes, key_every=10)
    flight.write(60, bytes_per_s)
    flight.backlog.drop_all()
    numbers = [round(each.stamp_ns * 10) for each in flight.written if each.is_frame]
    assert all(number % 10 == 0 or number - 1 in numbers for number in numbers)
    assert len(numbers) + flight.dropped[0] == flight.sent
    assert flight.dropped[0] and (limit_bytes < 10**9 or len(numbers) > 30 * bytes_per_s / 1e5)
