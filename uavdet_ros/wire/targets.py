"""Tracks, targets and their RViz markers, from arrays to CDR."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.targets import Targets
from uavdet_ros.perception.drawing import class_colour
from uavdet_ros.tracking.tracker import Tracks
from uavdet_ros.wire.cdr import PREAMBLE
from uavdet_ros.wire.definitions import typestore
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header, pack_header
from uavdet_ros.wire.records import encoded, pack_records

_MARKER = "visualization_msgs/msg/Marker"
_CHI_SQUARED_95 = 5.991  # two degrees of freedom
_MARKER_LIFE_S = 2
_LINE_M, _TEXT_M = 0.2, 1.5


def write_tracks(header: Header, tracks: Tracks, class_names: Sequence[str]) -> bytes:
    """Return a vision_msgs/Detection2DArray with ids."""
    return DetectionWriter(class_names).write(header, tracks.boxes, tracks.ids.tolist())


def write_targets(header: Header, targets: Targets, class_names: Sequence[str]) -> bytes:
    """Return a uavdet_msgs/TargetArray. What is not known is NaN, and flagged."""
    packed, tracks = pack_header(header), targets.tracks
    placed = np.isfinite(targets.position[:, 0])
    unknown = np.where(placed, 0, np.nan)
    values = {
        "id": tracks.ids,
        "class_id": encoded(class_names)[tracks.boxes.classes],
        "score": tracks.boxes.scores,
        "has_position": placed,
        "position": targets.position.T + unknown,
        "position_covariance": targets.covariance + unknown[:, None, None],
        "velocity": targets.velocity.T + unknown,
        "velocity_covariance": targets.velocity_covariance + unknown[:, None, None],
        "has_geodetic": np.isfinite(targets.geodetic[:, 0]),
        **dict(zip(("latitude", "longitude", "altitude"), targets.geodetic.T, strict=True)),
    }
    records = pack_records("uavdet_msgs/msg/Target", len(placed), values, len(packed))
    return PREAMBLE + packed + records


def write_markers(header: Header, targets: Targets, class_names: Sequence[str]) -> bytes:
    """Return a visualization_msgs/MarkerArray that replaces the one before.

    Each target with a place has its 95% ellipse, an arrow to where it is in a second, and a label.
    """
    placed = np.isfinite(targets.position[:, 0])
    ids, classes = targets.tracks.ids[placed], targets.tracks.boxes.classes[placed]
    position, (east, north, _) = targets.position[placed], targets.velocity[placed].T
    (xx, xy), (_, yy) = targets.covariance[placed, :2, :2].transpose(1, 2, 0)
    mean, skew = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    axes = 2 * np.sqrt(_CHI_SQUARED_95 * np.maximum([mean + skew, mean - skew], 0))
    one = np.ones(len(ids))
    line, speed = _LINE_M * one, np.maximum(np.hypot(east, north), _LINE_M)
    labels = np.char.add(encoded([f"{name} " for name in class_names])[classes], ids.astype("S"))
    colours = np.array([class_colour(index)[::-1] for index in range(len(class_names))]) / 255

    def rows(*groups: NDArray[Any]) -> NDArray[Any]:
        """One row for the marker that clears, then the ellipses, the arrows and the labels."""
        return np.concatenate([np.zeros((1, *groups[0].shape[1:]), groups[0].dtype), *groups])

    kind = np.arange(4).repeat([1, *[len(ids)] * 3])
    yaw = rows(np.arctan2(2 * xy, xx - yy) / 2, np.arctan2(north, east), 0 * one)
    above = position + np.array([0, 0, 2 * _TEXT_M])
    sizes = ([*axes, line], [speed, line, line], [_TEXT_M * one] * 3)
    marker = typestore().types[_MARKER]
    values = {
        "header": ((header.sec, header.nanosec), header.frame_id.encode()),
        "ns": encoded(["", "ellipse", "velocity", "label"])[kind],
        "id": rows(*[ids % 2**31] * 3),
        "type": np.take([0, marker.CYLINDER, marker.ARROW, marker.TEXT_VIEW_FACING], kind),
        "action": np.where(kind, marker.ADD, marker.DELETEALL),
        "pose": (rows(position, position, above).T, (0, 0, np.sin(yaw / 2), np.cos(yaw / 2))),
        "scale": rows(*map(np.column_stack, sizes)).T,
        "color": (*rows(*[colours.reshape(-1, 3)[classes]] * 3).T, np.take([0, 0.4, 1, 1], kind)),
        "lifetime": (_MARKER_LIFE_S, 0),
        "text": rows(np.zeros(2 * len(ids), "S1"), labels),
    }
    return PREAMBLE + pack_records(_MARKER, len(kind), values, 0)
