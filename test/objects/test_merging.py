"""One object for each real thing, on made-up flights whose poses are wrong."""

import numpy as np
import pytest
from ground_scenes import CAR, HOME, PERSON, camera
from made_up_flights import Flight, car_park, on_the_ground

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.ground import LevelGround
from uavdet_ros.objects.inventory import Inventory

ROW = car_park(1, 8, corner=(0, -9))


@pytest.mark.parametrize("offset", [(0, 2.5), (0, -3.5), (2, 2)])
def test_a_row_of_cars_stays_itself_though_a_still_is_off_by_more_than_their_spacing(offset):
    flight = Flight(jitter=0.3)
    flight.still(camera(90), ROW)
    flight.offset, flight.classes = np.array(offset), (0, 1)
    flight.still(camera(90, (3, 2, 40), 180), ROW)
    objects = flight.inventory.objects()
    assert [each.sightings for each in objects] == [2] * 8
    assert np.abs(on_the_ground(objects) - ROW[:, :2] - np.array(offset) / 2).max() < 1
    assert {each.speed_mps for each in objects} == {None}


def test_stills_that_each_show_a_part_of_a_car_park_give_each_car_once():
    flight = Flight(found=0.9)
    cars = car_park(4, 20, flight.random, filled=0.8)
    for x in range(-8, 36, 10):
        for y in range(-10, 60, 20):
            flight.offset = flight.random.normal(0, 1, 2)
            flight.still(camera(90, (x, y, 40)), cars)
    assert len(flight.inventory.objects()) == len(cars)


@pytest.mark.parametrize("ground_m", [0, 8, -8])
def test_the_grounds_unknown_height_cancels_between_opposite_views(ground_m):
    flight, unknown, sigmas = Flight(jitter=0.3), LevelGround(0, sigma_m=10), []
    for y in (-14, -13, 14, 13):
        flight.still(camera(90, (0, y, 40))._replace(ground=unknown), [(0, 0, ground_m)])
        [found] = flight.inventory.objects()
        assert np.linalg.norm(on_the_ground([found])) < 2 * found.sigma_m
        assert np.linalg.eigvalsh(found.covariance).min() > 0
        sigmas.append(found.sigma_m)
    assert sigmas[1] > 0.9 * sigmas[0]
    assert ground_m or sigmas[-1] < 0.4 * sigmas[0]


@pytest.mark.parametrize(
    ("rate_hz", "jitter", "hill_m"), [(1, 0, 0), (1, 0.7, 0), (None, 0.7, 0), (None, 0.7, 8)]
)
def test_a_search_far_from_take_off_lists_each_person_once_without_terrain(rate_hz, jitter, hill_m):
    flight = Flight(jitter=jitter, found=0.9)
    flight.shape, flight.classes = PERSON, (2,)
    grid = np.mgrid[600:770:10, 5:70:10].reshape(2, -1).T
    x, y = (grid + flight.random.uniform(-4, 4, grid.shape)).T
    people = np.column_stack([x, y, hill_m * np.sin(x / 90) * np.cos(y / 70)])
    flight.search((600, 0), 7, people, rate_hz)
    assert len(flight.inventory.objects()) == pytest.approx(len(people), rel=0.03)


def test_a_second_pass_over_a_car_park_adds_no_cars_and_no_false_certainty():
    flight = Flight(found=0.9, jitter=0.3)
    cars, flight.classes = car_park(3, 12, flight.random, filled=0.8), (0, 0, 1)
    flight.fly((7, -20), (7, 50), cars, rate_hz=3, speed=8)
    first = flight.inventory.objects()
    flight.offset, flight.time_s = np.array((0.5, 2.5)), 60
    flight.fly((7, 50), (7, -20), cars, rate_hz=3, speed=8)
    second = flight.inventory.objects()
    assert len(first) == len(cars)
    assert [each.id for each in second] == [each.id for each in first]
    assert all(each.first_ns < 20e9 < each.last_ns and each.speed_mps == 0 for each in second)
    assert min(each.sigma_m for each in first) > 0.85  # as for one frame
    misses = np.linalg.norm(on_the_ground(second)[:, None] - cars[:, :2], axis=2).min(axis=1)
    assert (misses < 2 * np.array([each.sigma_m for each in second])).all()


def test_two_boxes_in_one_frame_are_two_objects_however_close():
    flight = Flight()
    flight.shape, flight.classes = PERSON, (2, 3)
    flight.still(camera(90), [(0, 0, 0)])
    flight.still(camera(90), [(0, 0, 0), (0, 0.6, 0)])
    assert sorted(each.sightings for each in flight.inventory.objects()) == [1, 2]


