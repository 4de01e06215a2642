"""Ordinary set-ups give a right position, or none and the cause. 40 m up, 45 degrees down."""

from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from ground_scenes import MATRIX, SIZE, ahead, body_rotation, boxes_of, camera, geodetic
from scipy.spatial.transform import Rotation

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.view import OPTICAL_TO_BODY, Noise
from uavdet_ros.telemetry import mounting
from uavdet_ros.telemetry.aircraft import VERTICAL, Aircraft
from uavdet_ros.telemetry.mounting import parse_mount
from uavdet_ros.telemetry.series import Unknown
from uavdet_ros.telemetry.views import view_of

SECOND = 10**9
MARK = (0.05, 0.05, 0)
LEVEL, ORIGIN = (0, 0, 0, 1), (0, 0, 0)
FLIPPED = Rotation.from_euler("X", 180, degrees=True)


def place(aircraft, scene, stamp_ns=SECOND, frame="camera", places=None):
    """Return the largest error in placing what `scene` shows, the places and the record."""
    places = ahead(45) if places is None else np.array(places)
    record = aircraft.record(frame, stamp_ns)
    view, _ = view_of(record, Lens(MATRIX, SIZE), None, 0.1)
    found = view.place(boxes_of(scene, places, MARK).xyxy, np.ones(len(places)), Noise(0.5, 1, 0.5))
    return np.linalg.norm(found.position - places, axis=1).max(), found, record


def flying(mount="0,0,0,0,45,0"):
    return Aircraft(body_source="/odom", mount=parse_mount(mount) if mount else None)


def report(aircraft, stamp_ns, position=(0, 0, 40), attitude=LEVEL):
    aircraft.add_position(stamp_ns, position)
    aircraft.add_attitude(stamp_ns, attitude)


def test_a_fixed_camera_goes_with_the_body():
    aircraft, body = flying("1,0,-0.5,0,35,0"), body_rotation(10, 20)
    report(aircraft, SECOND, attitude=body.as_quat())
    scene = camera(45, body.apply((1, 0, -0.5)) + np.array([0, 0, 40]), yaw_deg=20)
    assert place(aircraft, scene)[0] < 0.15


@pytest.mark.parametrize(
    "text", ["45", "0,0,0,0,45", "0 0 0 0 45 0", "0,0,0,0,nan,0", "0,450,0,0,0,0"]
)
def test_a_mount_that_is_not_six_sensible_numbers_is_refused(text):
    with pytest.raises(UavdetError, match="x,y,z,roll,pitch,yaw"):
        parse_mount(text)


YAW_FLAGS = {
    0: "vehicle",
    mounting.YAW_LOCK: "earth",
    mounting.YAW_IN_VEHICLE_FRAME: "vehicle",
    mounting.YAW_IN_VEHICLE_FRAME | mounting.YAW_LOCK: "vehicle",
    mounting.YAW_IN_EARTH_FRAME: "earth",
    mounting.YAW_IN_EARTH_FRAME | mounting.YAW_LOCK: "earth",
}


@pytest.mark.parametrize(
    ("yaw", "pitch_lock", "roll_lock"),
    list(product(YAW_FLAGS, (0, mounting.PITCH_LOCK), (0, mounting.ROLL_LOCK))),
)
@pytest.mark.parametrize("tilt", [45, 90])
def test_a_stabilised_camera_in_a_tilting_aircraft(yaw, pitch_lock, roll_lock, tilt):
    """The gimbal's message is worked out here as MAVLink defines it, north, east and down."""

    def ned(heading, pitch, roll):
        return Rotation.from_euler("ZYX", [heading, pitch, roll], degrees=True)

    aircraft, scene = flying(mount=None), camera(tilt, yaw_deg=10)
    for step, (heading, pitch, roll) in enumerate([(60, -10, 0), (120, 15, 25), (-170, -20, -30)]):
        stamp_ns = (1 + step) * SECOND
        report(aircraft, stamp_ns, attitude=body_rotation(-pitch, 90 - heading, roll).as_quat())
        base = ned(heading, 0 if pitch_lock else pitch, 0 if roll_lock else roll)
        told = base.inv() * ned(80, -tilt, 0)
        if YAW_FLAGS[yaw] == "earth":
            told = ned(heading, 0, 0) * told
        aircraft.add_gimbal(stamp_ns, np.roll(told.as_quat(), 1), yaw | pitch_lock | roll_lock)
        assert place(aircraft, scene, stamp_ns, places=ahead(tilt))[0] < 0.15


