"""The drone's camera, its route, and the views that a data set takes instead of a route."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.geolocation.view import OPTICAL_TO_BODY
from uavdet_ros.simulation.options import HEIGHTS_M, Flight
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.scene import Scene
from uavdet_ros.simulation.scenery.shapes import Floats, downwards, polar

Range = tuple[float, float]

WIDTH_PX, HEIGHT_PX = 1280, 720
FIELD_OF_VIEW_RAD = np.radians(60)  # horizontal
FOCAL_PX = WIDTH_PX / 2 / np.tan(FIELD_OF_VIEW_RAD / 2)

_SPEED_M_S = 5.0
_VIEW_TILTS_DEG = (30.0, 90.0)
_TOWN_RADIUS_M = 105.0
_SEARCH_HEIGHTS_M, _SEARCH_TILTS_DEG = (5.0, 55.0), (25.0, 105.0)
_CLEARANCE_M = 3.0  # more than the camera's near plane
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

    def over(self, scene: Scene) -> "Sun":
        return Sun(scene.sun_direction or self.direction, self.rgb, self.intensity * scene.sun_gain)


def gimbal(tilt_deg: float) -> Pose:
    """The camera's optical frame in the drone's."""
    return Pose(np.zeros(3), Rotation.from_euler("y", tilt_deg, degrees=True) * _OPTICAL)


def route(rng: np.random.Generator, scale: float) -> Motion:
    """A circle off the centre. At a scale of 1 it looks in turn at a town's park and blocks."""
    centre = polar(scale * rng.uniform(10, 20), rng.uniform(0, 2 * np.pi))
    speed = rng.choice((-1, 1)) * _SPEED_M_S
    return Motion.around(centre, scale * rng.uniform(42, 52), rng.uniform(0, 2 * np.pi), speed)


def random_sun(rng: np.random.Generator, intensities: Range) -> Sun:
    elevation, warmth = np.radians(rng.uniform(30, 70)), rng.uniform(0, 0.2)
    direction = downwards(elevation, rng.uniform(0, 2 * np.pi))
    return Sun(direction, [1.0, 1 - warmth / 2, 1 - warmth], rng.uniform(*intensities))


def town_view(scene: Scene, flight: Flight) -> Pose:
    """Where a drone whose camera is not tilted must be to look at some place in the town.

    The flight's height and tilt are kept if they are given.
    """
    rng = scene.rng
    height = flight.height_m or np.exp(rng.uniform(*np.log(HEIGHTS_M)))
    tilt = np.radians(flight.tilt_deg or rng.uniform(*_VIEW_TILTS_DEG))
    heading, bearing = rng.uniform(0, 2 * np.pi, 2)
    place = polar(_TOWN_RADIUS_M * rng.random() ** 0.6, bearing)
    return _looking_at(place, height, tilt, heading)


def search_view(scene: Scene, flight: Flight) -> Pose:
    """Like `town_view`, but near somebody, also from low down, and often from straight above."""
    rng = scene.rng
    tops = np.concatenate([mesh.corners[:, 0] for each in scene.scenery.values() for mesh in each])
    while True:
        # Low views show few people, so there are fewer of them.
        height = flight.height_m or rng.uniform(*np.sqrt(_SEARCH_HEIGHTS_M)) ** 2
        tilt = np.radians(flight.tilt_deg or min(90, rng.uniform(*_SEARCH_TILTS_DEG)))
        somebody = scene.actors[rng.integers(len(scene.actors))].motion
        place = np.array((somebody.x, somebody.y)) * min(1, 20 / height)
        aside = rng.uniform(-0.15, 0.15, 2) * height
        view = _looking_at(place + aside, height, tilt, rng.uniform(0, 2 * np.pi))
        ground_m = scene.highest_ground_m(np.array([place + aside, view.position[:2]]))
        view = Pose(view.position + np.array((0, 0, ground_m)), view.rotation)
        if np.linalg.norm(tops - view.position, axis=1).min() > _CLEARANCE_M:
            return view


def _looking_at(place: Floats, height: float, tilt: float, heading: float) -> Pose:
    xy = place - polar(height / np.tan(tilt), heading)
    return Pose(np.append(xy, height), Rotation.from_euler("ZY", (heading, tilt)))