def test_a_person_where_a_car_was_is_not_that_car():
    flight = Flight()
    for flight.classes in ((0,), (2,)):
        flight.still(camera(90), [(0, 0, 0)])
    assert [each.class_name for each in flight.inventory.objects()] == ["car", "pedestrian"]


@pytest.mark.parametrize(("shape", "class_", "speed"), [(CAR, 0, 10), (PERSON, 2, 1.4)])
def test_what_moves_has_a_speed_and_is_one_object_though_it_is_hidden_for_a_while(
    shape, class_, speed
):
    flight = Flight(jitter=0.3)
    flight.shape, flight.classes = shape, (class_,)
    flight.fly(
        (0, 0), (18 * speed, 0), lambda s: [(speed * s, 3, 0)] * (not 7 < s < 11), 3, speed=speed
    )
    [found] = flight.inventory.objects()
    assert found.speed_mps == pytest.approx(speed, rel=0.15)
    assert found.course_deg == pytest.approx(90, abs=10)
    assert found.position[0] == pytest.approx(18 * speed, abs=1.5 + speed / 3)


def test_a_group_that_walks_does_not_make_a_bystander_move():
    flight = Flight(jitter=0.3)
    flight.shape, flight.classes = PERSON, (2,)
    group = np.array([(-8, 4 * y, 0) for y in range(5)])
    for time_s in np.arange(0, 12, 0.5):
        flight.film(camera(90), [*(group + np.array((1.4 * time_s, 0, 0))), (0, -6, 0)], 0.5)
    speeds = sorted(each.speed_mps for each in flight.inventory.objects())
    assert speeds == pytest.approx([0] + [1.4] * 5, abs=0.3)


def test_predicted_boxes_are_not_sightings():
    flight = Flight(jitter=0)
    for there in [True] * 10 + [False] * 2:
        flight.film(camera(90), [(0, 0, 0)] * there + [(-12, -20, 0)], 0.1)
    assert sorted(each.sightings for each in flight.inventory.objects()) == [10, 12]


def test_without_a_pose_each_track_or_box_is_an_unplaced_object():
    flight = Flight()
    flight.has_pose = False
    for _ in range(5):
        flight.film(camera(90), ROW[:2], 0.2)
    flight.still(camera(90), ROW[:2])
    objects = flight.inventory.objects()
    assert [each.sightings for each in objects] == [5, 5, 1, 1]
    assert {(o.position, o.latitude, o.sigma_m, o.speed_mps) for o in objects} == {(None,) * 4}


@pytest.mark.parametrize("cause", ["restart", "dropout", "reset"])
def test_an_object_first_seen_without_a_pose_merges_into_the_known_one(tmp_path, cause):
    flight = Flight(jitter=0)
    for _ in range(5):
        flight.film(camera(90), ROW[:1], 0.2)
    if cause == "restart":
        flight.inventory.save(tmp_path / "state")
        flight = Flight(jitter=0, inventory=Inventory.load(tmp_path / "state"))
    flight.has_pose, flight.fix, flight.time_s = False, None, 20
    for _ in range(5):
        flight.film(camera(90), ROW[:1], 0.2)
    assert [each.id for each in flight.inventory.changes().changed] == [1, 2]

    flight.offset = np.array((30.0 * (cause == "reset"), 0))
    flight.has_pose, flight.fix = True, Fix(np.append(flight.offset, 0), *HOME)
    for _ in range(5):
        flight.film(camera(90), ROW[:1], 0.2)
    assert [(each.id, each.sightings) for each in flight.inventory.objects()] == [(1, 15)]
    assert flight.inventory.changes().removed == {2: 1}


def test_without_a_fix_two_sources_have_nothing_in_common():
    flight = Flight()
    flight.fix = None
    for _ in range(2):
        flight.still(camera(90), ROW[:1])
    earlier, later = flight.inventory.objects()
    assert earlier.position is None and earlier.sigma_m > 0
    assert later.position == pytest.approx(ROW[0], abs=2) and later.latitude is None


@pytest.mark.parametrize("place", [(-33.9, 151.2), (47.3, 8.3), (-16.8, 179.99999)])
def test_places_far_from_the_first_are_as_exact(place):
    flight = Flight(jitter=0)
    flight.still(camera(90), ROW)
    flight.fix = Fix(np.zeros(3), *place, np.nan, 0.7)
    for _ in range(2):
        flight.still(camera(90), ROW)
    far = flight.inventory.objects()[8:]
    found = np.array([(each.latitude, each.longitude) for each in far])
    assert np.abs(found - flight.fix.geodetic(ROW)[:, :2]).max() < 1e-6
    assert {(each.sightings, each.altitude) for each in far} == {(2, None)}