def test_a_gimbal_that_falls_silent_or_fails_leaves_no_position():
    aircraft = flying(mount=None)
    report(aircraft, SECOND)
    with pytest.raises(Unknown, match="give camera_mount"):
        aircraft.record("camera", SECOND)
    aircraft.add_gimbal(SECOND, (1, 0, 0, 0), 12)
    report(aircraft, 4 * SECOND)
    with pytest.raises(Unknown, match=r"the gimbal's attitude is 3\.0 s older"):
        aircraft.record("camera", 4 * SECOND)
    aircraft.refuse("gimbal", "its motor has failed")
    with pytest.raises(Unknown, match="its motor"):
        aircraft.record("camera", 4 * SECOND)


@pytest.mark.parametrize("turned_to_flu", [True, False])
@pytest.mark.parametrize("yaw_deg", [0, 90])
def test_mavross_tf_of_a_gimbal_is_refused(turned_to_flu, yaw_deg):
    aircraft = Aircraft()
    gimbal = Rotation.from_euler("ZY", [yaw_deg, -45], degrees=True).as_quat()
    aircraft.tree.add("map", "base_link", SECOND, (0, 0, 40), body_rotation(10).as_quat())
    aircraft.tree.add("base_link", "base_link_frd", None, ORIGIN, FLIPPED.as_quat())
    aircraft.tree.add("base_link_frd", "gimbal_154", SECOND, ORIGIN, gimbal)
    turn = FLIPPED.as_quat() if turned_to_flu else LEVEL
    aircraft.tree.add("gimbal_154", "camera_link", None, ORIGIN, turn)
    with pytest.raises(Unknown, match=r"hangs the gimbal under the body.*pose_topic"):
        aircraft.record("camera_link", SECOND)


def through_tf(frame, rotation, axes="auto", body=LEVEL):
    aircraft = Aircraft(camera_axes=axes)
    aircraft.tree.add("map", "base_link", SECOND, (0, 0, 40), body)
    aircraft.tree.add("base_link", frame, None, ORIGIN, rotation.as_quat())
    return aircraft


@pytest.mark.parametrize("tilt", [20, 32, 45, 70, 90])
@pytest.mark.parametrize(("frame", "is_optical"), [("camera", False), ("camera_link", True)])
def test_axes_that_a_frames_name_hides_are_found_from_how_it_lies(tilt, frame, is_optical):
    to_frame = Rotation.from_matrix(OPTICAL_TO_BODY if is_optical else np.eye(3))
    aircraft = through_tf(frame, body_rotation(tilt) * to_frame)
    assert place(aircraft, camera(tilt), frame=frame, places=ahead(tilt))[0] < 0.3
    assert f"camera_axes:={'optical' if is_optical else 'body'}" in aircraft.doubts[0]
    # The finding holds when the aircraft tilts so far that it would not be made.
    aircraft.tree.add("map", "base_link", 2 * SECOND, (0, 0, 40), body_rotation(30).as_quat())
    assert place(aircraft, camera(tilt + 30), 2 * SECOND, frame, ahead(tilt + 30))[0] < 0.3


