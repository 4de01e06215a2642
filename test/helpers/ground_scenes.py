"""A camera over flat ground, and the boxes that it would see."""

from itertools import product

import numpy as np
import pymap3d
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from uavdet_ros.geolocation.ground import LevelGround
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
    return View(
        lens or Lens(MATRIX, SIZE), Pose(rotation, np.array(position, float)), LevelGround(0)
    )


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


HOME = (47.0, 8.0, 450.0)  # where the world's origin is on the Earth


def geodetic(position, turn_deg=0):
    """The latitude, longitude and altitude of a place in a world that is turned from north."""
    east, north, up = Rotation.from_euler("Z", turn_deg, degrees=True).apply(position)
    return tuple(map(float, pymap3d.enu2geodetic(east, north, up, *HOME)))


def hills(east, north):
    """The height of made-up ground above the origin's."""
    return 0.2 * east + 12 * np.sin(north / 70)


def write_terrain(path, crs="EPSG:32632", pixel=2.0, side=400, heights=hills, **profile):
    """Write a GeoTIFF centred on HOME, with a datum that is neither the world's nor the fix's."""
    import rasterio
    from rasterio.warp import transform

    [x], [y] = transform("EPSG:4326", crs, [HOME[1]], [HOME[0]])
    steps = (np.arange(side) + 0.5 - side / 2) * pixel
    coarse = np.linspace(0, side - 1, 21)
    grid = np.meshgrid(x + steps[0] + coarse * pixel, y - steps[0] - coarse * pixel)
    longitude, latitude = transform(crs, "EPSG:4326", *(each.ravel().tolist() for each in grid))
    enu = pymap3d.geodetic2enu(np.array(latitude), np.array(longitude), HOME[2], *HOME)
    places = np.mgrid[:side, :side] * 20 / (side - 1)
    east, north = (map_coordinates(each.reshape(21, 21), places, order=1) for each in enu[:2])
    corner = rasterio.Affine(pixel, 0, x - side / 2 * pixel, 0, -pixel, y + side / 2 * pixel)
    profile = {"dtype": "float32", "count": 1, "crs": crs, "transform": corner, **profile}
    with rasterio.open(path, "w", "GTiff", side, side, **profile) as file:
        file.write((402 + heights(east, north)).astype(profile["dtype"]), 1)
    return path
