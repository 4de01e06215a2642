"""The town and its files, without Gazebo."""

from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from uavdet_ros.datasets.formats.visdrone import CLASS_NAMES
from uavdet_ros.simulation.flight import town_view
from uavdet_ros.simulation.options import Flight
from uavdet_ros.simulation.scenery import catalogue
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.scene import Scene
from uavdet_ros.simulation.world import World


def actors_of(seed):
    return World.for_route(Flight(seed)).scene.actors


def test_a_seed_always_gives_its_own_town_and_no_data_set_shows_it():
    assert actors_of(4) == actors_of(4)
    others = [actors_of(5), *(World.for_views(Flight(4), n).scene.actors for n in (0, 1))]
    assert all(actors_of(4) != other for other in others)


@pytest.mark.parametrize("seed", [0, 1, 2**31 - 1])
def test_a_town_has_moving_and_still_vehicles_and_people_that_keep_apart(seed):
    actors = actors_of(seed)
    kinds = Counter((each.model.class_name, each.motion.speed_m_s > 0) for each in actors)
    assert min(kinds[name, moves] for name in ("car", "pedestrian") for moves in (0, 1)) >= 10
    for time_s in (0, 30, 86_400):
        vehicles = [each.motion.position_at(time_s) for each in actors if each.paint]
        assert pdist(vehicles).min() > 2.3
        assert np.linalg.norm(vehicles, axis=1).max() < 110


def test_steps_along_the_chord_stay_on_the_circle():
    motion = Motion.around(np.array([3.0, 4.0]), 20, 1.0, -7)
    position = motion.position_at(0)
    for step in range(100):
        position = position + motion.rotation_at(step * 0.5).apply(motion.chord(0.5))
    assert position == pytest.approx(motion.position_at(50))
    assert np.linalg.norm(position - (3, 4, 0)) == pytest.approx(20)


def test_views_vary_in_all_that_is_not_given():
    scene = Scene(np.random.default_rng(0))
    heights = [town_view(scene, Flight()).position[2] for _ in range(100)]
    assert 20 <= min(heights) < 25 and 70 < max(heights) <= 80
    for view in (town_view(scene, Flight(height_m=50, tilt_deg=30)) for _ in range(5)):
        assert view.position[2] == 50
        assert view.rotation.apply((1, 0, 0))[2] == pytest.approx(-0.5)


def test_the_world_file_names_only_files_beside_it(tmp_path):
    folder = tmp_path / "R&D <1>"
    folder.mkdir()
    world = ElementTree.parse(World.for_route(Flight()).write(folder))
    named = {each.text for tag in ("uri", "albedo_map") for each in world.iter(tag)}
    assert len(named) > 50
    assert named <= set(map(str, folder.iterdir()))


@pytest.mark.parametrize("model", catalogue.MODELS.values(), ids=lambda model: model.name)
def test_a_mesh_stands_on_the_ground_at_its_real_size(model):
    heights_m = {"pedestrian": (1.5, 1.9), "people": (0.7, 1), "car": (1.1, 2)}
    points = catalogue.mesh(model.name).corners.reshape(-1, 3)
    low, high = heights_m.get(model.class_name, (2.4, 3.8))
    assert model.class_name in CLASS_NAMES
    assert points[:, 2].min() == pytest.approx(0, abs=0.03)
    assert low < points[:, 2].max() < high
    assert not model.paint or np.ptp(points[:, 0]) > np.ptp(points[:, 1])
