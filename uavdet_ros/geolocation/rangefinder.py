"""The ground's height from a rangefinder, which goes on reporting when it has lost the ground."""

from collections import deque
from typing import NamedTuple

import numpy as np

from uavdet_ros.geolocation.ground import height_sigma_m
from uavdet_ros.tracking.state import Floats

_HELD = 5  # their median passes over a car or a tree under the beam
_STEP_M, _STEEPEST = 10.0, 0.3  # what the ground may do between two places
_ALIKE_M = 0.6
_EDGE_M, _CANOPY_M = 2.0, 300.0  # a rise that may be a tree's or a roof's, and how far those reach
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
        self._unbelieved_m = 0.0  # how far from the known ground a reading that may be true puts it
        self._canopy_m = 0.0  # how much of the believed ground's height came in sudden steps
        self._points: deque[Floats] = deque(maxlen=_HELD)
        self._runs: dict[float, _Run] = {}  # by tolerance
        self._suspect: _Run | None = None

    @property
    def sigma_m(self) -> float:
        return max(self._unbelieved_m, self._canopy_m)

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
                self._suspect, self._unbelieved_m = run, 0.0
                self.doubt = f"stays at {distance_m:.1f} m as the aircraft climbs or sinks"
                return
        suspect = self._suspect
        if suspect and abs(distance_m - suspect.distance_m) <= _CLIMB_M:
            return

        known = self._points[-1] if self._points else take_off
        rise_m, away_m = point[2] - known[2], np.hypot(*(point - known)[:2])
        # Far from the known ground, a reading must show that it is alive: by changing as far as
        # the land could, or by following the aircraft's height.
        is_possible = abs(rise_m) <= _STEP_M + (height_sigma_m(away_m, _STEEPEST) if suspect else 0)
        followed = suspect is not None and (
            abs(distance_m - suspect.distance_m) > _CLIMB_M + 3 * abs(point[2] - suspect.point[2])
        )
        if is_possible or followed:
            if not is_possible:
                self._points.clear()
            elif suspect or abs(rise_m) > _EDGE_M + away_m:
                self._canopy_m = max(self._canopy_m + rise_m, 0)
            else:
                self._canopy_m *= np.exp(-away_m / _CANOPY_M)
            self._points.append(point)
            self._suspect, self.doubt, self._unbelieved_m = None, None, 0.0
            return
        if suspect is None or abs(point[2] - suspect.point[2]) > _CLIMB_M:
            self._suspect = _Run(distance_m, point, ())
        self._unbelieved_m = abs(rise_m)
        self.doubt = (
            f"reads {distance_m:.1f} m, which puts the ground {abs(rise_m):.0f} m "
            f"{'above' if rise_m > 0 else 'below'} where it is known to be"
        )
