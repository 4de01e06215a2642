"""Visits: what each track in view has shown so far, in its source's world frame."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation import velocity
from uavdet_ros.geolocation.gaussians import (
    long_axis,
    outer,
    round_covariance,
    squared_distance,
    trace,
)
from uavdet_ros.geolocation.targets import Placed
from uavdet_ros.objects.kinds import Ints
from uavdet_ros.objects.registration import Error, fit_robustly
from uavdet_ros.objects.tally import MOVES, STANDS, TALLY, UNKNOWN, blend
from uavdet_ros.perception.nms import Indices
from uavdet_ros.tracking.state import Floats, Table, joined

NO_ROW = -1
POSE_ERRORS, SHARED_ERRORS = 7, 10  # the rest are the ground's
VISIT = np.dtype(
    [
        ("tally", TALLY),
        ("track", "i8"),
        # Rows of the ledger: the object that it is taken for, and the one that it is if it matches
        # none. That is one which it began, or which its track was before a gap.
        ("host", "i8"),
        ("base", "i8"),
        ("is_followed", "?"),  # the host was found by its motion, and not by its place
        ("start", "f8", 2),
        ("latest", "f8", 2),
        ("shared", "f8", (2, SHARED_ERRORS)),
        ("slopes", "f8", 3),
        ("correction", "f8", 2),  # from its mark to the known objects' marks
        ("mark_weight", "f8"),
        ("stood_s", "f8"),
        # Two filters of place and velocity: as the poses have it, and among its neighbours.
        ("mean", "f8", (2, 4)),
        ("covariance", "f8", (2, 4, 4)),
    ]
)

_LEAST_SIGMA_M = 0.15
_SLOPE_M = 60.0  # across which the ground's error changes by as much as its own size
# For merging, the most that the ground is expected to slope, and to stray as a share of the
# camera's height. With more freedom than that, almost any two patterns could be made to agree.
_STEEPEST, _MOST_RISE = 0.1, 0.2
_MIN_ANCHORS = 4
_DATUM_S = 6.0  # over which the marks follow the poses
_ERROR_LASTS_S = 0.3
_JUMP = 20.0  # squared deviations
# Speeds in m/s. How far a speed wanders in a second grows with what it has above a walk.
_WALK, _WANDER, _WANDER_GROWTH = 1.5, 0.12, 0.25
_LEAST_SPEED_SIGMA = 0.12
_SETS_OFF, _GOES_ON = (0.6, 12.0), (0.4, 4.0)  # a speed, and its squared deviations
_AT_REST = 1.5  # the speed and its deviation together


class Sightings(NamedTuple):
    """A frame's seen boxes, as parallel arrays."""

    track: Ints
    classes: Ints
    score: Floats
    xyxy: NDArray[np.float32]
    is_placed: NDArray[np.bool_]
    position: Floats
    covariance: Floats
    pull: Floats  # how far one deviation of the ground's height moves it
    shared: Floats
    own: Floats
    size_m: Floats
    range_m: Floats
    mark_pull: Floats
    slopes: Floats

    @classmethod
    def of(cls, targets: Placed, class_numbers: Ints) -> "Sightings":
        (boxes, ids, seen), places, view = targets.tracks, targets.places, targets.view
        is_placed = np.isfinite(places.covariance.sum(axis=(1, 2)) + places.position.sum(axis=1))
        finite = places if is_placed.all() else map(np.nan_to_num, places)
        position, covariance, passing, shared, own, size_m = finite
        rise_m = np.sqrt((covariance - passing)[:, 2, 2].clip(0))
        pull = np.column_stack([shared[:, :, -1], rise_m])
        offset = position - (view.pose.position if view else 0)
        mark_pull = _limited(pull, -offset[:, 2])
        slopes = _slopes(position[:, :2], is_placed, mark_pull[:, 2] * -offset[:, 2])
        shared = np.dstack([shared[:, :, :POSE_ERRORS], mark_pull[:, :2, None] * slopes[:, None]])
        columns = (
            *(ids, class_numbers[boxes.classes], boxes.scores.astype(np.float64), boxes.xyxy),
            *(is_placed, position, covariance, pull, shared),
            *(own + round_covariance(_LEAST_SIGMA_M), size_m),
            *(np.linalg.norm(offset, axis=1), mark_pull, slopes),
        )
        return cls(*columns).where(seen)

    def where(self, chosen: NDArray[np.bool_]) -> "Sightings":
        if chosen.all():
            return self
        return Sightings._make(column.compress(chosen, axis=0) for column in self)


