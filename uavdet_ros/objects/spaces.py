"""The coordinates in which objects are kept, which outlast any one world frame.

A space with an origin is metres east and north of that place on the Earth. One without is the world
frame of a source that has had no fix.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pymap3d  # type: ignore[import-untyped]

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.tracking.state import Floats, Table, joined

Origin = tuple[float, float]  # latitude and longitude
_REACH_M = 50_000.0  # of a space; further out, its plane is too far from the ground
_EARTH_RADIUS_M = 6_371_000.0


class Tie(NamedTuple):
    """Takes a source's world frame to a space."""

    space: int
    turn_rad: float = 0.0
    shift: tuple[float, float] = (0.0, 0.0)
    lift_m: float = np.nan  # from z to altitude

    def to_space(self, xy: Floats) -> Floats:
        return np.asarray(xy @ rotation(self.turn_rad)[:2, :2].T + self.shift)

    def to_world(self, xy: Floats) -> Floats:
        return np.asarray((xy - self.shift) @ rotation(self.turn_rad)[:2, :2])

    def tallies_in_space(self, tallies: Table) -> Table:
        moved = _turned(tallies, self.turn_rad)
        moved["position"][:, :2] += self.shift
        moved["mark"] += self.shift
        moved["footprint"] = self.to_space(tallies["footprint"])
        moved["altitude"] = moved["position"][:, 2] + np.nan_to_num(self.lift_m)
        moved["has_altitude"] = np.isfinite(self.lift_m) & (moved["weight"] > 0)
        return moved

    def tallies_in_world(self, tallies: Table) -> Table:
        moved = _turned(tallies, -self.turn_rad)
        moved["position"][:, :2] = self.to_world(tallies["position"][:, :2])
        moved["mark"] = self.to_world(tallies["mark"])
        moved["footprint"] = self.to_world(tallies["footprint"])
        known = moved["has_altitude"] & np.isfinite(self.lift_m)
        moved["position"][known, 2] = moved["altitude"][known] - self.lift_m
        return moved


class Spaces:
    def __init__(self, origins: dict[int, Origin] | None = None) -> None:
        self.origins = origins or {}

    def tie(self, fix: Fix, unused_number: int) -> Tie:
        """Return the tie to the first space that reaches the fix, which may be a new one."""
        for space, origin in self.origins.items():
            enu = pymap3d.geodetic2enu(fix.latitude, fix.longitude, 0, *origin, 0)
            if np.linalg.norm(enu) < _REACH_M:
                turn_rad = fix.turn_rad + float(convergence_rad(origin, fix.longitude))
                x, y = enu[:2] - rotation(turn_rad)[:2, :2] @ fix.position[:2]
                return Tie(space, turn_rad, (x, y), fix.altitude - fix.position[2])
        self.origins[unused_number] = float(fix.latitude), float(fix.longitude)
        return self.tie(fix, unused_number)

    def geodetic(self, space: int, xy: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the latitudes and longitudes, and the rotations to east and north there."""
        origin, drop_m = self.origins[space], (xy**2).sum(axis=1) / (2 * _EARTH_RADIUS_M)
        places = pymap3d.enu2geodetic(*xy.T, -drop_m, *origin, 0)
        latitude, longitude = np.reshape(places[:2], (2, -1))
        return latitude, longitude, rotation(-convergence_rad(origin, longitude))[:, :2, :2]


def convergence_rad(origin: Origin, longitude: Floats | float) -> Floats:
    """Return how far east at a longitude is turned from east at the origin, anticlockwise."""
    apart_deg = (longitude - origin[1] + 180) % 360 - 180
    return np.asarray(np.radians(apart_deg) * np.sin(np.radians(origin[0])))


def rotation(turn_rad: Floats | float) -> Floats:
    """Return (..., 3, 3) rotations about z."""
    matrix = np.zeros((*np.shape(turn_rad), 3, 3))
    matrix[..., 0, 0] = matrix[..., 1, 1] = np.cos(turn_rad)
    matrix[..., 1, 0], matrix[..., 0, 1], matrix[..., 2, 2] = np.sin(turn_rad), -np.sin(turn_rad), 1
    return matrix


def _turned(tallies: Table, turn_rad: float) -> Table:
    turned, whole = joined(tallies), rotation(turn_rad)
    for name in ("position", "pull", "mark", "mark_pull", "velocity"):
        size = turned[name].shape[1]
        turned[name] = turned[name] @ whole[:size, :size].T
    for name in ("covariance", "pull_square", "scatter", "mark_covariance", "velocity_covariance"):
        size = turned[name].shape[1]
        both_sides = np.einsum("ik,jl->klij", *[whole[:size, :size]] * 2).reshape(size**2, -1)
        turned[name] = (turned[name].reshape(-1, size**2) @ both_sides).reshape(-1, size, size)
    return turned
