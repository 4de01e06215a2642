"""Rays meet a GeoTIFF, whatever its projection, datum and size."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from ground_scenes import HOME, MARK, ahead, boxes_of, camera, geodetic, hills, write_terrain

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.geolocation.view import Noise
from uavdet_ros.telemetry.aircraft import PoseRecord
from uavdet_ros.telemetry.series import Estimate
from uavdet_ros.telemetry.views import view_of

NOISE = Noise(0.5, 1.0, 0.5)


def over(terrain, scene, take_off=(0, 0, 0), turn_deg=0, measured=None):
    position = scene.pose.position
    fix = Fix(position, *geodetic(position, turn_deg), np.radians(turn_deg))
    record = PoseRecord(Estimate(scene.pose), fix, np.array(take_off, float), measured, 0)
    return view_of(record, scene.lens, terrain, 0.1)


def on_hills(places):
    return np.column_stack([places[:, :2], hills(*places[:, :2].T)])


def placed(view, places):
    marks = boxes_of(view, places, (0.01, 0.01, 0)).xyxy
    return view.place(marks, np.ones(len(marks)), NOISE)


@pytest.mark.parametrize(
    ("crs", "pixel"),
    [("EPSG:32632", 2), ("EPSG:4326", 2e-5), ("EPSG:3857", 3), ("EPSG:2056", 2), ("EPSG:3035", 2)],
)
def test_each_usual_projection_gives_the_same_places(tmp_path, crs, pixel):
    terrain = Terrain(write_terrain(tmp_path / "t.tif", crs, pixel))
    view, doubt = over(terrain, camera(45, (20, 30, 70)))
    places = on_hills(ahead(30))
    assert doubt is None
    np.testing.assert_allclose(placed(view, places).position, places, atol=0.15)


def test_a_world_that_is_turned_from_north_meets_the_right_hills(tmp_path):
    view, _ = over(Terrain(write_terrain(tmp_path / "t.tif")), camera(45, (0, 0, 70)), turn_deg=90)
    places = ahead(30)
    places[:, 2] = hills(-places[:, 1], places[:, 0])
    np.testing.assert_allclose(placed(view, places).position, places, atol=0.15)


def test_a_slope_above_the_camera_is_met_too(tmp_path):
    view, _ = over(Terrain(write_terrain(tmp_path / "t.tif")), camera(0, (0, 0, 20)))
    places = on_hills(np.array([(150.0, 5, 0), (100, 0, 0)]))
    np.testing.assert_allclose(placed(view, places).position, places, atol=0.5)


def test_a_ridge_stops_a_ray_before_the_ground_behind_it(tmp_path):
    path = write_terrain(tmp_path / "t.tif", heights=lambda e, n: 30.0 * (np.abs(e - 50) < 6))
    view, _ = over(Terrain(path), camera(30))
    [[x, _, z]] = placed(view, [(80, 0, 0)]).position
    assert 43 < x < 47 and 16 < z < 19


def test_the_ellipse_is_short_on_a_slope_that_faces_the_camera_and_long_on_one_that_falls_away(
    tmp_path,
):
    def sigma_along(slope):
        path = write_terrain(tmp_path / f"{slope}.tif", heights=lambda e, n: slope * (e - 60))
        view, _ = over(Terrain(path), camera(35), take_off=(60, 0, 0))
        return placed(view, [(60, 0, 0)]).covariance[0, 0, 0] ** 0.5

    facing, level, falling = map(sigma_along, (0.4, 0, -0.4))
    assert 1.4 * facing < level < falling / 2


@pytest.mark.parametrize("hole", [-9999, -32768, np.nan])
def test_ground_that_the_file_lacks_is_level_and_unsure(tmp_path, hole):
    path = write_terrain(tmp_path / "t.tif", heights=lambda e, n: np.where(e > 50, hole, 0.0))
    view, _ = over(Terrain(path), camera(35))
    places = np.array([(45.0, 0, 0), (70, 0, 0)])
    found = placed(view, places)
    np.testing.assert_allclose(found.position, places, atol=0.05)
    lasting = (found.covariance - found.frame_covariance)[:, 2, 2] ** 0.5
    assert lasting[0] < 0.5 and lasting[1] > 5


def test_heights_in_feet_with_a_scale_become_metres(tmp_path):
    path = write_terrain(
        tmp_path / "t.tif", heights=lambda e, n: 10 * hills(e, n) / 0.3048, dtype="int16"
    )
    with rasterio.open(path, "r+") as file:
        file.units, file.scales = ["ft"], [0.1]
    view, _ = over(Terrain(path), camera(45, (0, 0, 70)))
    places = on_hills(ahead(30))
    np.testing.assert_allclose(placed(view, places).position, places, atol=0.2)


def test_where_take_off_is_not_covered_the_rangefinder_ties_the_file_or_else_the_datum_is_doubted(
    tmp_path,
):
    terrain, scene = Terrain(write_terrain(tmp_path / "t.tif")), camera(45, (0, 0, 70))
    places = on_hills(ahead(30))
    view, doubt = over(terrain, scene, take_off=(5000, 0, 0), measured=np.zeros(3))
    np.testing.assert_allclose(placed(view, places).position, places, atol=0.15)
    assert doubt is None
    view, doubt = over(terrain, scene, take_off=(5000, 0, 0))
    assert "does not cover the take-off point" in doubt
    assert placed(view, places).covariance[0, 2, 2] > 20**2


def test_a_rangefinder_that_contradicts_the_file_widens_the_ellipse(tmp_path):
    terrain = Terrain(write_terrain(tmp_path / "t.tif"))
    view, _ = over(terrain, camera(45, (0, 0, 70)), measured=np.array([0, 0, -12.0]))
    assert placed(view, on_hills(ahead(30))).covariance[0, 2, 2] > 8**2


def test_a_hole_under_the_aircraft_does_not_cost_the_rest(tmp_path):
    def holed(east, north):
        return np.where(np.hypot(east - 50, north) < 15, np.nan, hills(east, north))

    view, _ = over(
        Terrain(write_terrain(tmp_path / "t.tif", heights=holed)), camera(45, (50, 0, 70))
    )
    places = on_hills(np.array([(110.0, 0, 0)]))
    np.testing.assert_allclose(placed(view, places).position, places, atol=0.15)


def test_off_the_file_the_ground_is_level_and_that_is_said(tmp_path):
    view, doubt = over(Terrain(write_terrain(tmp_path / "t.tif")), camera(45, (3000, 0, 40)))
    assert "no heights near the aircraft" in doubt and view.ground.z == 0


@pytest.mark.filterwarnings("ignore:Use `@`")
def test_a_vast_file_is_read_only_around_the_aircraft_as_it_flies(tmp_path, monkeypatch):
    with rasterio.open(write_terrain(tmp_path / "small.tif", side=1000)) as small:
        side, profile = (
            200_000,
            {**small.profile, "tiled": True, "sparse_ok": True, "nodata": -9999},
        )
        shift = rasterio.Affine.translation(-side // 2, -side // 2)
        profile.update(width=side, height=side, blockxsize=1024, blockysize=1024, bigtiff="yes")
        with rasterio.open(
            tmp_path / "t.tif", "w", **{**profile, "transform": small.transform * shift}
        ) as vast:
            vast.write(small.read(1), 1, window=((side // 2, side // 2 + 1000),) * 2)
    terrain, reads = Terrain(tmp_path / "t.tif"), []
    read = terrain._read
    monkeypatch.setattr(terrain, "_read", lambda *args: reads.append(args) or read(*args))
    for north in range(0, 600, 20):
        view, _ = over(terrain, camera(90, (0, north, 45)))
        places = on_hills(np.array([(5.0, north, 0)]))
        np.testing.assert_allclose(placed(view, places).position, places, atol=0.3)
    assert len(reads) < 10


def test_a_box_that_has_no_ray_has_no_place(tmp_path):
    view, _ = over(Terrain(write_terrain(tmp_path / "t.tif")), camera(45))
    rays = np.array([[np.nan] * 3, [0, 0, 1], [0, 0, -1]])
    distances = view.ground.meet(view.pose.position, rays).distance_m
    np.testing.assert_allclose(distances, [np.nan, np.nan, 40], atol=0.01)
    assert len(view.place(boxes_of(view, [], MARK).xyxy, np.ones(0), NOISE).position) == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"count": 3}, "is an image, not heights"),
        ({"transform": rasterio.Affine.identity()}, "has no georeference"),
        ({"crs": "EPSG:2229"}, "laid out in feet"),
    ],
)
def test_a_file_that_gives_no_sure_heights_is_refused(tmp_path, change, cause):
    with pytest.raises(UavdetError, match=cause):
        Terrain(write_terrain(tmp_path / "t.tif", side=8, **change))


def test_what_is_not_a_whole_geotiff_is_refused(tmp_path):
    (tmp_path / "text.tif").write_text("<VRTDataset/>")
    for name, cause in (("text.tif", "is not a GeoTIFF"), ("none.tif", "there is no terrain")):
        with pytest.raises(UavdetError, match=cause):
            Terrain(tmp_path / name)
    path = write_terrain(tmp_path / "cut.tif")
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(UavdetError, match="is damaged"):
        Terrain(path).height_at(Fix(np.zeros(3), *HOME), np.zeros(3))


@pytest.mark.slow
@pytest.mark.workstation
def test_real_stills_over_hills(shared_data, tmp_path):
    script, out = Path(__file__).parents[2] / "benchmarks/terrain.py", tmp_path / "out.json"
    subprocess.run(
        [sys.executable, script, shared_data / "flights/hills", "--json", out], check=True
    )
    figures = json.loads(out.read_text())
    assert figures["the surface model"]["median m"] < 2.5
    assert all(each["in the 95% ellipse, %"] >= 85 for each in figures.values())
