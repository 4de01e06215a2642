"""Arithmetic on many 2x2 covariances at once, in closed form."""

import numpy as np

from uavdet_ros.tracking.state import Floats

_TAILS = 6.0  # degrees of freedom: a box jumps when its object is hidden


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


def log_density(miss: Floats, covariance: Floats) -> Floats:
    return log_density_at(squared_distance(miss, covariance), covariance)


def log_density_at(deviations: Floats | float, covariance: Floats) -> Floats:
    """Return Student's, at these squared distances."""
    spread = np.log(2 * np.pi) + np.log(determinant(covariance)) / 2
    return np.asarray(-spread - (_TAILS + 2) / 2 * np.log1p(deviations / _TAILS))


def long_axis(covariance: Floats) -> Floats:
    """Return the standard deviation in the direction in which it is greatest."""
    half = trace(covariance) / 2
    return np.asarray(np.sqrt(half + np.sqrt(np.maximum(half**2 - determinant(covariance), 0))))


def outer(vectors: Floats) -> Floats:
    return np.asarray(vectors[..., :, None] * vectors[..., None, :])


def round_covariance(sigma: Floats | float) -> Floats:
    return np.asarray(np.square(sigma)[..., None, None] * np.eye(2))
