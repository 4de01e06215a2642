"""The ground's height from a rangefinder, which goes on reporting when it has lost the ground."""

from collections import deque
from typing import NamedTuple

import numpy as np

from uavdet_ros.geolocation.ground import height_sigma_m
from uavdet_ros.tracking.state import Floats

_HELD = 5  # their median passes over a car or a tree under the beam
_STEP_M, _STEEPEST = 10.0, 0.3  # what the ground may do between two places
_ALIKE_M = 0.3
_CLIMB_M = 1.0
# A reading is stuck if it keeps within a tolerance while the ground that it implies rises more
# steeply than a slope. An aircraft that follows the terrain never holds its height to 3 cm.
_STUCK = ((0.03, 0.0), (_ALIKE_M, 1.0))


class _Run(NamedTuple):
    """Where readings of one value began."""

    distance_m: float
    point: Floats
    points_before: tuple[Floats, ...]


class Rangefinder:
    """`point` is the latest believed place on the ground. `doubt` says why newer ones are not."""

    def __init__(self) -> None:
        self.doubt: str | None = None
        self.doubt_m = 0.0  # how far from the believed ground a reading that may be true puts it
        self._points: deque[Floats] = deque(maxlen=_HELD)
        self._runs: dict[float, _Run] = {}  # by tolerance
        self._suspect: _Run | None = None

    @property
    def point(self) -> Floats | None:
        if not self._points:
            return None
        return np.append(self._points[-1][:2], np.median([each[2] for each in self._points]))

    def add(self, distance_m: float, point: Floats, take_off: Floats) -> None:
        """Take a reading, and the place in the world at which it puts the ground."""
        for tolerance_m, slope in _STUCK:
            run = self._runs.get(tolerance_m)
            if run is None or abs(distance_m - run.distance_m) > tolerance_m:
                run = self._runs[tolerance_m] = _Run(distance_m, point, tuple(self._points))
            *away, rise_m = point - run.point
            if abs(rise_m) > _CLIMB_M + slope * np.hypot(*away):
                self._points = deque(run.points_before, maxlen=_HELD)
                self._suspect, self.doubt_m = run, 0.0
                self.doubt = f"stays at {distance_m:.1f} m as the aircraft climbs or sinks"
                return
        suspect = self._suspect
        if suspect and abs(distance_m - suspect.distance_m) <= _ALIKE_M:
            return

        known = self._points[-1] if self._points else take_off
        rise_m, away_m = point[2] - known[2], np.hypot(*(point - known)[:2])
        # A reading that has followed the aircraft's height is alive, however far off it seems.
        followed = suspect is not None and (
            abs(distance_m - suspect.distance_m) > _CLIMB_M + 3 * abs(point[2] - suspect.point[2])
        )
        if followed or abs(rise_m) <= _STEP_M + height_sigma_m(away_m, _STEEPEST):
            if followed:
                self._points.clear()
            self._points.append(point)
            self._suspect, self.doubt, self.doubt_m = None, None, 0.0
            return
        if suspect is None or abs(point[2] - suspect.point[2]) > _CLIMB_M:
            self._suspect = _Run(distance_m, point, ())
        self.doubt_m = abs(rise_m)
        self.doubt = (
            f"reads {distance_m:.1f} m, which puts the ground {abs(rise_m):.0f} m "
            f"{'above' if rise_m > 0 else 'below'} where it is known to be"
        )
