"""The map's geometry: objects, paths and footprints on one plane, in metres, with y down."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pymap3d  # type: ignore[import-untyped]
from numpy.typing import ArrayLike

from uavdet_ros.objects.record import FoundObject
from uavdet_ros.tracking.state import Floats

SIGMAS_95 = 2.448  # the ellipse that holds 95% of a normal distribution in two dimensions
_MAX_FOOTPRINTS = 2000
_MAX_PATH_POINTS = 10_000
_LEAST_MOVE = 0.03  # of a footprint's width, for it to be drawn as well as the one before
_NOWHERE = (math.nan,) * 3

Points = list[list[float]]


class Coverage(NamedTuple):
    """One unbroken flight: a video, a bag or a run of stills. Points that are NaN are left out."""

    path: ArrayLike  # (N, 2): the camera's place at each frame
    footprints: Sequence[ArrayLike]  # for each frame, (K, 2): the outline of the ground that it saw
    geodetic: bool = True  # points are latitude and longitude; if not, the world frame's x and y


class Chart:
    """East and north if anything has a latitude. Otherwise, the last flight's world frame."""

    def __init__(self, objects: Sequence[FoundObject], flights: Sequence[Coverage]) -> None:
        places = _geodetic(objects)
        known = np.vstack([_finite(places), *(_finite(f.path) for f in flights if f.geodetic)])
        self._origin = known[0] if len(known) else None
        self.has_north = self._origin is not None
        alike = [flight for flight in flights if flight.geodetic == self.has_north]
        self._flights = alike if self.has_north else alike[-1:]

    def places(self, objects: Sequence[FoundObject]) -> list[list[float] | None]:
        if self.has_north:
            points = _geodetic(objects)
        else:
            points = np.reshape([each.position or _NOWHERE for each in objects], (-1, 3))[:, :2]
        known = np.isfinite(points[:, 0])
        on_plane = iter(_listed(self._plane(points[known])))
        return [next(on_plane) if is_known else None for is_known in known.tolist()]

    def paths(self) -> list[Points]:
        paths = [self._plane(_finite(flight.path)) for flight in self._flights]
        step = sum(map(len, paths)) // _MAX_PATH_POINTS + 1
        return [_listed(np.vstack([path[:-1:step], path[-1:]])) for path in paths if len(path)]

    def footprints(self) -> list[Points]:
        """Return few enough to draw quickly. Leaving some out never shows unseen ground as seen."""
        outlines = [_finite(each) for flight in self._flights for each in flight.footprints]
        outlines = [outline for outline in outlines if len(outline) >= 3]
        if not outlines:
            return []
        ends = np.cumsum([len(outline) for outline in outlines])
        outlines = np.split(self._plane(np.vstack(outlines)), ends[:-1])
        move = _LEAST_MOVE
        while len(outlines := _moved(outlines, move)) > _MAX_FOOTPRINTS:
            move *= 1.5
        return [_listed(outline) for outline in outlines]

    def _plane(self, points: Floats) -> Floats:
        if self._origin is not None and len(points):
            points = np.column_stack(pymap3d.geodetic2enu(*points.T, 0, *self._origin, 0)[:2])
        return points * (1, -1)


def ellipse(found: FoundObject) -> list[float]:
    """Return the 95% ellipse's long and short half-axes, and the long one's angle on the plane."""
    if found.east_north_covariance is None:
        return [0, 0, 0]
    (east, both), (_, north) = found.east_north_covariance
    mean, apart = (east + north) / 2, math.hypot((east - north) / 2, both)
    long_m, short_m = (SIGMAS_95 * math.sqrt(max(mean + each, 0)) for each in (apart, -apart))
    return [round(long_m, 2), round(short_m, 2), round(-math.atan2(2 * both, east - north) / 2, 2)]


def _geodetic(objects: Sequence[FoundObject]) -> Floats:
    places = [(each.latitude, each.longitude) for each in objects]
    return np.array(places, np.float64).reshape(-1, 2)  # None becomes NaN


def _moved(outlines: list[Floats], move: float) -> list[Floats]:
    """Drop each outline that has moved by less than `move` of its width since the last one kept."""
    starts = np.cumsum([0, *map(len, outlines[:-1])])
    points = np.vstack(outlines)
    low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    boxes, least_m = np.hstack([low, high]).tolist(), (move * (high - low).min(axis=1)).tolist()
    kept = [0]
    for index, box in enumerate(boxes):
        last = kept[-1]
        if max(abs(a - b) for a, b in zip(box, boxes[last], strict=True)) > least_m[last] + move:
            kept.append(index)
    return [outlines[index] for index in kept]


def _finite(points: ArrayLike) -> Floats:
    array = np.asarray(points, np.float64).reshape(-1, 2)
    finite: Floats = array[np.isfinite(array).all(axis=1)]
    return finite


def _listed(points: Floats) -> Points:
    listed: Points = points.round(2).tolist()
    return listed
