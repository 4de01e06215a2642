"""The countryside on hills: what stands on them, what they hide, and the route over them."""

from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uavdet_ros.simulation.flight import Pose, gimbal, search_view
from uavdet_ros.simulation.gazebo import Programs, private_transport
from uavdet_ros.simulation.lockstep import Stepper
from uavdet_ros.simulation.options import HEIGHTS_M, Flight
from uavdet_ros.simulation.scenery.countryside.hills import hills
from uavdet_ros.simulation.scenery.countryside.layout import GROUND_Z, RADIUS_M
from uavdet_ros.simulation.scenery.shapes import Mesh, polar, unit
from uavdet_ros.simulation.truth import whole_box
from uavdet_ros.simulation.world import World

FLIGHT = Flight(seed=1, height_m=HEIGHTS_M[0], tilt_deg=30, rate_hz=1, scenery="hills")


@pytest.fixture(scope="module")
def world():
    return World.for_route(FLIGHT)


def above_ground_m(world, points):
    return points[..., 2] - world.scene.relief.height(points[..., :2])


def mesh_of(world, *surfaces):
    parts = world.scene.scenery.items()
    return Mesh.join(mesh for name, each in parts if name.startswith(surfaces) for mesh in each)


def outline(actor, time_s):
    motion = actor.motion
    return motion.rotation_at(time_s).apply(actor.mesh().hull) + motion.position_at(time_s)


@pytest.mark.parametrize("number", [0, 1, 2, 2**31 - 1])
def test_hills_are_level_at_the_take_off_point_and_far_from_level_among_the_people(number):
    relief, angles = hills(number), np.linspace(0, 2 * np.pi, 50)
    assert not relief.height(polar(np.linspace(0, 5.5, 50), 9 * angles)).any()
    assert 8 < np.ptp(relief.height(polar(RADIUS_M, angles))) < 30
    assert not np.array_equal(relief.heights_m, hills(number + 1).heights_m)


def test_the_heights_are_those_of_the_ground_that_is_drawn(world):
    (ground,) = world.scene.scenery["ground"]
    inside = np.array((0.6, 0.3, 0.1)) @ ground.corners
    assert above_ground_m(world, inside) == pytest.approx(np.full(len(inside), GROUND_Z))
    facing = unit(np.cross(*(ground.corners[:, 1:] - ground.corners[:, :1]).swapaxes(0, 1)))
    assert (facing * ground.normals[:, 0]).sum(axis=1).min() > 0.9


def test_the_pond_is_level_and_no_ground_shows_through_the_track(world):
    assert np.ptp(mesh_of(world, "shore").corners[..., 2]) == 0
    clear = above_ground_m(world, mesh_of(world, "track").corners.mean(axis=1))
    assert GROUND_Z < clear.min() <= clear.max() < 0


@pytest.mark.parametrize("time_s", [0, 7, 86_400])
def test_everyone_stays_on_the_ground_and_what_moves_stays_on_the_track(world, time_s):
    motions = [actor.motion for actor in world.scene.actors]
    places = np.array([motion.position_at(time_s) for motion in motions])
    assert np.abs(above_ground_m(world, places)).max() < 1e-6
    assert np.ptp(places[:, 2]) > 8
    reach = np.hypot(*places[[motion.speed_m_s > 0 for motion in motions], :2].T)
    assert len(reach) > 10 and 29 < reach.min() < reach.max() < 32.3


def test_people_who_stand_are_upright_and_the_rest_lie_along_the_slope(world):
    for actor in world.scene.actors:
        motion = actor.motion
        normal = unit(np.append(-world.scene.relief.slope(motion.position_at(5)[:2]), 1))
        stands = actor.model.class_name == "pedestrian" and not motion.speed_m_s
        up = motion.rotation_at(5).apply((0, 0, 1))
        assert up == pytest.approx((0, 0, 1) if stands else normal, abs=1e-6)


def test_rocks_rest_on_the_ground(world):
    heights = above_ground_m(world, mesh_of(world, "stone").corners)
    assert -1 < heights.min() < 0 < np.median(heights) < heights.max() < 3


def test_the_lowest_route_clears_the_ground_and_the_trees(world):
    route = np.array([world.drone.position_at(time_s) for time_s in np.arange(0, 20, 0.2)])
    assert above_ground_m(world, route).min() == pytest.approx(FLIGHT.height_m, abs=0.05)
    trees = mesh_of(world, "leaves", "wood").corners[:, 0]
    assert trees[np.hypot(*trees[:, :2].T) < 25, 2].max() < world.drone.z - 3


def test_a_data_sets_views_keep_their_height_above_the_hills(world):
    views = [search_view(world.scene, FLIGHT).position for _ in range(10)]
    assert above_ground_m(world, np.array(views)).min() == pytest.approx(FLIGHT.height_m)


def behind_a_hill(world, camera, time_s):
    """The actors in the camera's field of whom the ground hides every part."""
    hidden = set()
    for identity, actor in enumerate(world.scene.actors):
        box = whole_box(actor, time_s, camera)
        if (box > 0).all() and (box < (1280, 720) * 2).all():
            ends = outline(actor, time_s)[:, None]
            rays = ends + np.linspace(0, 1, 60)[:, None] * (camera.position - ends)
            if (above_ground_m(world, rays).min(axis=1) < -0.1).all():
                hidden.add(identity)
    return hidden


def test_gazebo_shows_everyone_where_the_truth_has_them_and_nobody_behind_a_hill(gazebo, world):
    angles = np.linspace(0, 2 * np.pi, 24)
    hollow = min(angles, key=lambda angle: world.scene.relief.height(polar(55, angle)))
    low = np.append(polar(55, hollow), world.scene.relief.height(polar(55, hollow)) + 6)
    level = Rotation.from_euler("ZY", (hollow + np.pi, -np.radians(world.tilt_deg)))
    with closing(Programs(private_transport())) as programs:
        stepper = Stepper(programs, world)
        on_route = stepper.shoot()
        stepper.move_drone(Pose(low, level))
        from_below = stepper.shoot()

    time_s, camera = on_route.stamp_ns / 1e9, on_route.drone * gimbal(world.tilt_deg)
    assert on_route.drone.position == pytest.approx(world.fixes(on_route.stamp_ns).popitem()[1])
    for moves in (True, False):
        misfits = [
            np.abs(whole_box(actor, time_s, camera) - each.xyxy).max()
            for each in on_route.truth
            for actor in [world.scene.actors[each.identity]]
            if not each.ignored and bool(actor.motion.speed_m_s) == moves
        ]
        assert misfits and np.median(misfits) < 1.5

    hidden = behind_a_hill(world, from_below.drone * from_below.gimbal, from_below.stamp_ns / 1e9)
    shown = {each.identity for each in from_below.truth}
    assert len(hidden) > 10 and len(shown) > 10
    assert not hidden & shown
