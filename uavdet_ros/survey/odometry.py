"""The camera's path and turns, from how the ground moves through its images.

Most subtitle files have a satellite track and no heading, and a multirotor flies sideways as
readily as forwards. The images give the path in the camera's own bearings, and the turn that lays
this path on the satellite track is the heading.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.view import View
from uavdet_ros.perception.frame import Frame, scaled_shape
from uavdet_ros.tracking.state import Floats

Grey = NDArray[Any]
Pairs = NDArray[np.float32]  # (N, 4): x and y before, and after, in widths and heights

_SIDE_PX = 480
_FEATURES, _MIN_FEATURES = 80, 12
_MAX_MISS_PX = 1.0
_STEEPEST_HORIZON = math.sin(math.radians(12))  # flatter rays meet the ground too far away
_COAST_S = 1.0
_KNOT_S = 2.0
_REACHES_S = (4, 8, 16, 32, 64, 128, 256)
_DRIFT_DEG = 0.3  # in the first second; it grows as the root of the time
_WORST_DEG = 10.0
_LEAST_NOISE_M = 0.5
_SCALES = (0.7, 1.4)  # outside these, the height, tilt or lens is wrong


def grey_of(frame: Frame) -> Grey:
    scale = min(1, _SIDE_PX / max(frame.width, frame.height))
    rgb = np.empty((*scaled_shape(frame.width, frame.height, scale), 3), np.uint8)
    frame.resize_into(rgb)
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def follow(before: Grey | None, after: Grey) -> Pairs:
    """Return corners that can be followed from one image to the next, and back again."""
    none = np.zeros((0, 4), np.float32)
    if before is None or before.shape != after.shape:
        return none
    start: Any = cv2.goodFeaturesToTrack(before, _FEATURES, 0.01, max(before.shape) / 25)
    if start is None:
        return none
    unknown: Any = None
    end, found, _ = cv2.calcOpticalFlowPyrLK(before, after, start, unknown)
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(after, before, end, unknown)
    returned = np.linalg.norm(back - start, axis=2) < _MAX_MISS_PX
    pairs = np.concatenate([start, end], axis=2)[(found > 0) & (found_back > 0) & returned]
    shares: Pairs = ((pairs + 0.5) / np.tile(before.shape[::-1], 2)).astype(np.float32)
    return shares


def are_consecutive(before: Grey, after: Grey) -> bool:
    pairs = follow(before, after)
    return len(pairs) >= _FEATURES / 2 and np.median(np.abs(pairs[:, 2:] - pairs[:, :2])) < 0.05


class Sample(NamedTuple):
    time_s: float
    pairs: Pairs  # since the sample before
    view: View | None  # from over the origin, facing north
    earth: complex  # east and north, by satellite; NaN if that is not known
    earth_sigma_m: float


class Bearing(NamedTuple):
    heading_deg: float
    sigma_deg: float
    xy: Floats  # in the path's own world


class Odometry:
    """With no satellite track, "north" is where the camera faced as its longest path began."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        rows: list[tuple[complex, ...]] = []
        stretches = [0]
        previous: Sample | None = None
        xy, turn, seen_s = 0j, 0.0, -math.inf
        speed, spin = 0j, 0.0
        for sample in samples:
            step_s = sample.time_s - previous.time_s if previous else 0.0
            step = _step(sample.pairs, previous.view, sample.view) if previous else None
            if step and step_s > 0:
                speed, spin, seen_s = step[0] / step_s, step[1] / step_s, sample.time_s
            elif not 0 <= sample.time_s - seen_s <= _COAST_S:
                xy, turn, speed, spin = 0j, 0.0, 0j, 0.0
                stretches.append(len(rows))
            xy, turn = xy + speed * step_s * np.exp(1j * turn), turn + spin * step_s
            rows.append((sample.time_s, xy, turn, sample.earth, sample.earth_sigma_m))
            previous = sample
        parts = [each for each in np.split(np.array(rows, complex), stretches) if len(each) > 1]
        self.has_north = bool(np.isfinite([row[3] for row in rows]).any())
        if self.has_north:
            self._paths = [_turned_to_north(each) for each in parts]
        else:
            self._paths = [_unturned(each) for each in sorted(parts, key=len)[-1:]]

    def at(self, time_s: float) -> Bearing | None:
        for times_s, *columns in self._paths:
            if times_s[0] <= time_s <= times_s[-1] + _COAST_S / 4:
                x, y, turn, sigma_deg = (np.interp(time_s, times_s, each) for each in columns)
                if sigma_deg <= _WORST_DEG:
                    return Bearing(-math.degrees(turn), float(sigma_deg), np.array([x, y]))
        return None


