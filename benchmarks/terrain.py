"""Place a grid of pixels of real stills over hills, from each still's own tags.

    ./run python benchmarks/terrain.py FOLDER [--json FILE]

FOLDER has images/ with a DJI RTK aircraft's tags, the survey's dsm.tif and OpenSfM's
reconstruction.json. The truth is where each pixel's ray, from the adjusted pose and lens, first
goes under the surface model. It is found by small steps, with none of uavdet's terrain code.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time
from typing import NamedTuple

import numpy as np
import pymap3d
import rasterio
from common import argument_parser, save, show
from rasterio.enums import Resampling
from rasterio.warp import transform
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.ground import Ground, LevelGround
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.geolocation.view import Noise, Pose, View
from uavdet_ros.nodes.params.parameters import TARGETS
from uavdet_ros.telemetry.dji.reading import Optics, optical_rotation
from uavdet_ros.telemetry.dji.stills import read_still

NOISE = Noise(*(TARGETS[name].default for name in Noise._fields))
SLOPE_SIGMA = TARGETS["ground_slope_sigma"].default


class Still(NamedTuple):
    lens: Lens
    pose: Pose  # in a world whose origin is at the camera
    fix: Fix
    take_off_z: float
    pixels: np.ndarray
    truth: np.ndarray  # east and north of the camera


def stills(folder: Path) -> Iterator[Still]:
    [survey] = json.loads((folder / "reconstruction.json").read_text())
    origin = [survey["reference_lla"][key] for key in ("latitude", "longitude", "altitude")]
    [own] = survey["cameras"].values()
    size = width, height = own["width"], own["height"]
    true_lens = Optics(
        (own["focal_x"], own["focal_y"]),
        (own["c_x"], own["c_y"]),
        tuple(own[key] for key in ("k1", "k2", "p1", "p2", "k3")),
    ).lens(size)
    grid = np.meshgrid(np.linspace(0.04, 0.96, 12) * width, np.linspace(0.04, 0.96, 8) * height)
    pixels = np.reshape(grid, (2, -1)).T
    for name, shot in sorted(survey["shots"].items()):
        tags = read_still(folder / f"images/{name}.tif")
        place, lens = (*tags.place, tags.altitude_m), tags.optics.lens(size)
        rotation = optical_rotation(tags.heading_deg, tags.tilt_deg, tags.roll_deg)

        to_camera = Rotation.from_rotvec(shot["rotation"]).as_matrix()
        points = surface_points(
            folder, origin, -to_camera.T @ shot["translation"], true_lens.rays(pixels) @ to_camera
        )
        known = np.isfinite(points[:, 0])
        truth = np.column_stack(pymap3d.geodetic2enu(*points[known].T, *place))[:, :2]
        pose, fix = Pose(rotation, np.zeros(3)), Fix(np.zeros(3), *place)
        yield Still(lens, pose, fix, -tags.height_m, pixels[known], truth)


def surface_points(folder: Path, origin: list, camera: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return the latitude, longitude and height at which each ray meets the surface, or NaN."""
    points = camera + np.nan_to_num(rays)[:, None] * np.arange(40, 300, 0.1)[:, None]
    with rasterio.open(folder / "dsm.tif") as file:
        # OpenDroneMap's poses are in the surface model's grid, from the origin. Read so, they are
        # within 5 cm of the RTK positions; read as east and north, they would be 2 m off.
        points += (*np.ravel(transform("EPSG:4326", file.crs, origin[1:2], origin[:1])), origin[2])
        x, y, z = np.moveaxis(points, 2, 0)
        column, row = (x - file.bounds.left) / file.res[0], (file.bounds.top - y) / file.res[1]
        ground = map_coordinates(file.read(1), [row - 0.5, column - 0.5], order=1, cval=np.nan)
        step, each = (z <= ground).argmax(axis=1), np.arange(len(rays))
        longitude, latitude = transform(file.crs, "EPSG:4326", x[each, step], y[each, step])
    met = (step > 0) & np.isfinite(ground[each, step - 1] + rays[:, 0])
    return np.where(met[:, None], np.column_stack([latitude, longitude, z[each, step]]), np.nan)


def coarsened(source: Path, path: Path, pixel_m: float) -> Path:
    with rasterio.open(source) as file:
        shape = [round(side * file.res[0] / pixel_m) for side in file.shape]
        scaling = file.transform.scale(file.width / shape[1], file.height / shape[0])
        profile = {**file.profile, "height": shape[0], "width": shape[1]}
        with rasterio.open(path, "w", **{**profile, "transform": file.transform * scaling}) as out:
            out.write(file.read(1, out_shape=tuple(shape), resampling=Resampling.average), 1)
    return path


def ground_of(still: Still, terrain: Terrain | float) -> Ground:
    """A number stands for no terrain, and a take-off point that far to the east."""
    if not isinstance(terrain, Terrain):
        return LevelGround(still.take_off_z, (terrain, 0), SLOPE_SIGMA)
    level = LevelGround(still.take_off_z, slope_sigma=SLOPE_SIGMA)
    # The surface model was made from these altitudes, so it shares their datum.
    return terrain.around(still.fix, still.pose.position, -still.fix.altitude, level)


def place(still: Still, terrain: Terrain | float, pixels: np.ndarray):
    view = View(still.lens, still.pose, ground_of(still, terrain))
    return view.place(np.hstack([pixels - 0.01, pixels + 0.01]), np.ones(len(pixels)), NOISE)


def accuracy(found: list[Still], terrain: Terrain | float) -> dict[str, float]:
    misses, inside = [], []
    for still in found:
        places = place(still, terrain, still.pixels)
        miss = (places.position[:, :2] - still.truth)[..., None]
        misses += np.linalg.norm(miss, axis=(1, 2)).tolist()
        spread = (miss * np.linalg.solve(places.covariance[:, :2, :2], miss)).sum(axis=(1, 2))
        inside += (spread < 5.991).tolist()
    pixels, times_ms = np.random.default_rng(0).uniform(0, found[0].lens.size, (1000, 2)), []
    for _ in range(15):
        started = thread_time()
        place(found[0], terrain, pixels)
        times_ms.append((thread_time() - started) * 1e3)
    return {
        "points": len(misses),
        "median m": float(np.median(misses)),
        "90th percentile m": float(np.percentile(misses, 90)),
        "in the 95% ellipse, %": 100 * float(np.mean(inside)),
        "ms for 1,000": float(np.median(times_ms)),
    }


def measure(folder: Path) -> dict[str, dict[str, float]]:
    found = list(stills(folder))
    with TemporaryDirectory() as scratch:
        coarse = coarsened(folder / "dsm.tif", Path(scratch, "coarse.tif"), 30)
        return {
            # The tags give the take-off point's height, and not its place.
            "level, take-off 200 m away": accuracy(found, 200),
            "level, take-off under the aircraft": accuracy(found, 0),
            "the surface model": accuracy(found, Terrain(folder / "dsm.tif")),
            "the same at 30 m": accuracy(found, Terrain(coarse)),
        }


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    figures = measure(options.folder)
    show("Ground", figures)
    save(figures, options.json)
