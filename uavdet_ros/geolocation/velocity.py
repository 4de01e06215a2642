"""Each track's velocity over the ground, by a constant-velocity Kalman filter on its places."""

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.view import Places
from uavdet_ros.tracking.state import Floats

_SPEED_M_S = 10.0  # of something seen for the first time
_ACCELERATION = 1.5  # how far the speed wanders in a second, m/s
_FORGET_S = 3.0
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
        new["id"], new["mean"][:, :2] = ids[usable & ~known], place[usable & ~known]
        new["covariance"][:, :2, :2] = noise[usable & ~known]
        new["covariance"][:, 2:, 2:] = _SPEED_M_S**2 * np.eye(2)
        filters = np.concatenate([self._filters, new])
        self._filters = filters = filters[filters["id"].argsort(kind="stable")]

        fresh = usable & known & seen
        rows = filters["id"].searchsorted(ids[fresh])
        mean, covariance = filters["mean"][rows], filters["covariance"][rows]
        gain = covariance[:, :, :2] @ np.linalg.inv(covariance[:, :2, :2] + noise[fresh])
        filters["mean"][rows] += (gain @ (place[fresh] - mean[:, :2])[:, :, None])[:, :, 0]
        covariance -= gain @ covariance[:, :2]
        filters["covariance"][rows] = (covariance + covariance.transpose(0, 2, 1)) / 2
        filters["age_s"][rows] = 0

        rows = filters["id"].searchsorted(ids[usable])
        velocity, variance = np.zeros((len(ids), 3)), np.zeros((len(ids), 3, 3))
        velocity[usable, :2] = filters["mean"][rows, 2:]
        variance[usable, :2, :2] = filters["covariance"][rows, 2:, 2:]
        return velocity, variance

    def _predict(self, step_s: float) -> None:
        self._filters = filters = self._filters[self._filters["age_s"] < _FORGET_S]
        ahead = np.eye(4) + step_s * np.eye(4, k=2)
        wander = [[step_s**3 / 3, step_s**2 / 2], [step_s**2 / 2, step_s]]
        filters["age_s"] += step_s
        filters["mean"] = filters["mean"] @ ahead.T
        filters["covariance"] = ahead @ filters["covariance"] @ ahead.T
        filters["covariance"] += _ACCELERATION**2 * np.kron(wander, np.eye(2))