def test_one_steep_roll_does_not_change_axes_that_level_flight_has_settled():
    aircraft = through_tf("camera_link", body_rotation(0))
    for step, roll_deg in enumerate([0, 0, 0, 75, -75, 0]):
        attitude = body_rotation(0, roll_deg=roll_deg).as_quat()
        aircraft.tree.add("map", "base_link", SECOND + step, (0, 0, 40), attitude)
        with suppress(Unknown):
            aircraft.record("camera_link", SECOND + step)
        assert not aircraft.doubts
    assert aircraft.record("camera_link", SECOND + step).camera.pose.rotation[0, 2] == 1


def test_a_forward_right_down_frame_is_noticed_against_the_body():
    with pytest.raises(Unknown, match="upside down"):
        through_tf("gimbal_link", body_rotation(60, roll_deg=180)).record("gimbal_link", SECOND)


def test_a_level_mount_with_no_gimbal_and_a_pose_of_another_frame_are_doubted():
    aircraft = flying("0.1,0,0,0,0,0")
    report(aircraft, SECOND)
    aircraft.record("camera", SECOND)
    assert "no gimbal reports" in aircraft.doubts[0]

    aircraft = flying()
    aircraft.pose_frame = "imu"
    report(aircraft, SECOND, attitude=FLIPPED.as_quat())
    aircraft.record("camera", SECOND)
    assert "that of 'imu'" in aircraft.doubts[0]
    aircraft.tree.add("base_link", "imu", None, ORIGIN, FLIPPED.as_quat())
    assert place(aircraft, camera(45))[0] < 0.15 and not aircraft.doubts


def test_an_upside_down_camera_is_refused_unless_its_axes_are_given():
    rotation, scene = body_rotation(45, roll_deg=180), camera(45, roll_deg=180)
    with pytest.raises(Unknown, match="upside down"):
        through_tf("camera_link", rotation).record("camera_link", SECOND)
    assert place(through_tf("camera_link", rotation, "body"), scene, frame="camera_link")[0] < 0.15


@pytest.mark.parametrize(("pitch", "roll"), [(35, 0), (-35, 0), (0, 55), (0, -55)])
@pytest.mark.parametrize("tilt", [30, 90])
def test_an_aircrafts_own_bank_and_pitch_are_no_fault(pitch, roll, tilt):
    body = body_rotation(pitch, roll_deg=roll).as_quat()
    aircraft = through_tf("camera_link", body_rotation(tilt), body=body)
    aircraft.record("camera_link", SECOND)
    assert not aircraft.doubts


def fly_with_fixes(aircraft, turn_deg, steps=30, noise_m=0.0, seed=0):
    """Fly along x at 5 m/s, and return how far off each frame's latitude and longitude are."""
    random, errors = np.random.default_rng(seed), []
    for step in range(steps):
        stamp_ns, position = (step + 5) * SECOND // 5, np.array([step, 0.0, 40])
        report(aircraft, stamp_ns, position)
        aircraft.add_fix(stamp_ns, *geodetic(position + random.normal(0, noise_m, 3), turn_deg))
        fix, target = aircraft.record("camera", stamp_ns).fix, position + np.array([40, 0, -40])
        miss = fix and (fix.geodetic(target[None])[0] - geodetic(target, turn_deg))[:2]
        errors.append(None if fix is None else np.linalg.norm(miss * (111_200, 76_000)))
    return errors


@pytest.mark.parametrize("turn_deg", [30, -100, 180, 4])
def test_a_world_that_is_turned_from_north_is_measured(turn_deg):
    aircraft = flying()
    aircraft.faces_north = False
    errors = fly_with_fixes(aircraft, turn_deg)
    assert errors[0] is None and errors[-1] < 0.1
    assert all(error is None or error < 1 for error in errors[22:])


def test_a_turned_world_that_claims_to_face_north_is_corrected_within_a_few_metres():
    errors = fly_with_fixes(flying(), 30)
    assert errors[0] > 20 and max(errors[10:]) < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_a_receivers_noise_does_not_turn_the_world(seed):
    aircraft = flying()
    assert max(fly_with_fixes(aircraft, 0, 100, noise_m=1, seed=seed)) < 5
    assert aircraft.north.is_measured and aircraft.north.turn_rad == 0


