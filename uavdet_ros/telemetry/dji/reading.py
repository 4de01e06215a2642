"""What a file says of one frame, and the lens and attitude that follow from it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.view import OPTICAL_TO_BODY
from uavdet_ros.tracking.state import Floats

Place = tuple[float, float]  # latitude and longitude

# What each number can be. One outside its range is in another unit, or marks a missing value.
LIMITS = {
    "height": (-3000, 9000),
    "altitude": (-1000, 12_000),
    "yaw": (-360, 360),
    "pitch": (-135, 135),
    "roll": (-180, 180),
    "focal": (8, 5000),
    "zoom": (1, 500),
}
BODY_HEADING_SIGMA_DEG = 4.0  # how far a gimbal that follows the aircraft's nose strays from it
_FILM_DIAGONAL_MM = 43.27
_VIDEO_SHAPE, _SENSOR_SHAPE = 1.6, 4 / 3


class Optics(NamedTuple):
    """A lens in units of the image's long side, so that it suits a resized copy too."""

    focal: tuple[float, float]
    offset: tuple[float, float] = (0.0, 0.0)  # of the principal point from the image's middle
    distortion: tuple[float, ...] = ()  # OpenCV's k1, k2, p1, p2 and k3

    @classmethod
    def of_film(cls, focal_mm: float, size: tuple[int, int]) -> "Optics":
        """Take a 35 mm equivalent, which is for the sensor's diagonal. 16:9 is cut from 4:3."""
        shape = max(size) / min(size)
        shape = _SENSOR_SHAPE if shape > _VIDEO_SHAPE else shape
        focal = focal_mm / _FILM_DIAGONAL_MM * math.hypot(1, 1 / shape)
        return cls((focal, focal))

    def turned(self) -> "Optics":
        """Return the lens of the image after a quarter turn clockwise."""
        distortion = self.distortion
        if distortion:
            k1, k2, p1, p2, k3 = distortion
            distortion = k1, k2, p2, -p1, k3
        return Optics(self.focal[::-1], (-self.offset[1], self.offset[0]), distortion)

    def lens(self, size: tuple[int, int]) -> Lens:
        (fx, fy), (x, y) = np.multiply([self.focal, self.offset], max(size))
        matrix = [[fx, 0, (size[0] - 1) / 2 + x], [0, fy, (size[1] - 1) / 2 + y], [0, 0, 1]]
        return Lens(np.array(matrix), size, self.distortion)


class Reading(NamedTuple):
    """It describes the upright image. None stands for what the file does not say."""

    place: Place | None = None
    place_sigma_m: float = 0.0  # from rounding, and from the time to the nearest reading
    height_m: float | None = None  # above the take-off point
    altitude_m: float | None = None  # above the ellipsoid with RTK; otherwise roughly sea level
    take_off: Place | None = None
    heading_deg: float | None = None  # clockwise from north
    tilt_deg: float | None = None  # down from the horizon
    roll_deg: float = 0.0  # right side down
    attitude_sigma_deg: float = 0.0  # beyond a gimbal's own
    optics: Optics | Lens | None = None
    zoom: float = 1.0  # digital
    time_ns: int | None = None  # UTC if the file gives its time zone, or else the camera's clock
    problems: tuple[str, ...] = ()  # what the file has that cannot be used
    refusal: str | None = None  # why no option can place the image


def optical_rotation(heading_deg: float, tilt_deg: float, roll_deg: float = 0.0) -> Floats:
    """Return the camera's optical axes in a world that is east, north and up."""
    body = Rotation.from_euler("ZYX", [90 - heading_deg, tilt_deg, roll_deg], degrees=True)
    rotation: Floats = body.as_matrix() @ OPTICAL_TO_BODY
    return rotation


def place_problem(latitude: float, longitude: float) -> str | None:
    if latitude == 0 or longitude == 0:
        return "the position has a 0, which stands for no fix"
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return "the latitude or longitude is out of range"
    # Those degrees would be open sea off West Africa.
    if abs(latitude) <= math.pi / 2 and abs(longitude) <= math.pi:
        return "the latitude and longitude seem to be in radians"
    return None
