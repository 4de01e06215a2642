"""The bundled flight's frames over DDS give the boxes that the command line gives."""

import json
import subprocess

import cv2
import numpy as np
import pytest
from ros_harness import Camera, boxes_of

pytestmark = [pytest.mark.slow, pytest.mark.humble, pytest.mark.cyclone]


def test_the_launched_node_gives_the_boxes_of_uavdet_detect(ros, flight_images):
    for path, size in zip(flight_images, [(1920, 1080), (1361, 765), (960, 720)], strict=False):
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(path)), size))
    folder = flight_images[0].parent
    ros.launch()
    output = subprocess.check_output(["uavdet", "detect", folder], env=ros.env, text=True)
    lines = [json.loads(line) for line in output.splitlines()]
    assert len(lines) == len(list(folder.iterdir()))
    assert sum(len(line["detections"]) for line in lines) > 5 * len(lines)

    with Camera(ros) as camera:
        for line in lines:
            assert_same(camera.ask(cv2.imread(line["source"])), line)
    with Camera(ros, compressed=True) as camera:
        for line in lines[:3]:
            assert_same(camera.ask((folder / line["source"]).read_bytes()), line)


def assert_same(answer, line):
    boxes, expected = boxes_of(answer), line["detections"]
    assert [box[0] for box in boxes] == [each["class"] for each in expected], line["source"]
    np.testing.assert_allclose(
        [box[1:] for box in boxes], [[each["score"], *each["xyxy"]] for each in expected], atol=1e-3
    )
