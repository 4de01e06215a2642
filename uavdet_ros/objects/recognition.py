"""Which known object each visit is: one that stands in its place, or one that has moved there."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from uavdet_ros.geolocation.gaussians import (
    inverse,
    log_density,
    long_axis,
    outer,
    round_covariance,
    squared_distance,
)
from uavdet_ros.objects import registration
from uavdet_ros.objects.confidence import confidence
from uavdet_ros.objects.kinds import Classes
from uavdet_ros.objects.registration import Pairs
from uavdet_ros.objects.tally import MOVES, STANDS
from uavdet_ros.objects.visits import NO_ROW, POSE_ERRORS
from uavdet_ros.perception.nms import Indices
from uavdet_ros.tracking.matching import assign
from uavdet_ros.tracking.state import Floats, Table

LONGEST_GAP_S = 10.0  # over which a moving object is recognised

_NEIGHBOURS = 12
_DRIFT_M = 1.5  # of a satellite fix from one pass to the next, which the covariances leave out
_TWO_POSES = np.sqrt(2)  # the marks were made with a pose as poor as this one
_ROUGH = 0.2  # the share of the ground's error that is each object's own
_GATE = 25.0  # squared deviations
_SIZE_SIGMA = 0.3  # of the logarithm
_STILLS = 12  # the latest, whose footprints count
_SAME_PATCH = 3  # pairs, from which on the error is trusted
_TRUST = 0.75  # less than all, or the errors of a long chain of stills would add up
# Log-odds.
_NOT_NEW = 6.5  # a new object is expected in about every 700 square metres
_MISSED = 2.0
_HELD = 1.0
_SECOND_ERROR = 2.0
_MOVED_THERE = 7.0
_SPEED_CHANGE = 0.3, 0.15  # in m/s over a second, and as a share of the speed
_TOP_SPEED_MPS = 40.0

# Given a shift of the marks, which known objects the camera should have found.
InView = Callable[[Floats], NDArray[np.bool_]]


class Recognised(NamedTuple):
    known: Indices  # for each visit, or NO_ROW
    correction: Floats  # what takes each visit's mark to the known objects' marks
    shift: Floats  # of those marks, into this frame


def standing(
    visits: Table, known: Table, held: Indices, classes: Classes, in_view: InView
) -> Recognised:
    """Match visits with objects in the same world frame. `held` are their last matches."""
    found = np.full(len(visits), NO_ROW)
    if not (len(visits) and len(known)):
        return Recognised(found, np.zeros((len(visits), 2)), np.zeros(2))
    drift = np.broadcast_to(_DRIFT_M * np.eye(2), (len(visits), 2, 2))
    shared = np.dstack([_TWO_POSES * visits["shared"][:, :, :POSE_ERRORS], drift])
    # The error that this pass has shown so far is likelier than none.
    corrections = visits["correction"][visits["correction"].any(axis=1)]
    so_far = -corrections.sum(axis=0) / max(len(corrections), 1)
    pairs = _pairs(visits, shared, known, held, classes)
    pairs = pairs._replace(miss=pairs.miss - so_far)
    tally, expected = visits["tally"], _MISSED * confidence(known)
    footprints = known["footprint"][np.unique(known["last_frame"], return_index=True)[1][-_STILLS:]]
    footprints = footprints[(footprints[:, 0] != footprints[:, 2]).any(axis=1)]  # a video has none

    def misses(matched: Pairs, shift: Floats) -> float:
        """An object may be missed now, and a new one may have been missed in an earlier still."""
        shift = shift + so_far
        missed, new = in_view(shift), found == NO_ROW
        missed[matched.known] = missed[found[~new]] = new[matched.place] = False
        new[new] = _within(footprints, tally["mark"][new] - shift, tally["size_m"][new] / 2)
        return -float(expected[missed].sum() + _MISSED * tally["peak_score"][new].sum())

    first = registration.match(pairs, np.flatnonzero(held[pairs.place] == pairs.known), misses)
    found[pairs.place[first.pairs]] = pairs.known[first.pairs]
    error = first.error.mean * (len(first.pairs) >= _SAME_PATCH)
    # The ground's part is not corrected, as it holds only near the pairs, and for these views.
    moved = so_far + shared @ error[: shared.shape[2]]
    shift = so_far + (pairs.shared[first.pairs] @ error).sum(axis=0) / max(len(first.pairs), 1)
    if len(first.pairs):
        # Objects that have never been seen together may have been marked with different errors.
        left = pairs.where((found[pairs.place] == NO_ROW) & ~np.isin(pairs.known, found))
        left = left._replace(odds=left.odds - _SECOND_ERROR)
        second = registration.match(left, np.flatnonzero(held[left.place] == left.known), misses)
        found[left.place[second.pairs]] = left.known[second.pairs]
    return Recognised(found, -_TRUST * moved, shift)


def moving(visits: Table, known: Table, classes: Classes) -> Indices:
    """Return, for each visit, the lately lost object that has moved to its start, or NO_ROW."""
    found, tally = np.full(len(visits), NO_ROW), visits["tally"]
    if not (len(visits) and len(known)):
        return found
    gap_s = (tally["first_ns"][:, None] - known["last_ns"]) / 1e9
    apart_m = np.linalg.norm(visits["start"][:, None] - known["mark"], axis=2)
    either_moves = (tally["motion"] == MOVES)[:, None] | (known["motion"] == MOVES)
    possible = (gap_s > 0) & (gap_s < LONGEST_GAP_S) & (apart_m < _TOP_SPEED_MPS * (gap_s + 0.3))
    rows, columns = np.nonzero(possible & either_moves)
    new, old, gap_s = tally.take(rows), known.take(columns), gap_s[rows, columns]

    speed = np.maximum(*(np.linalg.norm(each["velocity"], axis=1) for each in (new, old)))
    change = round_covariance(_SPEED_CHANGE[0] + _SPEED_CHANGE[1] * speed)
    since_s = ((new["last_ns"] - old["last_ns"]) / 1e9)[:, None, None]
    before, after = (each["velocity_covariance"] + change * since_s / 2 for each in (old, new))
    turn = new["velocity"] - old["velocity"]
    gain = before @ inverse(before + after)
    velocity = old["velocity"] + (gain @ turn[:, :, None])[:, :, 0]
    spread = (before - gain @ before) * gap_s[:, None, None] ** 2
    spread += new["mark_covariance"] + old["mark_covariance"] + old["covariance"][:, :2, :2] / 2
    miss = visits["start"][rows] - old["mark"] - velocity * gap_s[:, None]
    odds = (
        _MOVED_THERE + log_density(miss, spread) - _unlikeness(tally, rows, known, columns, classes)
    )
    odds -= squared_distance(turn, before + after) / 2 + _MISSED * (old["motion"] == STANDS)
    rows, columns = assign(rows, columns, odds)
    found[rows] = columns
    return found


def _pairs(visits: Table, shared: Floats, known: Table, held: Indices, classes: Classes) -> Pairs:
    tally, marks = visits["tally"], visits["tally"]["mark"]
    nearest = cKDTree(known["mark"]).query(marks, _NEIGHBOURS)[1]
    place, rank = np.nonzero(nearest < len(known))
    which = nearest[place, rank]
    # What was still being seen when the visit began is another object.
    earlier = tally["first_frame"][place] > known["last_frame"][which]
    place, which = place[earlier], which[earlier]
    miss = marks[place] - known["mark"][which]
    own = tally["mark_covariance"][place] + known["mark_covariance"][which]
    # The ground has one height under an object, so only a change of view shows its error. Both
    # pulls are taken at one place, or a ground at the camera's height would suit any pair.
    pull = known["mark_pull"][which]
    parallax = tally["mark_pull"][place, :2] - (pull[:, :2] - pull[:, 2:] * miss)
    own += outer(_ROUGH * parallax)
    ground = parallax[:, :, None] * visits["slopes"][place, None]
    shared = np.dstack([shared[place], ground])
    near = squared_distance(miss, own + shared @ shared.transpose(0, 2, 1)) < _GATE
    place, which, miss, own, shared = place[near], which[near], miss[near], own[near], shared[near]

    holds = _HELD * (held[place] == which)
    odds = _NOT_NEW + holds + np.log(confidence(known).clip(0.05))[which]
    odds -= _unlikeness(tally, place, known, which, classes)
    room_m = cKDTree(marks).query(marks, 2)[0][place, 1]
    # A weak box may be one of many rocks or bushes, of which each frame finds others.
    sureness = np.minimum(tally["peak_score"][place], confidence(known)[which])
    most = np.log1p((room_m / long_axis(own)) ** 2 / 8).clip(0, _NOT_NEW * sureness) + holds / 2
    return Pairs(place, which, miss, own, odds, most, shared).where(np.isfinite(odds))


def _within(footprints: Floats, xy: Floats, margin_m: Floats) -> NDArray[np.bool_]:
    """Return which places are well inside any of the quadrilaterals."""
    if not len(footprints):
        return np.zeros(len(xy), bool)
    sides, offsets = footprints[:, [1, 2, 3, 0]] - footprints, xy[:, None, None] - footprints
    left = sides[..., 0] * offsets[..., 1] - sides[..., 1] * offsets[..., 0]
    inside = left > margin_m[:, None, None] * np.linalg.norm(sides, axis=2)
    return np.asarray(inside.all(axis=2).any(axis=1))


def _unlikeness(a: Table, rows: Indices, b: Table, columns: Indices, classes: Classes) -> Floats:
    resized = np.log(a["size_m"][rows] / b["size_m"][columns]) / _SIZE_SIGMA
    other_class = classes.unlikeness(a["class"][rows], b["class"][columns])
    return np.asarray(other_class + np.log1p(resized**2 / 2))
