"""Which box continues which track: by distance and size as well as by overlap."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import cKDTree

from uavdet_ros.perception.nms import Indices, box_iou
from uavdet_ros.tracking.state import STEADY, Floats, Table, area, corners

_NEIGHBOURS = 10
_DENSE_CELLS = 20_000  # up to which a full matrix is solved before a sparse one is even set up
_REACH = 7.0  # standard deviations
_TAILS = 4.0  # degrees of freedom: boxes jump when an object is partly hidden
_STEADY_SHARE = 0.5
# The terms of a pair's fit, as log-odds.
_MATCH_BONUS = 8.5
_OVERLAP_WEIGHT = 3.0
_OTHER_CLASS = 2.0
_UNCONFIRMED, _UNCONFIRMED_WITH_POSE = 1.0, 2.0
_UNSEEN = 0.5
_WEAK = 2.0


def match(
    tracks: Table, boxes: Table, weak: NDArray[np.bool_], has_pose: bool
) -> tuple[Indices, Indices]:
    """Return the tracks and the boxes that go together, so that the sum of their fits is best."""
    rows, columns = _neighbours(tracks, boxes)
    fit = _fit(tracks.take(rows), boxes.take(columns), has_pose) - _WEAK * weak[columns]
    return assign(rows, columns, fit)


def assign(rows: Indices, columns: Indices, fit: Floats) -> tuple[Indices, Indices]:
    """Choose among pairs, using no row or column twice, so that the sum of their fits is best."""
    possible = np.flatnonzero(fit > 0)
    rows, columns, fit = rows[possible], columns[possible], fit[possible]
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    won_rows, won_columns = _settle(rows[~alone], columns[~alone], fit[~alone])
    return np.append(rows[alone], won_rows), np.append(columns[alone], won_columns)


def _settle(rows: Indices, columns: Indices, fit: Floats) -> tuple[Indices, Indices]:
    """Solve the assignment among rivals."""
    if not len(rows):
        return rows, columns
    (rivals, row), (wanted, column) = _renumbered(rows), _renumbered(columns)
    if len(rivals) * len(wanted) <= _DENSE_CELLS:
        fits = np.zeros((len(rivals), len(wanted)))
        fits[row, column] = fit
        row, column = linear_sum_assignment(fits, maximize=True)
        won = fits[row, column] > 0
    else:
        each = np.arange(len(rivals))  # has a column of its own for staying single
        # Whole numbers, because rounding errors can keep older versions of the solver going.
        costs = np.rint(1000 * (fit.max() + 1 - np.append(fit, 0 * each)))
        graph = csr_matrix((costs, (np.append(row, each), np.append(column, len(wanted) + each))))
        row, column = min_weight_full_bipartite_matching(graph)
        won = column < len(wanted)
    return rivals[row[won]], wanted[column[won]]


def _renumbered(indices: Indices) -> tuple[Indices, Indices]:
    """Return the distinct indices, and each one's place among them."""
    is_used = np.bincount(indices) > 0
    return is_used.nonzero()[0], is_used.cumsum()[indices] - 1


def _neighbours(tracks: Table, boxes: Table) -> tuple[Indices, Indices]:
    """Return each track with those of its nearest boxes that are within its reach."""
    reach = (_REACH * np.sqrt(tracks["centre_var"]) + np.exp(tracks["log_size"]) / 2).max(axis=1)
    distance, nearest = cKDTree(boxes["centre"]).query(
        tracks["centre"], _NEIGHBOURS, distance_upper_bound=reach.max(initial=0)
    )
    rows, ranks = np.nonzero(distance < reach[:, None])
    return rows, nearest[rows, ranks]


def _fit(tracks: Table, boxes: Table, has_pose: bool) -> Floats:
    """Return each pair's log-odds, roughly, of being one object."""
    miss, scale = (tracks["centre"] - boxes["centre"]) ** 2, area(tracks)

    def nearness(track_var: Floats) -> Floats:
        variance = track_var + boxes["centre_var"]
        vagueness = np.log(np.sqrt(variance[:, 0] * variance[:, 1]) / scale[:, 0] / 0.01)
        return np.asarray(-(_TAILS + 2) / 2 * np.log1p(_both(miss / variance) / _TAILS) - vagueness)

    near = nearness(tracks["centre_var"])
    if has_pose:
        # Over the ground, most things stand or keep their speed, however far apart the frames are.
        steady = nearness(np.minimum(tracks["centre_var"], STEADY**2 * scale + boxes["centre_var"]))
        near = np.logaddexp(steady + np.log(_STEADY_SHARE), near + np.log1p(-_STEADY_SHARE))
    size_var = tracks["log_size_var"] + boxes["log_size_var"]
    resized = _both((tracks["log_size"] - boxes["log_size"]) ** 2 / size_var)
    fit: Floats = (
        _MATCH_BONUS
        + near
        - (_TAILS + 2) / 2 * np.log1p(resized / _TAILS)
        + _OVERLAP_WEIGHT * box_iou(corners(tracks).T, corners(boxes).T)
        - _OTHER_CLASS * (tracks["class"] != boxes["class"])
        - (_UNCONFIRMED_WITH_POSE if has_pose else _UNCONFIRMED) * (tracks["id"] == 0)
        - _UNSEEN * np.log1p(tracks["unseen_s"] * 10)
        - np.abs(tracks["score"] - boxes["score"])
    )
    return fit


def _both(values: Floats) -> Floats:
    return values[:, 0] + values[:, 1]