def _step(pairs: Pairs, before: View | None, after: View | None) -> tuple[complex, float] | None:
    """Return how far the camera moved, to its right and forwards, and how far it turned left."""
    if before is None or after is None or len(pairs) < _MIN_FEATURES:
        return None
    ground = np.hstack([_on_the_ground(before, pairs[:, :2]), _on_the_ground(after, pairs[:, 2:])])
    ground = ground[np.isfinite(ground).all(axis=1)]
    if len(ground) < _MIN_FEATURES:
        return None
    # Traffic and tall things move otherwise than the ground does.
    pixel_m = np.median(np.hypot(np.hypot(*ground[:, :2].T), before.height_m)) / _SIDE_PX
    _, agree = cv2.estimateAffinePartial2D(
        ground[:, 2:].copy(), ground[:, :2].copy(), ransacReprojThreshold=2 * pixel_m
    )
    if agree is None or agree.sum() < max(_MIN_FEATURES, 0.4 * len(ground)):
        return None
    was, now = ground[agree[:, 0] > 0].view(complex).T
    turn = float(np.angle(np.vdot(now - now.mean(), was - was.mean())))
    return complex(was.mean() - now.mean() * np.exp(1j * turn)), turn


def _on_the_ground(view: View, shares: Pairs) -> Floats:
    rays = view.rays(shares * view.lens.size)
    sines = np.where(-rays[:, 2:] > _STEEPEST_HORIZON, -rays[:, 2:], np.nan)
    points: Floats = rays[:, :2] / sines * view.height_m
    return points


def _unturned(rows: NDArray[Any]) -> Floats:
    times_s, xy, turn, _, _ = rows.T
    return np.array([times_s.real, xy.real, xy.imag, turn.real, np.zeros(len(rows))])


def _turned_to_north(rows: NDArray[Any]) -> Floats:
    """The path drifts, so each part is fitted on its own, over the span that says most."""
    path, fixed = _unturned(rows), rows[np.isfinite(rows[:, 3])]
    knots_s, times_s = np.arange(path[0, 0], path[0, -1] + _KNOT_S, _KNOT_S), fixed[:, 0].real
    fits = [
        min(
            _fit(fixed[slice(*times_s.searchsorted([at_s - reach_s, at_s + reach_s]))], at_s)
            for reach_s in _REACHES_S
        )
        for at_s in knots_s
    ]
    sigmas_deg, turns = np.transpose(fits)
    path[3] += np.interp(path[0], knots_s, np.unwrap(turns))
    path[4] = np.interp(path[0], knots_s, sigmas_deg)
    return path


def _fit(rows: NDArray[Any], at_s: float) -> tuple[float, float]:
    """Return a standard deviation in degrees, and the turn from the path to the track."""
    unknown = 1e6, 0.0
    if len(rows) < 3:
        return unknown
    _, own, _, earth, _ = (rows - rows.mean(axis=0)).T
    radius_m, own_m = (np.sqrt(np.mean(np.abs(each) ** 2)) for each in (earth, own))
    if not _SCALES[0] * own_m < radius_m < _SCALES[1] * own_m:
        return unknown
    factor = np.vdot(own, earth) / np.vdot(own, own)
    misfit_m = np.sqrt(np.mean(np.abs(earth - factor * own) ** 2))
    # A receiver's errors last, so more fixes do not average them away.
    noise_m = max(misfit_m, _LEAST_NOISE_M, rows[0, 4].real)
    drift_deg = _DRIFT_DEG * math.sqrt(np.abs(rows[[0, -1], 0].real - at_s).max())
    return math.hypot(math.degrees(noise_m / radius_m), drift_deg), float(np.angle(factor))
