"""From a pose record and a lens to the view in which a frame's boxes are placed."""

import math

import numpy as np

from uavdet_ros.geolocation.ground import Ground, LevelGround
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.geolocation.view import View
from uavdet_ros.telemetry.aircraft import PoseRecord

DATUM_SIGMA_M = 30.0  # sea level lies about this far from the ellipsoid, over the whole Earth


def view_of(
    record: PoseRecord, lens: Lens, terrain: Terrain | None, slope_sigma: float
) -> tuple[View, str | None]:
    """Return the view, and what had to be assumed about the ground."""
    x, y, z = record.take_off if record.measured_ground is None else record.measured_ground
    level = LevelGround(z, (x, y), slope_sigma, record.ground_doubt_m)
    ground, doubt = _on_terrain(record, terrain, level) if terrain else (level, None)
    pose, *sigmas = record.camera
    return View(lens, pose, ground, *sigmas), doubt


def _on_terrain(
    record: PoseRecord, terrain: Terrain, level: LevelGround
) -> tuple[Ground, str | None]:
    fix, camera = record.fix, record.camera.pose.position
    if fix is None:
        return level, "the terrain needs a satellite fix, so the ground is taken to be level"
    # Tied to a point whose height is known in both, the file's datum does not matter.
    lift_m, sigma_m, doubt = record.take_off[2] - terrain.height_at(fix, record.take_off), 0.0, None
    if math.isnan(lift_m) and (point := record.measured_ground) is not None:
        lift_m = point[2] - terrain.height_at(fix, point)
    if math.isnan(lift_m):
        lift_m, sigma_m = fix.position[2] - fix.altitude, DATUM_SIGMA_M
        doubt = (
            "the terrain does not cover the take-off point, so its heights are taken to be above "
            "the ellipsoid, as the fix's are; give a file that covers it"
        )
    if slopes := terrain.around(fix, camera, lift_m, level._replace(sigma_m=sigma_m)):
        if (point := record.measured_ground) is not None:  # the two may contradict each other
            gap_m = np.nan_to_num(abs(slopes.window.height_at(fix, point) + lift_m - point[2]))
            slopes = slopes._replace(level=slopes.level._replace(sigma_m=max(sigma_m, gap_m)))
        return slopes, doubt
    return level, (
        f"the terrain {terrain.path.name} has no heights near the aircraft, or none at its "
        "take-off point, so the ground is taken to be level"
    )
