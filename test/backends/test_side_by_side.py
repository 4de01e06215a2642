import os
from contextlib import ExitStack

import numpy as np
import pytest

from uavdet_ros.backends.choice import Choice, open_plan, resolve
from uavdet_ros.backends.side_by_side import open_side_by_side
from uavdet_ros.perception.detector import Settings
from uavdet_ros.perception.frame import Frame


@pytest.mark.parametrize(
    ("cores", "frames", "threads"),
    [(1, None, [0]), (2, None, [1, 1]), (2, 1, [0]), (6, 2, [3, 3]), (12, None, [3] * 4)],
)
def test_the_cores_are_shared_out_and_the_boxes_stay_the_same(
    small_model, monkeypatch, cores, frames, threads
):
    plan = resolve(Choice(model=str(small_model), input_size=64))
    frame = Frame(np.random.default_rng(0).integers(256, size=(36, 64, 3), dtype=np.uint8))
    alone = open_plan(plan, print).detect(frame, Settings(0)).detections
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    with ExitStack() as stack:
        detectors = open_side_by_side(plan, print, frames, stack)
        assert [each.backend.threads for each in detectors] == threads
        for detector in detectors:
            found = detector.detect(frame, Settings(0)).detections
            assert len(found) and found.xyxy == pytest.approx(alone.xyxy, abs=1e-3)
