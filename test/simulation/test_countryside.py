"""The countryside and its people, without Gazebo."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial import KDTree

from uavdet_ros.simulation.flight import search_view
from uavdet_ros.simulation.options import HEIGHTS_M, SCENERIES, Flight
from uavdet_ros.simulation.sceneries import BY_NAME
from uavdet_ros.simulation.scenery.countryside import clutter
from uavdet_ros.simulation.scenery.countryside.people import ACTIVITIES, person
from uavdet_ros.simulation.scenery.countryside.shadows import shadow
from uavdet_ros.simulation.scenery.shapes import box, downwards
from uavdet_ros.simulation.world import LABELS, World

FLIGHT = Flight(seed=2, scenery="countryside")


@pytest.fixture(scope="module")
def world():
    return World.for_route(FLIGHT)


def points_of(scene, *surfaces):
    names = [name for name in scene.scenery if name.startswith(surfaces)]
    return np.concatenate([mesh.corners[:, 0] for name in names for mesh in scene.scenery[name]])


def test_every_scenery_on_offer_can_be_made():
    assert tuple(BY_NAME) == SCENERIES


@pytest.mark.parametrize("name", ACTIVITIES)
def test_people_are_on_the_ground_and_as_tall_and_long_as_their_pose(name):
    upright = {"standing": (1.5, 2), "walking": (1.5, 1.9), "sitting": (0.7, 1.1)}
    low, high = {**upright, "crouching": (0.8, 1.4)}.get(name, (0.15, 0.65))
    rng = np.random.default_rng(0)
    hulls = [person(rng, ACTIVITIES[name]).mesh.hull for _ in range(7)]
    assert low < np.median([hull[:, 2].max() for hull in hulls]) < high
    assert all(-0.3 < hull[:, 2].min() <= 0 for hull in hulls)
    length = np.median([np.ptp(hull[:, :2], axis=0).max() for hull in hulls])
    assert (length > 1.35) == (high < 0.7)
    assert (ACTIVITIES[name].class_name == "pedestrian") == (low >= 1.5)


def test_a_place_has_people_of_both_classes_in_clothes_of_their_own_and_a_few_vehicles(world):
    actors = world.scene.actors
    classes = Counter(each.model.class_name if each.body else "vehicle" for each in actors)
    assert classes["pedestrian"] > 50 and classes["people"] > 100 and 3 < classes["vehicle"] < 10
    assert len({each.texture().tobytes() for each in actors if each.body}) > 220
    assert len(actors) <= LABELS


def test_nobody_is_inside_a_rock_or_a_trunk_or_moves_through_one(world):
    solid = points_of(world.scene, "stone", "wood")
    nearest = KDTree(solid[solid[:, 2] < 0.5, :2])
    for time_s in (0, 7, 1000):
        places = [each.motion.position_at(time_s)[:2] for each in world.scene.actors]
        assert nearest.query(places)[0].min() > 0.15


def test_the_lowest_route_clears_the_trees(world):
    assert 8 < points_of(world.scene, "leaves", "wood")[:, 2].max() < HEIGHTS_M[0] - 3


def test_views_are_near_and_far_and_many_are_from_straight_above(world):
    views = [search_view(world.scene, FLIGHT) for _ in range(40)]
    heights = [view.position[2] for view in views]
    assert 5 <= min(heights) < 10 and 45 < max(heights) <= 55
    assert 3 <= sum(view.rotation.apply((1, 0, 0))[2] < -0.9999 for view in views) < 20
    assert search_view(world.scene, Flight(height_m=70)).position[2] == 70


def test_the_sun_shines_the_way_that_the_shadows_fall(world):
    assert world.sun.direction == world.scene.sun_direction
    cast = shadow(box(1, 1, 2), downwards(np.radians(45), 0), z=0).corners
    assert cast.min(axis=(0, 1)) == pytest.approx((-0.5, -0.5, 0))
    assert cast.max(axis=(0, 1)) == pytest.approx((2.5, 0.5, 0))


@pytest.mark.parametrize(("make", "axis"), [(clutter.long_rock, 0), (clutter.upright_rock, 2)])
def test_many_rocks_have_the_build_of_a_person(make, axis):
    rng = np.random.default_rng(0)
    sizes = np.array([np.ptp(make(rng).parts["stone"].hull, axis=0) for _ in range(20)])
    assert ((sizes[:, axis] > 1.3) & (sizes[:, axis] < 2) & (sizes[:, 1] < 0.8)).sum() >= 5
