"""From tallies to the records that users see."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.gaussians import long_axis
from uavdet_ros.objects.confidence import confidence
from uavdet_ros.objects.merger import Merger
from uavdet_ros.objects.record import FoundObject, Sighting
from uavdet_ros.objects.tally import MOVES, UNKNOWN, covariance_of
from uavdet_ros.perception.nms import Indices


def records(
    merger: Merger, rows: Indices, ids: Sequence[int], best: dict[int, Sighting]
) -> list[FoundObject]:
    tallies, spaces = merger.tallies(rows)
    placed = tallies["weight"] > 0
    flat, velocity = covariance_of(tallies)[:, :2, :2], tallies["velocity"].copy()
    latitude, longitude, on_earth = *np.zeros((2, len(rows))), np.zeros(len(rows), bool)
    for space in merger.spaces.origins.keys() & set(spaces.tolist()):
        here = placed & (spaces == space)
        *geodetic, turn = merger.spaces.geodetic(space, tallies["position"][here, :2])
        (latitude[here], longitude[here]), on_earth[here] = geodetic, True
        flat[here] = turn @ flat[here] @ turn.transpose(0, 2, 1)
        velocity[here] = (turn @ velocity[here, :, None])[:, :, 0]
    local, in_world = merger.tie.tallies_in_world(tallies), placed & (spaces == merger.tie.space)
    moves = tallies["motion"] == MOVES
    columns = (
        ids,
        [merger.classes.names[each] for each in tallies["class"].tolist()],
        confidence(tallies).tolist(),
        *(tallies[name].tolist() for name in ("sightings", "first_ns", "last_ns")),
        [best[key] for key in tallies["best"].tolist()],
        _where(in_world, local["position"]),
        _where(in_world, covariance_of(local)),
        _where(on_earth, latitude),
        _where(on_earth, longitude),
        _where(on_earth & tallies["has_altitude"], tallies["altitude"]),
        _where(placed, flat),
        _where(placed, long_axis(flat)),
        _where(tallies["motion"] != UNKNOWN, moves * np.linalg.norm(velocity, axis=1)),
        _where(moves, np.degrees(np.arctan2(*velocity.T)) % 360),
    )
    return [FoundObject(*fields) for fields in zip(*columns, strict=True)]


def _where(known: NDArray[np.bool_], values: NDArray[np.float64]) -> list[Any]:
    """Return a number or nested tuples for each row, or None."""
    rows: Iterator[Any] = iter(values[known].ravel().tolist())
    for size in values.shape[:0:-1]:
        rows = zip(*[rows] * size, strict=True)
    return [next(rows) if is_known else None for is_known in known.tolist()]
