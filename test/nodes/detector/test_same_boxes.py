"""Real drone frames over DDS give the boxes that the command line gives."""

import json
import os
import subprocess

import cv2
import numpy as np
import pytest
from ros_harness import Camera, boxes_of

pytestmark = pytest.mark.slow

IS_MAIN_ROS = os.environ.get("UAVDET_ENV") == "jazzy" and "cyclone" not in os.environ.get(
    "RMW_IMPLEMENTATION", ""
)


def test_the_launched_node_gives_the_boxes_of_uavdet_detect(ros, shared_data):
    images = sorted((shared_data / "visdrone/val").rglob("*.jpg"))
    assert len(images) == 146
    folder = ros.folder / "images"
    folder.mkdir()
    for image in images if IS_MAIN_ROS else images[::20]:
        (folder / image.name).symlink_to(image)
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