def _limited(pull: Floats, height_m: Floats) -> Floats:
    """Return the pulls within `_MOST_RISE`, with their rises as shares of the camera's height."""
    shares = np.column_stack([pull[:, :2], pull[:, 2] / np.maximum(height_m, 1)])
    return np.asarray(shares / np.maximum(shares[:, 2:] / _MOST_RISE, 1))


def _slopes(xy: Floats, is_placed: NDArray[np.bool_], rise_m: Floats) -> Floats:
    """Return each place's share of the errors in the ground's height, and in its two slopes."""
    aside = xy - (np.median(xy[is_placed], 0) if is_placed.any() else 0)
    across_m = np.maximum(_SLOPE_M, rise_m / _STEEPEST)[:, None]
    return np.column_stack([np.ones(len(xy)), aside.clip(-_SLOPE_M, _SLOPE_M) / across_m])


class Moment(NamedTuple):
    stamp_ns: int
    frame: int
    step_s: float
    look: float
    camera_speed_mps: float
    threshold: float
    is_still: bool


class Visits:
    def __init__(self) -> None:
        self.table: Table = np.zeros(0, VISIT)
        self._steady_s = 0.0  # for how long the marks have had one datum

    def rows_of(self, tracks: Ints) -> Indices:
        """Return each track's visit, or NO_ROW."""
        if not len(known := self.table["track"]):
            return np.full(len(tracks), NO_ROW)
        order = known.argsort()
        rows = order.take(known.searchsorted(tracks, sorter=order), mode="clip")
        return np.where(known[rows] == tracks, rows, NO_ROW)

    def remove(self, chosen: NDArray[np.bool_]) -> Table:
        removed = self.table.compress(chosen)
        self.table = self.table.compress(~chosen)
        return removed

    def steady(self, seen: Sightings, now: Moment) -> tuple[Floats, Floats]:
        """Return the places with this frame's own pose error taken out, and what is left of it."""
        table, rows = self.table, self.rows_of(seen.track)
        anchors = np.flatnonzero(seen.is_placed & (rows != NO_ROW))
        before = table["tally"].take(rows[anchors])
        usable = (before["weight"] > 0) & (before["motion"] != MOVES)
        anchors, before = anchors[usable], before.compress(usable)
        if len(anchors) < _MIN_ANCHORS:
            self._steady_s = now.step_s
            return seen.position[:, :2], Error.unknown(SHARED_ERRORS).at(seen.shared)[1]
        miss = seen.position[anchors, :2] - before["mark"]
        own = seen.own[anchors] + before["mark_covariance"]
        error = fit_robustly(seen.shared[anchors], miss, own)
        # The marks are wrong too. They give way a little, or their errors would add up.
        self._steady_s = min(self._steady_s + now.step_s, _DATUM_S + now.step_s)
        give = now.step_s / self._steady_s
        table["shared"][rows[anchors]] = seen.shared[anchors]
        moved = give * table["shared"] @ error.mean
        for places in (table["tally"]["mark"], table["latest"], table["mean"][:, 1, :2]):
            places += moved
        moved, doubt = error.at(seen.shared)
        return seen.position[:, :2] - (1 - give) * moved, doubt

    def jumped(self, seen: Sightings, steadied: Floats, doubt: Floats) -> NDArray[np.bool_]:
        """Return the visits whose tracks have slipped from a standing thing to its neighbour."""
        rows, jumped = self.rows_of(seen.track), np.zeros(len(self.table), bool)
        known = seen.is_placed & (rows != NO_ROW)
        before = self.table.take(rows[known])
        noise = (seen.own + 2 * doubt)[known] + before["tally"]["mark_covariance"]
        steps = (steadied[known] - place for place in (before["latest"], before["tally"]["mark"]))
        far = np.minimum(*(squared_distance(step, noise) for step in steps)) > _JUMP
        jumped[rows[known]] = far & (before["tally"]["motion"] == STANDS)
        return jumped

    def take_in(self, seen: Sightings, steadied: Floats, doubt: Floats, now: Moment) -> Indices:
        """Add the sightings, and return their visits."""
        speed = np.linalg.norm(self.table["mean"][..., 2:], axis=2)
        wander = _WANDER + _WANDER_GROWTH * (speed - _WALK).clip(0)
        state = self.table["mean"], self.table["covariance"]
        self.table["mean"], self.table["covariance"] = velocity.predict(*state, now.step_s, wander)

        rows = self.rows_of(seen.track)
        is_new = rows == NO_ROW
        if is_new.any():
            new = np.zeros(is_new.sum(), VISIT)
            new["track"] = seen.track[is_new]
            new["host"] = new["base"] = NO_ROW
            new["tally"]["first_ns"], new["tally"]["first_frame"] = now.stamp_ns, now.frame
            rows[is_new] = len(self.table) + np.arange(len(new))
            self.table = joined(self.table, new)
        _count(self.table["tally"], rows, seen, now)
        placed = seen.is_placed
        if placed.any():
            visits = self.table.take(rows[placed])
            shown = seen.where(placed), steadied[placed], doubt[placed]
            _follow(visits, *shown, now)
            _place(visits, *shown, now)
            self.table.put(rows[placed], visits)
        return rows


