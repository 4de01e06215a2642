import queue

import numpy as np

from uavdet_train.clock import Clock, Phase
from uavdet_train.data.store import ImageStore


def test_a_phase_that_says_nothing_is_repeated_with_its_progress(monkeypatch):
    monkeypatch.setattr("uavdet_train.clock.QUIET_S", 0.01)
    said = queue.Queue()
    clock = Clock(said.put)
    next(clock.begin("teaching").over(range(9)))
    with clock:
        assert said.get(timeout=60) == "teaching"
        assert said.get(timeout=60).startswith("teaching: image 1 of 9, 0:")


def test_images_that_there_was_no_time_to_decode_are_kept_from_their_first_use(sample):
    images = sample.images[:1] * 3
    late, unhurried = (ImageStore(images, 64, 10**6, phase) for phase in (Phase(until=0), Phase()))
    assert late.reserved_bytes == unhurried.reserved_bytes
    assert late.pixels(2) is late.pixels(2)
    assert np.array_equal(late.pixels(2), unhurried.pixels(2))
