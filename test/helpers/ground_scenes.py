"""A camera over flat ground, and the boxes that it would see."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.view import OPTICAL_TO_BODY, Pose, View
from uavdet_ros.perception.detections import Detections

SIZE = (1280, 720)
MATRIX = np.array([[1000.0, 0, 639.5], [0, 1000, 359.5], [0, 0, 1]])
BARREL = (-0.25, 0.08, 0.001, -0.001, 0.0)
CAR, PERSON, MARK = (4.4, 1.8, 1.5), (0.5, 0.5, 1.7), (0.5, 0.5, 0)


def body_rotation(tilt_deg, yaw_deg=0, roll_deg=0):
    return Rotation.from_euler("ZYX", [yaw_deg, tilt_deg, roll_deg], degrees=True)


def camera(tilt_deg, position=(0, 0, 40), yaw_deg=0, roll_deg=0, lens=None):
    rotation = body_rotation(tilt_deg, yaw_deg, roll_deg).as_matrix() @ OPTICAL_TO_BODY
    return View(lens or Lens(MATRIX, SIZE), Pose(rotation, np.array(position, float)), 0.0)


def boxes_of(view, places, shape=CAR, score=0.8):
    """The boxes around blocks of this length, width and height, standing at these (x, y, z)."""
    corners = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0, 1)))) * shape
    points = (np.reshape(places, (-1, 1, 3)) + corners - view.pose.position) @ view.pose.rotation
    pixels = view.lens.pixels(points.reshape(-1, 3)).reshape(-1, 8, 2)
    xyxy, each = np.hstack([pixels.min(axis=1), pixels.max(axis=1)]), np.ones(len(pixels))
    return Detections(xyxy, score * each, 0 * each)


def ahead(tilt_deg, offsets=((0, 0), (8, 14), (-6, -12))):
    """Places around the one that a camera 40 m above the origin, facing x, looks at."""
    return np.array([(40 / np.tan(np.radians(tilt_deg)) + x, y, 0) for x, y in offsets])
