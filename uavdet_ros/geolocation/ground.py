"""What a ray needs to know of the ground, and the simplest ground: a level plane."""

from typing import NamedTuple, Protocol

import numpy as np

from uavdet_ros.tracking.state import Floats

DEFAULT_SLOPE_SIGMA = 0.1
MIN_GRAZING = 1e-3  # how far a ray must close on the ground for each metre that it goes
_HILL_M = 300.0  # over longer distances, rises and falls begin to cancel


class Hits(NamedTuple):
    """Where N rays meet the ground."""

    distance_m: Floats  # NaN for a ray that does not
    normal: Floats  # (N, 3): minus the slopes in x and y, and 1
    sigma_m: Floats  # of the ground's height there, beyond `Noise.ground_sigma_m`


class Ground(Protocol):
    @property
    def z(self) -> float:
        """Its height under the camera."""

    def meet(self, origin: Floats, rays: Floats) -> Hits:
        """Follow (N, 3) unit rays from a point in the world."""


class LevelGround(NamedTuple):
    """A plane through one point of known height. The real ground strays from it with distance."""

    z: float
    known_at: tuple[float, float] = (0.0, 0.0)
    slope_sigma: float = 0.0
    sigma_m: float = 0.0  # at that point

    def meet(self, origin: Floats, rays: Floats) -> Hits:
        height_m = origin[2] - self.z
        sine = np.where((-rays[:, 2] > MIN_GRAZING) & (height_m > 0), -rays[:, 2], np.nan)
        distance_m = height_m / sine
        away = origin[:2] + rays[:, :2] * distance_m[:, None] - self.known_at
        strayed_m = height_sigma_m(np.hypot(*away.T), self.slope_sigma)
        normal = np.tile((0.0, 0.0, 1.0), (len(rays), 1))
        return Hits(distance_m, normal, np.hypot(strayed_m, self.sigma_m))


def height_sigma_m(away_m: Floats, slope_sigma: float) -> Floats:
    """Return how far the ground's height strays over a distance: as a slope, then as its root."""
    sigma_m: Floats = slope_sigma * away_m / np.sqrt(1 + away_m / _HILL_M)
    return sigma_m
