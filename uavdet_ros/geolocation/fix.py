"""Ties the world frame to the Earth, by satellite fixes of places that are known in both."""

from collections import deque
from typing import NamedTuple

import numpy as np
import pymap3d  # type: ignore[import-untyped]

from uavdet_ros.tracking.state import Floats

_PAIRS_HELD = 100
_MIN_PAIRS = 5
_SPACING_M = 1.0
_JUMP_M = 5.0  # between two fixes, by which the pose may go further than the fix or less far
_LEAST_NOISE_M = 0.2
_MEASURED_RAD = np.radians(5)
_ALIGNED_RAD = np.radians(1)


class Fix(NamedTuple):
    """One point, known both in the world frame and on the Earth."""

    position: Floats
    latitude: float
    longitude: float
    altitude: float  # NaN if the receiver gives none
    turn_rad: float = 0.0  # from east to the world's x axis, anticlockwise

    def east_north(self, xy: Floats) -> Floats:
        """Turn (..., 2) vectors of the world frame."""
        cos, sin = np.cos(self.turn_rad), np.sin(self.turn_rad)
        turned: Floats = xy @ np.array([[cos, sin], [-sin, cos]])
        return turned

    def geodetic(self, positions: Floats) -> Floats:
        """Return each position's latitude, longitude and altitude."""
        found = np.full_like(positions, np.nan)
        known = np.isfinite(positions[:, 0])
        if known.any():
            origin = (self.latitude, self.longitude, np.nan_to_num(self.altitude))
            offsets = positions[known] - self.position
            east, north = self.east_north(offsets[:, :2]).T
            found[known] = np.column_stack(
                pymap3d.enu2geodetic(east, north, offsets[:, 2], *origin)
            )
        if np.isnan(self.altitude):
            found[:, 2] = np.nan
        return found

    def offset_from(self, latitude: float, longitude: float) -> Floats:
        """Return how far east and north of another place this one is."""
        enu = pymap3d.geodetic2enu(self.latitude, self.longitude, 0, latitude, longitude, 0)
        return np.array(enu[:2], np.float64)


class North:
    """Measures how the world frame is turned, by comparing the pose's path with the fixes'."""

    def __init__(self) -> None:
        self.turn_rad = 0.0  # stays 0 unless the data shows otherwise
        self.is_measured = False
        self.paths_agree = True
        self._origin = (0.0, 0.0)
        self._pairs: deque[tuple[complex, complex]] = deque(maxlen=_PAIRS_HELD)

    def add(self, fix: Fix) -> None:
        if not self._pairs:
            self._origin = fix.latitude, fix.longitude
        world, earth = complex(*fix.position[:2]), complex(*fix.offset_from(*self._origin))
        if self._pairs:
            steps = np.abs(np.subtract((world, earth), self._pairs[-1]))
            if steps.max() < _SPACING_M:
                return
            if np.ptp(steps) > _JUMP_M:  # an estimator has been reset, or a fix has jumped
                self._pairs.clear()
                return
        self._pairs.append((world, earth))
        if len(self._pairs) >= _MIN_PAIRS:
            self._fit()

    def _fit(self) -> None:
        pairs = np.array(self._pairs)
        world, earth = (pairs - pairs.mean(axis=0)).T
        radii_m = np.sqrt([np.mean(np.abs(each) ** 2) for each in (world, earth)])
        self.paths_agree = bool(np.ptp(radii_m) < _JUMP_M + 0.2 * radii_m.max())
        turn_rad = float(np.angle(np.vdot(world, earth)))
        misfit_m = np.sqrt(np.mean(np.abs(earth - world * np.exp(1j * turn_rad)) ** 2))
        # A receiver's errors last for minutes, so more fixes do not average them away.
        sigma_rad = max(misfit_m, _LEAST_NOISE_M) / max(radii_m.min(), 1e-9)
        if sigma_rad < _MEASURED_RAD or abs(turn_rad - self.turn_rad) > 4 * sigma_rad:
            self.is_measured = True
            self.turn_rad = turn_rad if abs(turn_rad) > max(2 * sigma_rad, _ALIGNED_RAD) else 0.0
