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
_LAG_S = 0.15  # of a fix behind its stamp, which on a circle looks just like a turn
_FROZEN_M = 3.0
_MEASURED_RAD = np.radians(5)
_ALIGNED_RAD = np.radians(1)


class FixError(NamedTuple):
    """A receiver's standard deviations, or 0 where it states none. All positions share them."""

    horizontal_m: float = 0.0
    vertical_m: float = 0.0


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
        self._pairs: deque[tuple[complex, complex, float]] = deque(maxlen=_PAIRS_HELD)
        self._last_move: tuple[tuple[float, float], complex] | None = None  # of the fix
        self._jumps = 0  # in a row

    def add(self, fix: Fix, stamp_ns: int) -> None:
        place, world = (fix.latitude, fix.longitude), complex(*fix.position[:2])
        if self._last_move is None or place != self._last_move[0]:
            self._last_move = place, world
        elif abs(world - self._last_move[1]) > _FROZEN_M:
            self.paths_agree = False
            self._pairs.clear()
            return
        if not self._pairs:
            self._origin = place
        earth = complex(*fix.offset_from(*self._origin))
        if self._pairs:
            steps = np.abs(np.subtract((world, earth), self._pairs[-1][:2]))
            if steps.max() < _SPACING_M:
                return
            self._jumps = self._jumps + 1 if np.ptp(steps) > _JUMP_M else 0
            if self._jumps:  # once, an estimator has been reset or a fix has jumped
                self.paths_agree &= self._jumps < 2
                self._pairs.clear()
            if self._pairs and stamp_ns / 1e9 <= self._pairs[-1][2]:
                self._pairs.clear()
        self._pairs.append((world, earth, stamp_ns / 1e9))
        if len(self._pairs) >= _MIN_PAIRS:
            self._fit()

    def _fit(self) -> None:
        pairs = np.array(self._pairs)
        world, earth, times_s = (pairs - pairs.mean(axis=0)).T
        radii_m = np.sqrt([np.mean(np.abs(each) ** 2) for each in (world, earth)])
        self.paths_agree = bool(np.ptp(radii_m) < _JUMP_M + 0.2 * radii_m.max())
        turn_rad = float(np.angle(np.vdot(world, earth)))
        misfit_m = np.sqrt(np.mean(np.abs(earth - world * np.exp(1j * turn_rad)) ** 2))
        # A receiver's errors last for minutes, so more fixes do not average them away.
        sigma_rad = max(misfit_m, _LEAST_NOISE_M) / max(radii_m.min(), 1e-9)
        lagged = world - _LAG_S * np.gradient(world, times_s.real)
        sigma_rad += abs(np.angle(np.vdot(world, lagged)))
        if sigma_rad < _MEASURED_RAD or abs(turn_rad - self.turn_rad) > 4 * sigma_rad:
            self.is_measured = True
            self.turn_rad = turn_rad if abs(turn_rad) > max(2 * sigma_rad, _ALIGNED_RAD) else 0.0
