"""The camera's motion, from what the boxes have in common.

It is an affine map, fitted robustly between where the tracks were expected and the nearest boxes.
Few boxes say little about it, so it is drawn towards the motion of the previous frames.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from uavdet_ros.tracking.state import Floats, Table, area

_SHIFT_NOISE = 0.05  # image widths a second, unforeseen
_WARP_NOISE = 0.05  # turn, zoom and shear a second, unforeseen
_RATE_MEMORY_S = 0.15
_RATE_DECAY_S = 2.0
_STILL = 0.14  # in sizes: how far a track that shares the motion may be from its box
_ROUNDS = 3
_GOOD_SUPPORT = 0.5  # if a smaller share of the tracks fits, the camera may have jolted
_JOLT_MARGIN = 1.5
_FAST_PAN = 0.5  # image widths a second
_MIN_WIDTH_PX = 1000
_MAX_ANCHORS = 100
_VOTERS, _VOTES_EACH = 24, 12


class _Fit(NamedTuple):
    flow: Floats  # (3, 2): a point's displacement is [x, y, 1] @ flow
    shift_var: float
    support: float  # about how many tracks it explains


class CommonMotion:
    def __init__(self) -> None:
        self._rate = np.zeros((3, 2))

    def estimate(
        self, tracks: Table, boxes: Table, step_s: float, width: float
    ) -> tuple[Floats, float]:
        """Return the flow that takes the tracks to the boxes, and the variance left in it."""
        self._rate *= np.exp(-step_s / _RATE_DECAY_S)
        expected = self._rate * step_s
        shift_var = (_SHIFT_NOISE * width * step_s) ** 2
        if not (len(tracks) and len(boxes)):
            return expected, shift_var
        anchors = tracks[np.argsort(-tracks["evidence"], kind="stable")[:_MAX_ANCHORS]]
        problem = _Problem(anchors, boxes, expected, (_WARP_NOISE * step_s) ** 2)
        fit = problem.refine(np.zeros(2), shift_var)
        if fit.support < _GOOD_SUPPORT * min(len(anchors), len(boxes)):
            shift = problem.vote()
            jolt = problem.refine(shift, shift_var)
            # One box is enough to show a pan, but a wilder jump needs a second to agree.
            wildness = np.hypot(*shift) / (_FAST_PAN * max(width, _MIN_WIDTH_PX) * step_s)
            if jolt.support > _JOLT_MARGIN * fit.support + np.clip(wildness**2, 0.5, 1):
                fit = jolt
        self._rate += fit.flow / step_s * -np.expm1(-step_s / _RATE_MEMORY_S)
        return expected + fit.flow, fit.shift_var


def displace(points: Floats, flow: Floats) -> Floats:
    moved: Floats = points + points @ flow[:2] + flow[2]
    return moved


class _Problem:
    def __init__(self, anchors: Table, boxes: Table, expected: Floats, warp_var: float) -> None:
        self._points = displace(anchors["centre"], expected)
        self._log_size = anchors["log_size"]
        self._still_var = _STILL**2 * area(anchors)[:, 0] + 1
        own_var = anchors["centre_var"].sum(axis=1) / 2
        self._var = own_var + self._still_var / 25
        self._still_var = np.minimum(self._still_var, 9 * self._var)
        self._centres, self._box_log_size = boxes["centre"], boxes["log_size"]
        self._tree = cKDTree(self._centres)
        self._warp_var = warp_var

    def refine(self, shift: Floats, shift_var: float) -> _Fit:
        """Iterate closest points from a first guess, trusting each as far as the fit is known."""
        middle = self._points.mean(axis=0)
        basis = np.ones((len(self._points), 3))
        basis[:, :2] = self._points - middle
        prior = np.diag([1 / self._warp_var, 1 / self._warp_var, 1 / shift_var])
        covariance = np.diag(1 / prior.diagonal())
        flow, start = np.zeros((3, 2)), self._points + shift
        for _ in range(_ROUNDS):
            distance, nearest = self._tree.query(start + basis @ flow)
            doubt = ((basis @ covariance) * basis).sum(axis=1)
            alike = _likeness(self._log_size, self._box_log_size[nearest])
            weight = alike / (1 + distance**2 / (self._still_var + doubt)) ** 2
            weighted = basis.T * (weight / self._var)
            covariance = np.linalg.inv(weighted @ basis + prior)
            flow = covariance @ (weighted @ (self._centres[nearest] - start))
        misses = ((start + basis @ flow - self._centres[nearest]) ** 2).sum(axis=1)
        support = alike @ np.exp(-misses / (2 * self._still_var))
        flow[2] += shift - middle @ flow[:2]
        return _Fit(flow, float(covariance[2, 2]), float(support))

    def vote(self) -> Floats:
        """Return the shift, however large, that most tracks agree on."""
        points = self._points[:_VOTERS]
        count = min(_VOTES_EACH, len(self._centres))
        near = self._tree.query(points, count)[1].reshape(len(points), count)
        shifts = self._centres[near] - points[:, None]
        alike = _likeness(self._log_size[:_VOTERS, None], self._box_log_size[near])
        offered = shifts[alike >= min(0.5, alike.max())]
        x, y = (shifts[..., axis] - offered[:, axis, None, None] for axis in (0, 1))
        agreement = alike / (1 + (x * x + y * y) / self._still_var[:_VOTERS, None])
        # Rows of parked cars agree with a shift of one car almost as well.
        votes = agreement.max(axis=2).sum(axis=1) - 0.3 * np.log1p(np.hypot(*offered.T))
        best: Floats = offered[votes.argmax()]
        return best


def _likeness(log_size: Floats, other: Floats) -> Floats:
    change = (log_size - other) ** 2
    likeness: Floats = 1 / (1 + (change[..., 0] + change[..., 1]) / 0.3**2) ** 2
    return likeness
