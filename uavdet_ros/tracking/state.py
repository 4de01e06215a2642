"""What is known of each track, and its Kalman filter: constant velocity, and a drifting size.

Noise is in units of the box's own size, so the same figures serve a bus from 20 m and a person
from 120 m. Both cover a few of their lengths each second.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.detections import Detections

Floats = NDArray[np.float64]
Table = NDArray[np.void]
Motion = Callable[[Floats], Floats]  # where still points, (N, 2) pixels, move to; NaN if nowhere

BOX = np.dtype(
    [
        ("centre", "f8", 2),
        ("centre_var", "f8", 2),
        ("log_size", "f8", 2),
        ("log_size_var", "f8", 2),
        ("score", "f8"),
        ("class", "i8"),
    ]
)
TRACK = np.dtype(
    [
        *BOX.descr,
        ("velocity", "f8", 2),  # pixels a second, less the camera's share
        ("velocity_var", "f8", 2),
        ("cross_var", "f8", 2),
        ("class_lead", "f8"),  # the scores for its class, less those against
        ("evidence", "f8"),  # the sum of its scores
        ("credit_s", "f8"),  # earned by scores over the threshold, and spent by those under it
        ("seen_s", "f8"),
        ("unseen_s", "f8"),
        ("id", "i8"),  # 0 until it is confirmed
    ]
)

# Standard deviations, in sizes. The wanderings are over one second.
_CENTRE_NOISE = 0.07
_SIZE_NOISE = 0.08
_PIXEL_NOISE = 0.7  # in pixels, which is most of a tiny box's noise
_SPEED = 1.5  # of a new track
_RARE_SPEED = 8.0  # of one that fits no box at the usual speeds
STEADY = 0.12  # of the place of one that has stood still or kept its speed
_ACCELERATION = 0.7
_WANDER = 0.1
_SIZE_DRIFT = 0.25
# In summed scores: the most lead that a class can gather, and how far behind it must fall to go.
_CLASS_MEMORY = 10.0
_CLASS_HYSTERESIS = 1.0
_MAX_LOG_ZOOM = 2.0
_RIGHT, _DOWN = np.eye(2)


def joined(*tables: Table) -> Table:
    """Concatenate, or copy one, as bytes: NumPy would go field by field, ten times as slowly.

    For the same reason, rows are chosen with `take` and `compress`, and set with `put`.
    """
    rows = np.dtype((np.void, tables[0].dtype.itemsize))
    return np.concatenate([each.view(rows) for each in tables]).view(tables[0].dtype)


def measure(detections: Detections) -> Table:
    """Return the boxes with their uncertainty."""
    xyxy = detections.xyxy.astype(np.float64)
    size = np.maximum(xyxy[:, 2:] - xyxy[:, :2], 1)
    boxes = np.empty(len(xyxy), BOX)
    boxes["centre"] = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    boxes["centre_var"] = (_CENTRE_NOISE * size) ** 2 + _PIXEL_NOISE**2
    boxes["log_size"] = np.log(size)
    boxes["log_size_var"] = _SIZE_NOISE**2 + (2 * _PIXEL_NOISE / size) ** 2
    boxes["score"], boxes["class"] = detections.scores, detections.classes
    return boxes


def area(table: Table) -> Floats:
    log_size = table["log_size"]
    areas: Floats = np.exp(log_size[:, :1] + log_size[:, 1:])
    return areas


def corners(table: Table) -> Floats:
    half = np.exp(table["log_size"]) / 2
    return np.concatenate([table["centre"] - half, table["centre"] + half], axis=1)


def begin(boxes: Table) -> Table:
    tracks = np.zeros(len(boxes), TRACK)
    for name in BOX.names or ():
        tracks[name] = boxes[name]
    tracks["velocity_var"] = _SPEED**2 * area(boxes)
    tracks["class_lead"] = tracks["evidence"] = boxes["score"]
    return tracks


def predict(tracks: Table, step_s: float) -> None:
    scale = area(tracks)
    tracks["centre"] += tracks["velocity"] * step_s
    cross, velocity, noise = tracks["cross_var"], tracks["velocity_var"], _ACCELERATION**2 * scale
    tracks["centre_var"] += step_s * (2 * cross + step_s * (velocity + noise * step_s / 3))
    cross += step_s * (velocity + noise * step_s / 2)
    velocity += noise * step_s
    tracks["centre_var"] += _WANDER**2 * scale * step_s
    tracks["log_size_var"] += _SIZE_DRIFT**2 * step_s
    tracks["unseen_s"] += step_s


def hasten(tracks: Table) -> Table:
    """Return tracks that have been seen once, as they would be predicted if they may be fast."""
    more, since_s = _RARE_SPEED**2 * area(tracks), tracks["unseen_s"][:, None]
    tracks["velocity_var"] += more
    tracks["cross_var"] += more * since_s
    tracks["centre_var"] += more * since_s**2
    return tracks


def carry(tracks: Table, motion: Motion) -> Table:
    """Return the tracks moved as the ground under them is, less any that go out of all sight."""
    centre = tracks["centre"]
    moved = motion(np.concatenate([centre, centre + _RIGHT, centre + _DOWN]))
    moved, right, down = moved.reshape(3, -1, 2)
    right, down = right - moved, down - moved
    velocity = tracks["velocity"]
    tracks["centre"] = moved
    tracks["velocity"] = velocity[:, :1] * right + velocity[:, 1:] * down
    with np.errstate(invalid="ignore", divide="ignore"):
        zoom = np.log(right[:, :1] * down[:, 1:] - right[:, 1:] * down[:, :1]) / 2
    tracks["log_size"] += zoom
    sane = np.abs(zoom[:, 0]) < _MAX_LOG_ZOOM
    return tracks if sane.all() else tracks.compress(sane)


def correct(tracks: Table, boxes: Table, step_s: float) -> Table:
    """Return the tracks, each updated with its box."""
    surprise = boxes["centre"] - tracks["centre"]
    total = tracks["centre_var"] + boxes["centre_var"]
    gain, velocity_gain = tracks["centre_var"] / total, tracks["cross_var"] / total
    tracks["centre"] += gain * surprise
    tracks["velocity"] += velocity_gain * surprise
    tracks["velocity_var"] -= velocity_gain * tracks["cross_var"]
    tracks["cross_var"] *= 1 - gain
    tracks["centre_var"] *= 1 - gain

    gain = tracks["log_size_var"] / (tracks["log_size_var"] + boxes["log_size_var"])
    tracks["log_size"] += gain * (boxes["log_size"] - tracks["log_size"])
    tracks["log_size_var"] *= 1 - gain

    score = boxes["score"]
    lead = tracks["class_lead"] + np.where(tracks["class"] == boxes["class"], score, -score)
    outvoted = lead < -_CLASS_HYSTERESIS
    tracks["class"] = np.where(outvoted, boxes["class"], tracks["class"])
    tracks["class_lead"] = np.minimum(np.where(outvoted, -lead, lead), _CLASS_MEMORY)
    tracks["score"] = score
    tracks["evidence"] += score
    tracks["seen_s"] += step_s
    tracks["unseen_s"] = 0
    return tracks
