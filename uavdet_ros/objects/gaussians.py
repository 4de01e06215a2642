"""Arithmetic on many 2x2 covariances at once, in closed form."""

import numpy as np

from uavdet_ros.tracking.state import Floats


def determinant(covariance: Floats) -> Floats:
    return np.asarray(covariance[..., 0, 0] * covariance[..., 1, 1] - covariance[..., 0, 1] ** 2)


def trace(covariance: Floats) -> Floats:
    return np.asarray(covariance[..., 0, 0] + covariance[..., 1, 1])


def inverse(covariance: Floats) -> Floats:
    adjugate = covariance[..., ::-1, ::-1] * np.array([[1, -1], [-1, 1]])
    return np.asarray(adjugate / determinant(covariance)[..., None, None])


def squared_distance(miss: Floats, covariance: Floats) -> Floats:
    """Return Mahalanobis's."""
    x, y = miss[..., 0], miss[..., 1]
    xx, xy, yy = covariance[..., 0, 0], covariance[..., 0, 1], covariance[..., 1, 1]
    return np.asarray((x * x * yy - 2 * x * y * xy + y * y * xx) / determinant(covariance))


def log_density(miss: Floats, covariance: Floats, tails: float = 6.0) -> Floats:
    """Return Student's, with these degrees of freedom: a box jumps when its object is hidden."""
    spread = np.log(2 * np.pi) + np.log(determinant(covariance)) / 2
    return np.asarray(
        -spread - (tails + 2) / 2 * np.log1p(squared_distance(miss, covariance) / tails)
    )


def long_axis(covariance: Floats) -> Floats:
    """Return the standard deviation in the direction in which it is greatest."""
    half = trace(covariance) / 2
    return np.asarray(np.sqrt(half + np.sqrt(np.maximum(half**2 - determinant(covariance), 0))))


def outer(vectors: Floats) -> Floats:
    return np.asarray(vectors[..., :, None] * vectors[..., None, :])


def round_covariance(sigma: Floats | float) -> Floats:
    return np.asarray(np.square(sigma)[..., None, None] * np.eye(2))
