"""`--tiles` on a 4K frame."""

import json

import cv2
import numpy as np
import pytest
from labelled_sets import figures, refusal, uavdet, write_files

from uavdet_ros.datasets.readers import read_labelled

pytestmark = pytest.mark.slow


@pytest.fixture
def large_set(flight_set, tmp_path):
    """One frame of the flight at its own scale, over a crossing of the seams of a 4K JPEG."""
    image = read_labelled(flight_set).images[-1]
    bgr = np.full((2160, 3840, 3), 114, np.uint8)
    bgr[350 : 350 + image.height, 620 : 620 + image.width] = cv2.imread(str(image.path))
    rows = [
        f"{x1 + 620:.0f},{y1 + 350:.0f},{x2 - x1:.0f},{y2 - y1:.0f},1,{kind + 1},0,0\n"
        for (x1, y1, x2, y2), kind in zip(image.xyxy, image.classes, strict=True)
    ]
    jpeg = cv2.imencode(".jpg", bgr)[1].tobytes()
    return write_files(tmp_path / "set", {"images/a.jpg": jpeg, "annotations/a.txt": "".join(rows)})


def test_tiles_find_the_small_objects_of_a_4k_frame(large_set, tmp_path):
    whole, tiled = (figures(tmp_path, large_set, "--tiles", each) for each in ("none", "auto"))
    assert tiled["ap50"] > whole["ap50"] + 10
    line = json.loads(uavdet("detect", large_set / "images", "--tiles", "2x2").stdout)
    assert (line["width"], line["height"]) == (3840, 2160) and len(line["detections"]) > 40


def test_absurd_counts_are_refused(large_set):
    assert "at most 16 of each" in refusal("detect", large_set / "images", "--tiles", "99x99")
