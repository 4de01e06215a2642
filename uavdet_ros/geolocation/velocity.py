"""Each track's velocity over the ground, by a constant-velocity Kalman filter on its places."""

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.gaussians import inverse
from uavdet_ros.geolocation.view import Places
from uavdet_ros.tracking.state import Floats, joined

_SPEED_M_S = 10.0  # of something seen for the first time
_ACCELERATION = 1.5  # how far the speed wanders in a second, m/s
_FORGET_S = 3.0
_RATE = np.eye(4, k=2)  # takes each rate to its coordinate
_FILTER = np.dtype(
    [("id", "i8"), ("age_s", "f8"), ("mean", "f8", 4), ("covariance", "f8", (4, 4))]
)  # over x, y and their rates


class Velocities:
    def __init__(self) -> None:
        self._filters = np.zeros(0, _FILTER)

    def update(
        self, ids: NDArray[np.int64], places: Places, seen: NDArray[np.bool_], step_s: float
    ) -> tuple[Floats, Floats]:
        """Return the velocities, (N, 3), and their covariances. Only seen places are taken in."""
        self._predict(step_s)
        usable = np.isfinite(places.position[:, 0])
        place, noise = places.position[:, :2], places.frame_covariance[:, :2, :2]
        known = np.isin(ids, self._filters["id"])
        new = np.zeros((usable & ~known).sum(), _FILTER)
        new["id"] = ids[usable & ~known]
        new["mean"], new["covariance"] = begin(place[usable & ~known], noise[usable & ~known])
        filters = joined(self._filters, new)
        self._filters = filters = filters.take(filters["id"].argsort(kind="stable"))

        fresh = usable & known & seen
        rows = filters["id"].searchsorted(ids[fresh])
        state = filters["mean"][rows], filters["covariance"][rows]
        filters["mean"][rows], filters["covariance"][rows] = correct(
            *state, place[fresh], noise[fresh]
        )
        filters["age_s"][rows] = 0

        rows = filters["id"].searchsorted(ids[usable])
        velocity, variance = np.zeros((len(ids), 3)), np.zeros((len(ids), 3, 3))
        velocity[usable, :2] = filters["mean"][rows, 2:]
        variance[usable, :2, :2] = filters["covariance"][rows, 2:, 2:]
        return velocity, variance

    def _predict(self, step_s: float) -> None:
        self._filters = filters = self._filters.compress(self._filters["age_s"] < _FORGET_S)
        filters["age_s"] += step_s
        filters["mean"], filters["covariance"] = predict(
            filters["mean"], filters["covariance"], step_s, _ACCELERATION
        )


def begin(place: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return the means, (..., 4), and the covariances of filters that have had one place each."""
    covariance = np.zeros((*place.shape[:-1], 4, 4))
    covariance[..., :2, :2], covariance[..., 2:, 2:] = noise, _SPEED_M_S**2 * np.eye(2)
    return np.concatenate([place, 0 * place], axis=-1), covariance


def predict(
    mean: Floats, covariance: Floats, step_s: float, acceleration: Floats | float
) -> tuple[Floats, Floats]:
    ahead = np.eye(4) + step_s * _RATE
    wander = np.diag([step_s**3 / 3] * 2 + [step_s] * 2) + step_s**2 / 2 * (_RATE + _RATE.T)
    added = np.square(acceleration)[..., None, None] * wander
    return mean @ ahead.T, ahead @ covariance @ ahead.T + added


def correct(
    mean: Floats, covariance: Floats, place: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    gain = covariance[..., :2] @ inverse(covariance[..., :2, :2] + noise)
    covariance = covariance - gain @ covariance[..., :2, :]
    mean = mean + (gain @ (place - mean[..., :2])[..., None])[..., 0]
    return mean, (covariance + covariance.swapaxes(-1, -2)) / 2
