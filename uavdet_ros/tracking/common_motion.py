"""The camera's motion, from what the boxes have in common.

It is an affine map, fitted robustly between where the tracks were expected and the nearest boxes.
Few boxes say little about it, so it is drawn towards the motion of the previous frames.
"""

from functools import cached_property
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
_POSE_NOISE = 0.015  # image widths from frame to frame, until it has been measured
_LEARNING = 0.05  # the latest frame's share in what is measured
_TAILS = 4.0  # degrees of freedom
_RIVALS = 2
_RIVAL_REACH = 4.0  # standard deviations
_UNEXPLAINED = 2.0  # log-odds against a box or a track that is in both frames' views and is single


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
        problem = _Problem(tracks, boxes, expected, (_WARP_NOISE * step_s) ** 2)
        fit = problem.or_jolt(problem.refine(np.zeros(2), shift_var), shift_var, width, step_s)
        self._rate += fit.flow / step_s * -np.expm1(-step_s / _RATE_MEMORY_S)
        return expected + fit.flow, fit.shift_var


class PoseError:
    """The motion that is left when the poses' own has been taken out.

    A late pose leaves much the same in each frame, and a noisy one takes back in the next frame
    what it left in this one. Which it is, and how much is left, is learnt on the way.
    """

    def __init__(self) -> None:
        self._flow, self._shift = np.zeros((3, 2)), np.zeros(2)  # of the last frame
        self._product, self._square = 0.0, 1.0  # means, of a shift with the next and with itself
        self._var = _POSE_NOISE**2  # in image widths

    def estimate(
        self, tracks: Table, boxes: Table, step_s: float, extent: Floats, travel: Floats
    ) -> tuple[Floats, float]:
        """Like `CommonMotion`'s. `travel` is how far the poses have moved the tracks."""
        width = max(extent.max(), _MIN_WIDTH_PX)
        expected = self._flow * np.clip(self._product / self._square, -0.5, 0.9)
        shift_var = max(self._var * width**2, (_SHIFT_NOISE * width * min(step_s, 0.2)) ** 2)
        if not (len(tracks) and len(boxes)):
            self._flow, self._shift = 0 * self._flow, 0 * self._shift
            return expected, shift_var
        warp_var = max(shift_var / width**2, (_WARP_NOISE * min(step_s, 0.5)) ** 2)
        problem = _Problem(tracks, boxes, expected, warp_var, most_stand=True)
        starts = [np.zeros(2), *problem.rivals(shift_var)]
        fit = max(
            (problem.refine(start, shift_var) for start in starts),
            key=lambda fit: problem.log_odds(fit, shift_var, extent, travel),
        )
        fit = problem.or_jolt(fit, shift_var, width, step_s)
        self._flow = expected + fit.flow
        shift = problem.shift(self._flow)
        self._product += _LEARNING * (float(shift @ self._shift) - self._product)
        self._square += _LEARNING * (float(shift @ shift) + 1 - self._square)
        self._var += _LEARNING * (np.mean(problem.shift(fit.flow) ** 2) / width**2 - self._var)
        self._shift = shift
        return self._flow, fit.shift_var


def displace(points: Floats, flow: Floats) -> Floats:
    moved: Floats = points + points @ flow[:2] + flow[2]
    return moved


