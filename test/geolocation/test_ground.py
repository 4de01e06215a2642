"""Places on the ground, against scenes whose geometry is known."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from ground_scenes import BARREL, CAR, MARK, MATRIX, PERSON, SIZE, ahead, boxes_of, camera
from scipy.spatial.transform import Rotation

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.ground import LevelGround
from uavdet_ros.geolocation.lens import Lens, lens_of
from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.view import Noise, Pose
from uavdet_ros.perception.detections import Detections

NOISE = Noise(0.5, 1.0, 0.5)


def locate(view, boxes, name="car", fix=None):
    return Locator(NOISE).update(boxes, [name], 1, 0.25, view, fix)


def camera_info(**changes):
    roi = SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)
    fields = {"k": MATRIX.ravel(), "p": np.c_[MATRIX / [[2], [2], [1]], [0, 0, 0]].ravel()}
    fields |= {"d": [], "distortion_model": "", "width": 1280, "height": 720, "roi": roi}
    return SimpleNamespace(**{**fields, "binning_x": 0, "binning_y": 0, **changes})


@pytest.mark.parametrize("tilt", [90, 60, 30, 15])
@pytest.mark.parametrize(
    ("name", "shape", "within_m"), [("car", CAR, 0.7), ("people", PERSON, 0.2)]
)
def test_an_object_is_placed_under_its_middle_from_any_angle(tilt, name, shape, within_m):
    view, places = camera(tilt), ahead(tilt)
    found = locate(view, boxes_of(view, places, shape), name)
    assert np.linalg.norm(found.position - places, axis=1).max() < within_m


@pytest.mark.parametrize("roll", [90, 180])
def test_the_foot_is_found_in_a_picture_that_is_not_upright(roll):
    view, places = camera(30, roll_deg=roll), ahead(30)
    found = locate(view, boxes_of(view, places, PERSON), "people")
    np.testing.assert_allclose(found.position, places, atol=0.2)


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", BARREL),
        ("rational_polynomial", (0.4, -0.1, 0, 0, 0.01, 0.7, 0, 0)),
        ("equidistant", (0.02, -0.01, 0, 0)),
    ],
)
def test_distortion_is_undone(model, distortion):
    view = camera(90, lens=Lens(MATRIX, SIZE, distortion, model))
    places = ahead(90, [(12, 23), (-12, -23)])
    boxes = boxes_of(view, places, MARK)
    np.testing.assert_allclose(locate(view, boxes).position, places, atol=0.15)
    assert np.abs(locate(camera(90), boxes).position - places).max() > 1


def test_binned_cropped_and_rectified_images_take_their_own_part_of_the_calibration():
    ray = np.array([[0.1, -0.2, 1]])
    assert lens_of(camera_info()).pixels(ray).tolist() == [[740, 160]]
    roi = SimpleNamespace(x_offset=100, y_offset=40, width=800, height=600)
    lens = lens_of(camera_info(binning_x=2, binning_y=2, roi=roi))
    assert (lens.pixels(ray).tolist(), lens.size.tolist()) == ([[320, 60]], [400, 300])
    assert lens_of(camera_info(d=BARREL), rectified=True).pixels(ray).tolist() == [[370.25, 80.25]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k": np.zeros(9)}, "not calibrated"),
        ({"k": np.full(9, np.nan)}, "not calibrated"),
        ({"d": [0.1], "distortion_model": "fov"}, "'fov' with 1 coefficients"),
    ],
)
def test_a_calibration_that_cannot_be_used_is_refused(changes, cause):
    with pytest.raises(UavdetError, match=cause):
        lens_of(camera_info(**changes))


def test_a_calibration_is_scaled_to_the_streams_size_unless_the_shape_differs():
    lens = Lens(
        MATRIX * [[1.5], [1.5], [1]] + np.outer([0.25, 0.25, 0], [0, 0, 1]), (1920, 1080), BARREL
    )
    view, places = camera(45, lens=Lens(MATRIX, SIZE, BARREL)), ahead(45)
    found = locate(view._replace(lens=lens.scaled_to(SIZE)), boxes_of(view, places, MARK))
    np.testing.assert_allclose(found.position, places, atol=0.1)
    with pytest.raises(UavdetError, match="for 640x480, and the images are 1280x720"):
        Lens(MATRIX, (640, 480)).scaled_to(SIZE)


def test_the_ellipse_grows_with_the_distance_from_known_ground_and_the_speeds_does_not():
    def after_two_frames(known_at):
        view = camera(45)._replace(ground=LevelGround(0, known_at, slope_sigma=0.1))
        locator, boxes = Locator(NOISE), boxes_of(view, ahead(45)[0])
        return [locator.update(boxes, ["car"], n * 10**8, 0.25, view) for n in (1, 2)][1]

    here, near, far = map(after_two_frames, [(40, 0), (0, 0), (-960, 0)])
    sigmas = [each.covariance[0, 0, 0] ** 0.5 for each in (here, near, far)]
    assert sigmas == pytest.approx([1.8, 4.1, 47], rel=0.1)
    np.testing.assert_allclose(here.velocity_covariance, far.velocity_covariance)


def test_a_ray_at_or_above_the_horizon_gives_no_position():
    boxes = Detections([[600, y - 5, 610, y + 5] for y in (100, 360, 600)], [0.9] * 3, [0] * 3)
    found = locate(camera(0), boxes, fix=Fix(np.zeros(3), 47, 8, 400))
    assert len(found.tracks.ids) == 3
    for values in (found.position, found.geodetic):
        assert np.isfinite(values).all(axis=1).tolist() == [False, False, True]
    assert np.isnan(locate(camera(0, (0, 0, -5)), boxes).position).all()


def test_without_a_view_there_are_tracks_and_no_positions():
    found = locate(None, boxes_of(camera(60), ahead(60)))
    assert found.tracks.ids.tolist() == [1, 2, 3] and np.isnan(found.position).all()


def test_the_covariance_grows_with_range_and_along_a_shallow_ray():
    def sigmas(tilt, height):
        view = camera(tilt, (0, 0, height))
        found = locate(view, boxes_of(view, ahead(tilt)[0] * height / 40))
        return np.sqrt(found.covariance[0].diagonal()[:2])

    assert (sigmas(90, 120) > 2 * sigmas(90, 40)).all()
    along, across = sigmas(20, 40)
    assert along > 2.5 * across > 2.5 * sigmas(90, 40)[1]


@pytest.mark.parametrize("tilt", [90, 60, 30])
def test_the_ellipses_hold_95_percent_of_the_truth_under_the_stated_noise(tilt):
    view, places, random, inside = camera(tilt), ahead(tilt), np.random.default_rng(0), []
    xyxy = boxes_of(view, places).xyxy
    for error in random.normal(size=(500, 7)):
        turn = Rotation.from_rotvec(np.radians(error[:3])).as_matrix()
        pose = Pose(turn @ view.pose.rotation, view.pose.position + error[3:6] / 2)
        found = view._replace(pose=pose, ground=LevelGround(error[6] / 2)).place(
            xyxy, np.full(3, 2.3), NOISE
        )
        miss = (found.position - places)[:, :2, None]
        inside += list((miss * np.linalg.solve(found.covariance[:, :2, :2], miss)).sum(1) < 5.991)
    assert 0.93 < np.mean(inside) < 0.98


@pytest.mark.parametrize("rate_hz", [2, 30])
def test_velocity_is_over_the_ground_however_the_aircraft_moves(rate_hz):
    locator, speeds = Locator(NOISE), np.array([(0, 0, 0), (6, -3, 0), (0, 0, 0)])
    for time_s in np.arange(0, 2.1, 1 / rate_hz):
        view = camera(60, (4 * time_s, 0, 40 + time_s), yaw_deg=10 * np.sin(3 * time_s))
        boxes = boxes_of(view, ahead(60, [(4, 0), (0, 8), (3, -8)]) + speeds * time_s)
        found = locator.update(boxes, ["car"], round(time_s * 1e9), 0.25, view)
    assert found.tracks.ids.tolist() == [1, 2, 3]
    np.testing.assert_allclose(found.velocity, speeds, atol=0.3)
    assert (found.velocity_covariance[:, 0, 0] < 4).all()


def test_a_fix_gives_latitude_longitude_and_altitude():
    view = camera(90, (100, 200, 40))
    boxes = boxes_of(view, (110, 190, 0), MARK)
    (found,) = locate(view, boxes, fix=Fix(view.pose.position, 60, 8, 540)).geodetic
    # At 60 degrees north, a degree is 111,412 m of latitude and 55,800 m of longitude.
    np.testing.assert_allclose(found[:2], [60 - 10 / 111_412, 8 + 10 / 55_800], atol=2e-6, rtol=0)
    assert found[2] == pytest.approx(500, abs=0.01)
    (found,) = locate(view, boxes, fix=Fix(view.pose.position, 60, 8, np.nan)).geodetic
    assert np.isnan(found).tolist() == [False, False, True]


def test_what_is_held_stays_flat_while_objects_come_and_go():
    locator, random, sizes = Locator(NOISE), np.random.default_rng(0), []
    for index in range(400):
        if index % 4 == 0:
            places = ahead(90, random.uniform(-12, 12, (20, 2)))
        boxes = boxes_of(camera(90), places, PERSON)
        found = locator.update(boxes, ["people"], index * 200_000_000, 0.25, camera(90))
        sizes.append(len(pickle.dumps(locator)))
    assert found.tracks.ids.max() > 1000
    assert max(sizes[300:]) < 1.2 * max(sizes[:100])
