"""Tracks, targets and their RViz markers, from arrays to CDR."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.targets import Targets
from uavdet_ros.perception.drawing import class_colour
from uavdet_ros.tracking.tracker import Tracks
from uavdet_ros.wire.cdr import PREAMBLE, pack_string, pack_uint32
from uavdet_ros.wire.detections import NO_POSE
from uavdet_ros.wire.header import Header, pack_header
from uavdet_ros.wire.records import Records, encoded

_ARROW, _CYLINDER, _TEXT = 0, 3, 9  # visualization_msgs/Marker's types
_ADD, _DELETE_ALL = 0, 3
_CHI_SQUARED_95 = 5.991  # two degrees of freedom
_MARKER_LIFE_S = 2
_LINE_M, _TEXT_M = 0.2, 1.5


def write_tracks(header: Header, tracks: Tracks, class_names: Sequence[str]) -> bytes:
    """Return a vision_msgs/Detection2DArray with ids."""
    packed, boxes = pack_header(header), tracks.boxes
    x1, y1, x2, y2 = boxes.xyxy.T.astype(np.float64)
    records = Records(len(boxes))
    records.constant(packed + pack_uint32(1))
    records.strings(encoded(class_names)[boxes.classes])
    records.numbers("<f8", boxes.scores)
    records.constant(NO_POSE, 1)
    records.numbers("<f8", (x1 + x2) / 2, (y1 + y2) / 2, np.zeros_like(x1), x2 - x1, y2 - y1)
    records.strings(tracks.ids.astype("S"))
    return PREAMBLE + packed + records.pack(len(packed))


def write_targets(header: Header, targets: Targets, class_names: Sequence[str]) -> bytes:
    """Return a uavdet_msgs/TargetArray. What is not known is NaN, and flagged."""
    packed, tracks = pack_header(header), targets.tracks
    placed = np.isfinite(targets.position[:, 0])
    state = np.hstack(
        [
            targets.position,
            targets.covariance.reshape(-1, 9),
            targets.velocity,
            targets.velocity_covariance.reshape(-1, 9),
        ]
    )
    state[~placed] = np.nan
    records = Records(len(placed))
    records.numbers("<u8", tracks.ids)
    records.strings(encoded(class_names)[tracks.boxes.classes])
    records.numbers("<f4", tracks.boxes.scores)
    records.numbers("u1", placed)
    records.numbers("<f8", state)
    records.numbers("u1", np.isfinite(targets.geodetic[:, 0]))
    records.numbers("<f8", targets.geodetic)
    return PREAMBLE + packed + records.pack(len(packed))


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
    records = Records(len(kind))
    records.constant(pack_header(header))
    records.strings(encoded(["", "ellipse", "velocity", "label"])[kind])
    records.numbers(
        "<i4",
        rows(*[ids % 2**31] * 3),
        np.take([_ARROW, _CYLINDER, _ARROW, _TEXT], kind),
        np.where(kind, _ADD, _DELETE_ALL),
    )
    records.numbers(
        "<f8",
        rows(position, position, position + np.array([0, 0, 2 * _TEXT_M])),
        np.column_stack([0 * yaw, 0 * yaw, np.sin(yaw / 2), np.cos(yaw / 2)]),
        rows(
            np.column_stack([*axes, line]),
            np.column_stack([speed, line, line]),
            np.column_stack([one, one, one]) * _TEXT_M,
        ),
    )
    rgb = rows(*[colours.reshape(-1, 3)[classes]] * 3)
    records.numbers("<f4", rgb, np.take([0, 0.4, 1, 1], kind))
    # lifetime, frame_locked, points, colors, texture_resource, texture, uv_coordinates
    nothing, no_text = pack_uint32(0), pack_string("")
    texture = pack_header(Header(0, 0, "")) + no_text + nothing
    lifetime = struct.pack("<iI", _MARKER_LIFE_S, 0)
    records.constant(lifetime + 3 * nothing + no_text + texture + nothing)
    records.strings(rows(np.zeros(2 * len(ids), "S1"), labels))
    # mesh_resource, mesh_file, mesh_use_embedded_materials
    records.constant(2 * no_text + nothing + b"\0")
    return PREAMBLE + records.pack(0)
