"""Foxglove's image annotations and map, if foxglove_msgs is installed and someone listens.

Its definitions gain fields from release to release, so the installed classes write them.
"""

import html
import json
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.node import Node

from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.objects.record import FoundObject
from uavdet_ros.perception.drawing import class_colour
from uavdet_ros.tracking.tracker import Tracks
from uavdet_ros.wire.header import Header

MOST_BOXES = 100
MOST_OBJECTS = 1000
_LINE_PX, _FONT_PX = 2.0, 14.0


class Foxglove:
    def __init__(self, node: Node, messages: Any) -> None:
        self._messages = messages
        self._annotations = node.create_publisher(
            messages.ImageAnnotations, topics.FOXGLOVE_ANNOTATIONS, qos.RESULTS
        )
        self._map = node.create_publisher(messages.GeoJSON, topics.FOXGLOVE_MAP, qos.LATCHED)

    @classmethod
    def if_installed(cls, node: Node) -> "Foxglove | None":
        try:
            return cls(node, import_module("foxglove_msgs.msg"))
        except ImportError:
            return None

    @property
    def map_is_watched(self) -> bool:
        return bool(self._map.get_subscription_count())

    def annotate(self, header: Header, tracks: Tracks, class_names: Sequence[str]) -> None:
        if self._annotations.get_subscription_count():
            stamp = Time(sec=header.sec, nanosec=header.nanosec)
            self._annotations.publish(annotations(self._messages, stamp, tracks, class_names))

    def draw_map(self, objects: Sequence[FoundObject]) -> int:
        """Return the size of what was published."""
        text = map_text(objects)
        self._map.publish(self._messages.GeoJSON(geojson=text))
        return len(text)


def annotations(messages: Any, stamp: Any, tracks: Tracks, class_names: Sequence[str]) -> Any:
    best = (-tracks.boxes.scores).argsort(kind="stable")[:MOST_BOXES]
    boxes, point = tracks.boxes[best], messages.Point2
    black, outlines, texts = messages.Color(a=0.6), [], []
    colours = {}
    for index in set(boxes.classes.tolist()):
        blue, green, red = (each / 255 for each in class_colour(index))
        colours[index] = messages.Color(r=red, g=green, b=blue, a=1.0)
    rows = zip(boxes.xyxy.tolist(), boxes.classes.tolist(), tracks.ids[best].tolist(), strict=True)
    for (x1, y1, x2, y2), index, track_id in rows:
        corners = [point(x=x, y=y) for x, y in ((x1, y1), (x2, y1), (x2, y2), (x1, y2))]
        outline = messages.PointsAnnotation(
            timestamp=stamp,
            type=messages.PointsAnnotation.LINE_LOOP,
            points=corners,
            outline_color=colours[index],
            thickness=_LINE_PX,
        )
        text = messages.TextAnnotation(
            timestamp=stamp,
            position=corners[0],
            text=f"{class_names[index]} {track_id}",
            font_size=_FONT_PX,
            text_color=colours[index],
            background_color=black,
        )
        outlines.append(outline)
        texts.append(text)
    # With nothing to draw, an empty outline carries the stamp that clears the frame before.
    empty = [messages.PointsAnnotation(timestamp=stamp, type=messages.PointsAnnotation.POINTS)]
    fields = {"points": outlines or empty, "texts": texts}
    if hasattr(messages.ImageAnnotations(), "timestamp"):  # later releases go by this one
        fields["timestamp"] = stamp
    return messages.ImageAnnotations(**fields)


def map_text(objects: Sequence[FoundObject]) -> str:
    """The placed objects that were seen last. A tooltip may show `name` as HTML."""
    placed = [each for each in objects if each.latitude is not None]
    latest = sorted(placed, key=lambda each: each.last_ns)[-MOST_OBJECTS:]
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [each.longitude, each.latitude]},
            "properties": {"name": f"{html.escape(each.class_name)} {each.id} ({each.score:.0%})"},
        }
        for each in latest
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})
