"""Grey ground with red marks, its images from the air, and a tiny network that finds the marks."""

from functools import cache

import cv2
import numpy as np
import pytest
from ground_scenes import camera
from onnx import helper, numpy_helper
from small_model import small_graph

from uavdet_ros.backends.packaging import write_model_file
from uavdet_ros.geolocation.calibration import pinhole
from uavdet_ros.perception.model_info import ModelInfo

SIZE, HFOV_DEG = (320, 180), 71.6  # which is 24 mm
MARKS = np.array([(6, 4), (-8, 12), (18, -6), (30, 9)], float)  # east and north
_SIDE_M, _PIXELS_A_METRE = 256, 4


@pytest.fixture(scope="session")
def red_model(tmp_path_factory):
    """Each cell sums the red around it, and its box is 16 pixels wide at that red's centroid."""
    y, x = (np.mgrid[:20, :20] - 9.5) / 4
    sums = np.stack([np.exp(-(x**2 + y**2) / 4), x, y, 0 * x]) / 49
    neck = np.zeros((4, 4, 3, 3))
    neck[:, :, 1, 1] = np.eye(4)
    weights = {
        "stem_half": np.float16(sums[:, None] * np.reshape([1, -1, 0], (3, 1, 1))),
        "stem_bias": np.float32([0, 4, 4, 1]),  # which lifts the centroid clear of the ReLU
        "neck": np.float32(neck),
        "twice": np.float32([1, 1, 1, 1]),
        "class_weights": np.float32([[14, 0, 0, 0], [0, 0, 0, 0]])[..., None, None],
        "class_bias": np.float32([-8, -8]),
        "boxes_weights": np.float32([[0, 1, 0, -4], [0, 0, 1, -4], [0] * 4, [0] * 4])[
            ..., None, None
        ],
    }
    graph = small_graph()
    for each in graph.graph.initializer:
        if each.name in weights:
            each.CopyFrom(numpy_helper.from_array(weights[each.name], each.name))
    [stem] = (node for node in graph.graph.node if node.output == ["stem"])
    stem.attribute[0].ints[:] = 4, 4
    stem.attribute.append(helper.make_attribute("pads", [8] * 4))
    path = tmp_path_factory.mktemp("model") / "red.onnx"
    info = ModelInfo("red", ("car", "person"), SIZE[0], 0.3, 32, 114, 0.1, "finds red marks")
    write_model_file(path, graph, info, [])
    return path


def view_from(east, north, heading_deg, tilt_deg=90, height_m=40):
    return camera(tilt_deg, (east, north, height_m), 90 - heading_deg, lens=pinhole(HFOV_DEG, SIZE))


@cache
def _ground():
    side = _SIDE_M * _PIXELS_A_METRE
    coarse = np.random.default_rng(0).integers(30, 220, (side // 8, side // 8), np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def photograph(view, marks=MARKS):
    """Return the RGB image of level ground."""

    def pixels(places):
        points = np.column_stack([places, np.zeros(len(places))])
        return view.lens.pixels((points - view.pose.position) @ view.pose.rotation) - 0.5

    near = view.pose.position[:2] + np.array([(-5, -5), (5, -5), (5, 5), (-5, 5)])
    on_the_map = (near * (1, -1) + _SIDE_M / 2) * _PIXELS_A_METRE
    warp = cv2.getPerspectiveTransform(np.float32(on_the_map), np.float32(pixels(near)))
    rgb = cv2.cvtColor(cv2.warpPerspective(_ground(), warp, SIZE), cv2.COLOR_GRAY2RGB)
    for x, y in np.nan_to_num(pixels(marks), nan=-99).round().astype(int).tolist():
        cv2.rectangle(rgb, (x - 3, y - 3), (x + 3, y + 3), (255, 0, 0), -1)
    return rgb


def sideways_flight(tilt_deg=70, frames=80):
    """At 10 Hz: a hover while the camera turns from 0 to 20 degrees, then east at 6 m/s."""
    steps = np.arange(frames)
    east, headings = (steps - 20).clip(0) * 0.6 - 4, steps.clip(max=20)
    return [(e, -10, h, tilt_deg) for e, h in zip(east.tolist(), headings.tolist(), strict=True)]
