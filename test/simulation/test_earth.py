"""The fixes and the GeoTIFF, which must agree with each other as real ones do."""

import sys

import numpy as np
import pymap3d
import pytest
import rasterio.warp
from scipy.ndimage import map_coordinates

from uavdet_ros.cli.sim import sim
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.sources import open_source
from uavdet_ros.nodes.params.parameters import SENSOR_TOPICS
from uavdet_ros.perception.frame import Frame
from uavdet_ros.simulation import lockstep, messages
from uavdet_ros.simulation.earth import geodetic
from uavdet_ros.simulation.flight import gimbal
from uavdet_ros.simulation.options import FIX_TOPIC, Flight
from uavdet_ros.simulation.sceneries import terrain_of
from uavdet_ros.simulation.scenery.countryside.hills import hills
from uavdet_ros.simulation.world import World
from uavdet_ros.wire.definitions import typestore

HILLS = Flight(seed=5, scenery="hills")


def test_a_fix_is_valid_and_gives_the_place_above_the_ellipsoid():
    fix = typestore().deserialize_cdr(messages.fix(2_500_000_000, (30, -40, 35)), messages.FIX)
    assert (fix.header.stamp.sec, fix.header.stamp.nanosec) == (2, 500_000_000)
    assert (fix.header.frame_id, fix.status.status) == ("drone", 0)
    place = pymap3d.geodetic2enu(fix.latitude, fix.longitude, fix.altitude, 48, 11.8, 586)
    assert place == pytest.approx((30, -40, 35), abs=1e-3)
    assert SENSOR_TOPICS["fix_topic"].default == FIX_TOPIC


@pytest.mark.parametrize("rate_hz", [1, 3, 5, 60])
def test_there_is_a_fix_with_each_frame_and_five_a_second_at_least(rate_hz):
    world = World.for_route(Flight(rate_hz=rate_hz))
    frames = [step * world.step_ms * 10**6 for step in (1, 2, 3)]
    stamps = [stamp for frame in frames for stamp in world.fixes(frame)]
    assert set(frames) <= set(stamps)
    assert 0 < min(np.diff([0, *stamps])) <= max(np.diff([0, *stamps])) <= 200_000_000


def test_the_geotiff_has_the_ground_at_each_latitude_and_longitude_above_sea_level():
    xy = np.vstack([(0, 0), np.random.default_rng(0).uniform(-220, 220, (500, 2))])
    z = hills(HILLS.seed).height(xy)
    latitudes, longitudes, above_ellipsoid = geodetic(np.column_stack([xy, z])).T
    with rasterio.MemoryFile(terrain_of(HILLS)) as file, file.open() as raster:
        assert raster.count == 1 and raster.crs.is_projected
        east, north = rasterio.warp.transform("EPSG:4326", raster.crs, longitudes, latitudes)
        pixels = rasterio.transform.rowcol(raster.transform, east, north, op=lambda each: each)
        heights = map_coordinates(raster.read(1), np.subtract(pixels, 0.5), order=1)
    assert heights[0] == 540
    misses = np.abs(heights - 540 - z)
    assert np.median(misses) < 0.005 and misses.max() < 0.1  # pixels round the triangles' edges
    assert above_ellipsoid - heights == pytest.approx(np.full(len(z), 46), abs=0.1)


def test_only_hills_need_rasterio_and_its_absence_is_told_before_rendering(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "rasterio.warp", None)
    assert terrain_of(Flight(scenery="countryside")) is None
    with pytest.raises(UavdetError, match="pip install rasterio"):
        sim(tmp_path / "out", scenery="hills")
    assert not list(tmp_path.iterdir())


def test_a_bag_with_the_terrain_in_its_folder_is_still_a_bag(monkeypatch, tmp_path):
    frame, info = Frame(np.zeros((8, 8, 3), np.uint8), "rgb"), (8, 8, [0.0] * 9, [0.0] * 12)
    shot = lockstep.Shot(5, frame, info, gimbal(0), gimbal(45), [], fixes={5: np.zeros(3)})
    monkeypatch.setattr(lockstep, "fly", lambda *_: (each for each in [shot]))
    sim(tmp_path / "out", seed=HILLS.seed, scenery="hills", frames=1)
    assert (tmp_path / "out/terrain.tif").read_bytes() == terrain_of(HILLS)
    assert len(list(Bag(tmp_path / "out").messages({FIX_TOPIC}))) == 1
    assert [each.frame.to_bgr().shape for each in open_source(str(tmp_path / "out"))] == [(8, 8, 3)]