class _Problem:
    def __init__(
        self,
        tracks: Table,
        boxes: Table,
        expected: Floats,
        warp_var: float,
        most_stand: bool = False,
    ) -> None:
        anchors = tracks.take(np.argsort(-tracks["evidence"], kind="stable")[:_MAX_ANCHORS])
        self._points = displace(anchors["centre"], expected)
        self._log_size = anchors["log_size"]
        self._still_var = _STILL**2 * area(anchors)[:, 0] + 1
        own_var = anchors["centre_var"].sum(axis=1) / 2
        if most_stand:
            own_var = np.minimum(own_var, 2 * self._still_var)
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

    def shift(self, flow: Floats) -> Floats:
        """Return how far a flow moves the tracks on average."""
        return np.asarray(self._points.mean(axis=0) @ flow[:2] + flow[2])

    def or_jolt(self, fit: _Fit, shift_var: float, width: float, step_s: float) -> _Fit:
        """Return the fit, unless it is poor and a shift of any size does far better."""
        if fit.support >= _GOOD_SUPPORT * min(len(self._points), len(self._centres)):
            return fit
        offered = self._shifts[2]
        votes = self._votes(offered)
        # Rows of parked cars agree with a shift of one car almost as well.
        shift = offered[(votes - 0.3 * np.log1p(np.hypot(*offered.T))).argmax()]
        jolt = self.refine(shift, shift_var)
        # One box is enough to show a pan, but a wilder jump needs a second to agree.
        wildness = np.hypot(*shift) / (_FAST_PAN * max(width, _MIN_WIDTH_PX) * step_s)
        is_better = jolt.support > _JOLT_MARGIN * fit.support + np.clip(wildness**2, 0.5, 1)
        return jolt if is_better else fit

    def rivals(self, shift_var: float) -> list[Floats]:
        """Return the best different shifts in reach, if the nearest box may be the wrong one."""
        side_px = np.exp(np.median(self._log_size.min(axis=1)))
        if _RIVAL_REACH**2 * shift_var < (side_px / 2) ** 2:
            return []
        offered, rivals = self._shifts[2], list[Floats]()
        deviations = (offered**2).sum(axis=1) / shift_var
        in_reach = deviations < _RIVAL_REACH**2
        offered, deviations = offered[in_reach], deviations[in_reach]
        votes, is_left = self._votes(offered), np.ones(len(offered), bool)
        while is_left.any() and len(rivals) < _RIVALS:
            rivals.append(offered[np.where(is_left, votes - deviations / 8, -np.inf).argmax()])
            is_left &= np.hypot(*(offered - rivals[-1]).T) > side_px / 2
        # With many tracks, a start so near to none would end in the same fit.
        least_px = side_px / 4 if len(self._points) >= _VOTERS else 0
        return [shift for shift in rivals if np.hypot(*shift) >= least_px]

    def log_odds(self, fit: _Fit, shift_var: float, extent: Floats, travel: Floats) -> float:
        """Shifted by one car, a row fits as well, but for a car that is left over at its end."""
        shift = self.shift(fit.flow)
        places = np.vstack([self._points + shift, self._centres - shift - travel])
        in_both = ((places > 0) & (places < extent)).all(axis=1).sum()
        surprise = (_TAILS + 2) / 2 * np.log1p(shift @ shift / shift_var / _TAILS)
        return float(_UNEXPLAINED * (2 * fit.support - in_both) - surprise)

    @cached_property
    def _shifts(self) -> tuple[Floats, Floats, Floats]:
        """From each voter to its nearest boxes; how alike those are; and the likely shifts."""
        points = self._points[:_VOTERS]
        count = min(_VOTES_EACH, len(self._centres))
        near = self._tree.query(points, count)[1].reshape(len(points), count)
        shifts = self._centres[near] - points[:, None]
        alike = _likeness(self._log_size[:_VOTERS, None], self._box_log_size[near])
        return shifts, alike, shifts[alike >= min(0.5, alike.max())]

    def _votes(self, offered: Floats) -> Floats:
        """Return about how many tracks agree with each shift."""
        shifts, alike, _ = self._shifts
        x, y = (shifts[..., axis] - offered[:, axis, None, None] for axis in (0, 1))
        agreement = alike / (1 + (x * x + y * y) / self._still_var[:_VOTERS, None])
        return np.asarray(agreement.max(axis=2).sum(axis=1))


def _likeness(log_size: Floats, other: Floats) -> Floats:
    change = (log_size - other) ** 2
    likeness: Floats = 1 / (1 + (change[..., 0] + change[..., 1]) / 0.3**2) ** 2
    return likeness
