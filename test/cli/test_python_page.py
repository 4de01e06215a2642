import re
from itertools import islice
from pathlib import Path

import cv2
import pytest

from uavdet_ros import api
from uavdet_ros.media.video_writer import VideoWriter
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.options import DEMO_FOLDER

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text()
EXAMPLE_OF_0_1_0 = """
from uavdet_ros.api import open_detector, open_source

detector = open_detector()
for name, frame, stamp_ns in open_source("flight.mp4"):
    found = detector.detect(frame).detections
    print(name, found.xyxy, found.scores, [detector.info.class_names[k] for k in found.classes])
"""


@pytest.fixture
def output_of(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with VideoWriter("flight.mp4", 10) as video:
        for each in islice(api.open_source(share_dir() / DEMO_FOLDER), 2):
            video.write(each.frame.to_bgr())
    cv2.imwrite("photo.jpg", each.frame.to_bgr())

    def run(example):
        exec(example, {})
        return capsys.readouterr().out

    return run


@pytest.mark.slow
def test_the_example_finds_cars(output_of):
    output = output_of(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    assert output.count("car 0.") > 5
    assert int(output.rpartition("flight.mp4#1")[2]) > 5
    assert cv2.imread("last.jpg").shape == (720, 1280, 3)


@pytest.mark.slow
def test_the_example_of_the_first_release_still_runs(output_of):
    output = output_of(EXAMPLE_OF_0_1_0)
    assert "flight.mp4#1" in output
    assert output.count("'car'") > 10


def test_every_name_is_described():
    assert [name for name in api.__all__ if name not in PAGE] == []