def _count(tallies: Table, rows: Indices, seen: Sightings, now: Moment) -> None:
    tallies["sightings"][rows] += 1
    tallies["looks"][rows] += now.look
    tallies["scores"][rows] += now.look * seen.score
    tallies["peak_score"][rows] = np.maximum(tallies["peak_score"][rows], seen.score)
    tallies["class"][rows] = seen.classes  # the tracker has held the vote
    tallies["class_lead"][rows] = tallies["scores"][rows]
    tallies["last_ns"][rows], tallies["last_frame"][rows] = now.stamp_ns, now.frame
    tallies["threshold"][rows], tallies["in_still"][rows] = now.threshold, now.is_still


def _follow(visits: Table, seen: Sightings, steadied: Floats, doubt: Floats, now: Moment) -> None:
    """Tell what moves. Neighbours show that soonest, unless most of them are moving too."""
    tally = visits["tally"]
    places = np.stack([seen.position[:, :2], steadied], axis=1)
    noise = np.stack([seen.covariance[:, :2, :2], seen.own + doubt], axis=1)
    # An error that depends on the angle of view passes for motion as the camera goes by.
    drift = np.sqrt(trace(noise) / 2) * (now.camera_speed_mps / seen.range_m)[:, None]
    noise *= max(1, _ERROR_LASTS_S / now.step_s)
    first = tally["weight"] == 0
    visits["mean"], visits["covariance"] = velocity.correct(
        visits["mean"], visits["covariance"], places, noise
    )
    if first.any():
        begun = velocity.begin(places[first], noise[first])
        visits["mean"][first], visits["covariance"][first] = begun
        visits["start"][first] = steadied[first]

    velocities = visits["mean"][..., 2:]
    spread = visits["covariance"][..., 2:, 2:] + round_covariance(
        np.hypot(drift, _LEAST_SPEED_SIGMA)
    )
    speed, deviations = np.linalg.norm(velocities, axis=2), squared_distance(velocities, spread)
    least = np.where((tally["motion"] == MOVES)[:, None], _GOES_ON, _SETS_OFF)
    moves = (speed > least[:, :1]) & (deviations > least[:, 1:])
    apart = squared_distance(velocities[:, 0] - velocities[:, 1], spread[:, 0])
    by_neighbours = (apart < deviations[:, 0] + 1) & (apart < _SETS_OFF[1])
    which = np.arange(len(visits)), (by_neighbours | ~moves.any(axis=1)).astype(int)
    tally["velocity"], tally["velocity_covariance"] = velocities[which], spread[which]
    rests = (speed + long_axis(spread))[which] < _AT_REST
    rests |= tally["motion"] == STANDS
    tally["motion"] = np.where(moves[which], MOVES, np.where(rests, STANDS, UNKNOWN))
    tally["has_moved"] |= moves[which]
    visits["stood_s"] += now.step_s * (tally["motion"] == STANDS)


def _place(visits: Table, seen: Sightings, steadied: Floats, doubt: Floats, now: Moment) -> None:
    tally = visits["tally"]
    stays = tally["motion"] != MOVES
    weight = now.look / trace(seen.covariance + 1e-6)
    tally["weight"] = stays * tally["weight"] + weight
    share = weight / tally["weight"]
    for name in ("position", "covariance", "pull", "size_m", "range_m"):
        tally[name] = blend(tally[name], getattr(seen, name), share)
    tally["pull_square"] = blend(tally["pull_square"], outer(seen.pull), share)
    weight = 1 / trace(seen.own)
    visits["mark_weight"] = stays * visits["mark_weight"] + weight
    marked = {"mark": steadied, "mark_covariance": seen.own, "mark_pull": seen.mark_pull}
    for name, value in marked.items():
        tally[name] = blend(tally[name], value, weight / visits["mark_weight"])
    visits["latest"], visits["shared"], visits["slopes"] = steadied, seen.shared, seen.slopes