def test_late_fixes_on_a_circle_do_not_turn_the_world():
    def on_circle(time_s):
        return 30 * np.cos(time_s / 3), 30 * np.sin(time_s / 3), 40

    aircraft = flying()
    for step in range(5, 200):
        report(aircraft, step * SECOND // 5, on_circle(step / 5))
        aircraft.add_fix(step * SECOND // 5, *geodetic(on_circle(step / 5 - 0.2)))
        assert aircraft.record("camera", step * SECOND // 5).fix.turn_rad == 0


@pytest.mark.parametrize("step_m", [1, 20])
def test_a_fix_that_is_frozen_expired_or_at_zero_gives_no_latitude(step_m):
    aircraft = flying()
    for step in range(6):
        report(aircraft, step * SECOND // 5, (step * step_m, 0, 40))
        aircraft.add_fix(step * SECOND // 5, 47, 8, 490)
        fix = aircraft.record("camera", step * SECOND // 5).fix
    assert fix is None and "do not move as the pose does" in aircraft.fix_problem

    aircraft = flying()
    aircraft.add_fix(SECOND, 47, 8, 490)
    for second, has_fix in ((1, True), (5, True), (7, False)):
        report(aircraft, second * SECOND)
        assert (aircraft.record("camera", second * SECOND).fix is not None) == has_fix
    assert "6 s older" in aircraft.fix_problem
    aircraft.add_fix(7 * SECOND, 0, 0, 0)
    assert aircraft.record("camera", 7 * SECOND).fix is None and "at 0, 0" in aircraft.fix_problem


def with_ranges(flight):
    """Take rows of x, z and the reading. Return the aircraft and the last frame's ground."""
    aircraft = flying()
    for step, (x, z, distance_m) in enumerate(flight):
        stamp_ns = (step + 10) * SECOND // 10
        report(aircraft, stamp_ns, (x, 0, z))
        aircraft.add_range(stamp_ns, distance_m)
        record = aircraft.record("camera", stamp_ns)
    return aircraft, view_of(record, Lens(MATRIX, SIZE), None, 0.1)[0].ground


@pytest.mark.parametrize(
    "flight",
    [
        [(x, 40, 12) for x in range(300)],
        [(500 + x, 40, 12 + 0.2 * np.sin(x * x)) for x in range(300)],
        [(0, 40, 12 + 0.1 * (-1) ** n) for n in range(30)],
        [(0, z, min(z, 12)) for z in np.arange(1, 40, 0.05)],
        [(0, z, min(z, 12 + 0.1 * (-1) ** n)) for n, z in enumerate(np.arange(1, 40, 0.3))],
        [(0, z, z if z < 30 else 0.3) for z in np.arange(1, 40, 0.3)],
    ],
    ids=[
        "in flight",
        "far out",
        "with noise",
        "after a slow climb",
        "after a noisy climb",
        "at its minimum",
    ],
)
def test_a_rangefinder_that_is_out_of_range_is_named_and_not_believed(flight):
    aircraft, ground = with_ranges(flight)
    assert abs(ground.z) < 0.7
    assert "as if out of range" in aircraft.range_problem


@pytest.mark.parametrize(
    ("flight", "z"),
    [
        ([(x, 60, 60 - 0.3 * x) for x in range(100)], 29),
        ([(x, 40 + 0.2 * x, 40 + 0.1 * (-1) ** x) for x in range(100)], 19.5),
        ([(0, z, z + 25) for z in np.arange(10, 15, 0.1)], -25),
        ([(0, 40, 12)] * 9 + [(0, z, min(z, 12)) for z in np.arange(40, 8, -0.2)], 0),
    ],
    ids=["a hillside", "following it", "an origin far off the ground", "back in range"],
)
def test_a_rangefinder_that_works_sets_the_ground(flight, z):
    aircraft, ground = with_ranges(flight)
    assert ground.z == pytest.approx(z, abs=0.5) and aircraft.range_problem is None


def test_a_sudden_rise_may_be_trees_and_widens_the_ellipse_until_the_ground_falls_again():
    meadow, trees = [(x, 40, 40) for x in range(10)], [(x, 40, 32) for x in range(10, 20)]
    assert with_ranges(meadow + trees)[1].sigma_m == pytest.approx(8, abs=0.5)
    wood = [(x, 40, 20 + 1.5 * np.sin(x)) for x in range(10, 80)]
    assert with_ranges(meadow + wood)[1].sigma_m > 12
    assert with_ranges(meadow + trees + [(x, 40, 40) for x in range(20, 30)])[1].sigma_m == 0


def test_a_range_allows_for_the_bodys_tilt_and_expires():
    aircraft = flying()
    for second, reading in ((1, (33 / np.cos(0.3),)), (2, (33, VERTICAL)), (5, None)):
        report(aircraft, second * SECOND, attitude=Rotation.from_euler("Y", 0.3).as_quat())
        if reading:
            aircraft.add_range(second * SECOND, *reading)
        assert aircraft.record("camera", second * SECOND).measured_ground[2] == pytest.approx(7)
    assert "readings have stopped" in aircraft.range_problem


@pytest.mark.parametrize("through", ["tf", "pose"])
def test_a_pose_at_1_hz_places_every_frame_of_a_turn_within_a_wider_ellipse(through):
    aircraft, sigmas = (
        Aircraft(mount=parse_mount("0,0,0,0,45,0")) if through == "tf" else flying(),
        [],
    )
    for stamp_ns in range(SECOND, 6 * SECOND, SECOND // 5):
        angle = 0.1 * stamp_ns / SECOND
        position, yaw_deg = (50 * np.sin(angle), 50 - 50 * np.cos(angle), 40), np.degrees(angle)
        if stamp_ns % SECOND == 0:
            pose = position, body_rotation(0, yaw_deg).as_quat()
            aircraft.tree.add("map", "base_link", stamp_ns, *pose)
            report(aircraft, stamp_ns, *pose)
        target = np.add(position, (40 * np.cos(angle), 40 * np.sin(angle), -40))
        error, found, _ = place(aircraft, camera(45, position, yaw_deg), stamp_ns, places=[target])
        sigmas.append(found.frame_covariance[0, 1, 1] ** 0.5)
        assert error < (0.6 if stamp_ns >= 2 * SECOND else sigmas[-1])
    assert sigmas[9] > 3 * sigmas[5]
    assert aircraft.rate_hz("camera") == pytest.approx(1)
    with pytest.raises(Unknown, match=r"2\.0 s older than the image"):
        aircraft.record("camera", 7 * SECOND)


def test_another_frames_clock_or_a_loop_in_tf_costs_nothing():
    aircraft = through_tf("camera_link", body_rotation(45))
    for parent, child, stamp_ns in (
        ("map", "pad", 9),
        ("map", "pad", 0),
        ("a", "b", 0),
        ("b", "a", 0),
    ):
        aircraft.tree.add(parent, child, stamp_ns * SECOND, ORIGIN, LEVEL)
    aircraft.tree.add("map", "base_link", SECOND + 1, (np.nan, 0, 0), (0, 0, 0, 0))
    assert place(aircraft, camera(45), frame="/camera_link")[0] < 0.15
    with pytest.raises(Unknown, match="does not join"):
        aircraft.record("a", SECOND)


def test_the_world_may_hang_beside_the_aircraft_in_tf():
    aircraft = through_tf("camera_link", body_rotation(45))
    aircraft.world_frame = "site"
    aircraft.tree.add("map", "site", None, (10, 0, 0), body_rotation(0, 90).as_quat())
    position = aircraft.record("camera_link", SECOND).camera.pose.position
    np.testing.assert_allclose(position, (0, 10, 40), atol=1e-9)
