"""No package has foxglove_msgs for these tests. Foxglove's Protobuf classes have its fields."""

import json
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from radio_bench import found

from uavdet_ros.nodes.targets.foxglove import MOST_BOXES, MOST_OBJECTS, annotations, map_text
from uavdet_ros.perception.detections import Detections
from uavdet_ros.tracking.tracker import Tracks

STAMP = {"seconds": 5, "nanos": 6}


@pytest.fixture
def messages():
    names = ("ImageAnnotations", "PointsAnnotation", "TextAnnotation", "Point2", "Color")
    modules = {name: import_module(f"foxglove_schemas_protobuf.{name}_pb2") for name in names}
    return SimpleNamespace(**{name: getattr(module, name) for name, module in modules.items()})


def tracks(count):
    order = np.arange(count)
    boxes = Detections(np.tile([1, 2, 30, 40], (count, 1)), order / 1000, order % 2)
    return Tracks(boxes, order + 1, np.ones(count, bool))


def test_the_best_tracks_get_an_outline_and_a_label_with_the_images_stamp(messages):
    drawn = annotations(messages, STAMP, tracks(150), ["car", "van"])
    outline, text = drawn.points[0], drawn.texts[0]
    assert len(drawn.points) == len(drawn.texts) == MOST_BOXES
    assert [(each.x, each.y) for each in outline.points] == [(1, 2), (30, 2), (30, 40), (1, 40)]
    assert (outline.type, outline.outline_color.a, text.text) == (outline.LINE_LOOP, 1, "van 150")
    assert {each.timestamp.nanos for each in (drawn, outline, text)} == {6}


def test_a_frame_with_no_tracks_still_has_its_stamp(messages):
    (outline,) = annotations(messages, STAMP, tracks(0), []).points
    assert (outline.timestamp.seconds, list(outline.points)) == (5, [])


def test_the_map_has_the_latest_placed_objects_and_their_names_as_text():
    objects = [replace(found(number, "<b>"), last_ns=-number) for number in range(1, 1200)]
    features = json.loads(map_text([*objects, found(0, latitude=None)]))["features"]
    assert len(features) == MOST_OBJECTS
    assert features[-1]["geometry"] == {"type": "Point", "coordinates": [8, 47.0001]}
    assert features[-1]["properties"]["name"] == "&lt;b&gt; 1 (80%)"
