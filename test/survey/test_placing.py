import numpy as np
import pytest
from ground_scenes import geodetic, hills, write_terrain

from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.survey.options import Options
from uavdet_ros.survey.placing import Placer
from uavdet_ros.telemetry.dji.reading import Optics, Reading

SIZE = (400, 300)
HOME = geodetic((0, 0, 0))[:2]  # 402 m high in the terrain
# 100 m east of there the ground is 20 m higher, so this camera is 40 m above it.
ABOVE = Reading(
    geodetic((100, 0, 0))[:2], height_m=60, heading_deg=0, tilt_deg=90, optics=Optics((0.7, 0.7))
)


def place(reading, terrain=None, **options):
    return Placer(Options(**options), terrain).place(reading, SIZE)


def ground_sigma_m(placement):
    view = placement.view
    return view.ground.meet(view.pose.position, np.array([[0, 0, -1.0]])).sigma_m[0]


def test_the_files_own_values_beat_the_options_and_that_is_said():
    placement = place(ABOVE, height_m=10, hfov_deg=20)
    assert placement.view.height_m == 60
    assert len(placement.doubts) == 2


def test_a_digital_zoom_narrows_the_given_field_of_view():
    lens = place(ABOVE._replace(optics=None, zoom=2), hfov_deg=90).view.lens
    assert lens.rays(np.array([[400.0, 150]]))[0, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"height_m": None, "altitude_m": 462}, "height above the ground; give --height"),
        ({"height_m": -12}, "not above the known ground"),
        ({"tilt_deg": None, "optics": None}, "give --tilt and --hfov"),
        ({"heading_deg": None}, "no heading"),
        ({"place": None}, "no satellite position"),
    ],
)
def test_what_is_lacking_is_named(changes, cause):
    placement = place(ABOVE._replace(**changes))
    assert placement.view is None
    assert cause in placement.missing


@pytest.mark.workstation
@pytest.mark.parametrize(
    ("changes", "options", "height_m", "is_sure"),
    [
        ({"take_off": HOME, "altitude_m": 500}, {}, 40, True),
        ({"altitude_m": 500}, {"take_off": HOME}, 40, True),
        ({"height_m": None}, {"height_m": 40}, 40, True),
        ({"altitude_m": 462}, {}, 40, False),
        ({"altitude_m": 462, "height_m": None}, {}, 40, False),
        ({"altitude_m": 700}, {}, 60, False),  # which would put the take-off above all the ground
        ({}, {}, 60, False),
    ],
)
def test_each_kind_of_height_is_tied_to_the_terrain(tmp_path, changes, options, height_m, is_sure):
    terrain = Terrain(write_terrain(tmp_path / "a.tif", heights=hills))
    placement = place(ABOVE._replace(**changes), terrain, **options)
    assert placement.view.height_m == pytest.approx(height_m, abs=0.2)
    assert bool(placement.doubts) != is_sure
    if height_m == 40:
        assert (ground_sigma_m(placement) < 3) == is_sure
