"""The drone's camera, its route, and the views that a data set takes instead of a route."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.geolocation.view import OPTICAL_TO_BODY
from uavdet_ros.simulation.options import HEIGHTS_M, Flight
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.shapes import Floats, polar

WIDTH_PX, HEIGHT_PX = 1280, 720
FIELD_OF_VIEW_RAD = np.radians(60)  # horizontal
FOCAL_PX = WIDTH_PX / 2 / np.tan(FIELD_OF_VIEW_RAD / 2)

_SPEED_M_S = 5.0
_VIEW_TILTS_DEG = (30.0, 90.0)
_TOWN_RADIUS_M = 105.0
_OPTICAL = Rotation.from_matrix(OPTICAL_TO_BODY)


@dataclass(frozen=True)
class Pose:
    position: Floats
    rotation: Rotation

    def __mul__(self, child: "Pose") -> "Pose":
        return Pose(
            self.position + self.rotation.apply(child.position), self.rotation * child.rotation
        )

    @classmethod
    def from_numbers(cls, numbers: list[float]) -> "Pose":
        return cls(np.array(numbers[:3]), Rotation.from_quat(numbers[3:]))

    def numbers(self) -> list[float]:
        """x, y, z, then the quaternion's x, y, z and w."""
        return [*self.position.tolist(), *self.rotation.as_quat().tolist()]


class Sun(NamedTuple):
    direction: list[float]
    rgb: list[float]
    intensity: float


def gimbal(tilt_deg: float) -> Pose:
    """The camera's optical frame in the drone's."""
    return Pose(np.zeros(3), Rotation.from_euler("y", tilt_deg, degrees=True) * _OPTICAL)


def route(rng: np.random.Generator) -> Motion:
    """A circle off the town's centre, which looks in turn at the park, roads and blocks."""
    centre = polar(rng.uniform(10, 20), rng.uniform(0, 2 * np.pi))
    speed = rng.choice((-1, 1)) * _SPEED_M_S
    return Motion.around(centre, rng.uniform(42, 52), rng.uniform(0, 2 * np.pi), speed)


def random_sun(rng: np.random.Generator) -> Sun:
    elevation, warmth = np.radians(rng.uniform(30, 70)), rng.uniform(0, 0.2)
    direction = [*polar(np.cos(elevation), rng.uniform(0, 2 * np.pi)), -np.sin(elevation)]
    return Sun(direction, [1.0, 1 - warmth / 2, 1 - warmth], rng.uniform(0.9, 1.8))


def random_view(rng: np.random.Generator, flight: Flight) -> Pose:
    """Where a drone whose camera is not tilted must be to look at some place in the town.

    The flight's height and tilt are kept if they are given.
    """
    height = flight.height_m or np.exp(rng.uniform(*np.log(HEIGHTS_M)))
    tilt = np.radians(flight.tilt_deg or rng.uniform(*_VIEW_TILTS_DEG))
    heading, bearing = rng.uniform(0, 2 * np.pi, 2)
    place = polar(_TOWN_RADIUS_M * rng.random() ** 0.6, bearing)
    xy = place - polar(height / np.tan(tilt), heading)
    return Pose(np.append(xy, height), Rotation.from_euler("ZY", (heading, tilt)))
