"""What is taken from the messages, and what is refused."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from made_up_autopilot import (
    ESTIMATOR_FINE,
    ESTIMATOR_LOST,
    ESTIMATOR_WITHOUT_GPS,
    GEOID_M,
    Bench,
    MadeUpAutopilot,
    State,
    circling,
    geodetic,
    packed,
    wxyz,
)
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

BOTH = pytest.mark.parametrize("firmware", ["px4", "ardupilot"])


def settled(autopilot):
    bench = Bench(autopilot)
    bench.run(6)
    return bench


def assert_on_the_circle(bench, inputs):
    assert len(inputs["add_position"]) > 20
    for stamp_ns, position in inputs["add_position"]:
        north, east, down = circling(bench.seconds(stamp_ns)).ned
        np.testing.assert_allclose(position, (east, north, -down), atol=0.05)


def causes(inputs, kind):
    return " ".join({cause for refused, cause in inputs["refuse"] if refused == kind})


def gimbal_status(boot_ms, pitch_deg=-45, failures=0, device=0):
    return mavlink.MAVLink_gimbal_device_attitude_status_message(
        0, 0, boot_ms, 12, wxyz((0, pitch_deg, 0)), 0, 0, 0, failures, 0, 0, device
    )


@BOTH
@pytest.mark.parametrize("lacks", ["ATTITUDE", "ATTITUDE_QUATERNION"])
def test_heading_east_with_the_nose_down_and_the_right_wing_low(firmware, lacks):
    autopilot = MadeUpAutopilot(firmware, lambda _: State(angles=(20, -10, 90)))
    autopilot.lacks = {lacks}
    attitude = Rotation.from_quat(settled(autopilot).run(1)["add_attitude"][-1][1])
    pitch, roll = math.radians(10), math.radians(20)
    forward, left, _ = attitude.as_matrix().T
    np.testing.assert_allclose(forward, (math.cos(pitch), 0, -math.sin(pitch)), atol=1e-6)
    assert left[2] == pytest.approx(math.sin(roll) * math.cos(pitch), abs=1e-6)


def test_angles_meant_for_display_yield_to_the_quaternion():
    bench = settled(MadeUpAutopilot(flight=lambda _: State()))

    def trimmed():
        boot_ms = round((bench.time_s + 100) * 1000)
        bench.session.hear(
            packed(mavlink.MAVLink_attitude_message(boot_ms, 0, 0.1, 0, 0, 0, 0), 1, 1)
        )

    assert max(np.hypot(*q[:2]) for _, q in bench.run(1, trimmed)["add_attitude"]) < 1e-6


@BOTH
def test_the_origin_is_home_wherever_the_estimators_is_and_the_fix_is_on_the_ellipsoid(firmware):
    autopilot = MadeUpAutopilot(firmware)
    autopilot.origin_ned = (300, -200, 15)
    bench = Bench(autopilot)
    inputs = bench.run(6)
    assert_on_the_circle(bench, inputs)
    np.testing.assert_allclose(inputs["set_take_off"][-1][0], 0, atol=0.02)
    assert tuple(inputs["set_fix_error"][-1]) == (1.5, 2.5)
    stamp_ns, *fix = inputs["add_fix"][-1]
    latitude, longitude, altitude_m = geodetic(circling(bench.seconds(stamp_ns)).ned)
    assert fix == pytest.approx([latitude, longitude, altitude_m + GEOID_M], abs=2e-7, rel=0)


def test_level_ground_is_level_far_from_home():
    bench = settled(MadeUpAutopilot(flight=lambda _: State(ned=(20_000, 0, -40))))
    np.testing.assert_allclose(bench.run(1)["add_position"][-1][1], (0, 20_000, 40), atol=0.2)


@BOTH
@pytest.mark.parametrize("flags", [ESTIMATOR_FINE, ESTIMATOR_WITHOUT_GPS])
def test_a_reset_of_the_local_origin_does_not_move_the_world(firmware, flags):
    autopilot = MadeUpAutopilot(firmware)
    autopilot.estimator_flags = flags
    bench = settled(autopilot)
    autopilot.origin_ned = (12, -7, 3)
    assert_on_the_circle(bench, bench.run(2))


def test_a_new_datum_for_altitudes_does_not_move_the_world():
    autopilot = MadeUpAutopilot()
    bench = settled(autopilot)
    autopilot.altitude_error_m = 6.0
    assert_on_the_circle(bench, bench.run(2))


def test_home_moved_in_flight_moves_neither_the_world_nor_the_ground():
    autopilot = MadeUpAutopilot()
    bench = settled(autopilot)
    autopilot.home_ned = (80, 20, -40)
    inputs = bench.run(3)
    assert_on_the_circle(bench, inputs)
    assert not inputs["set_take_off"]


@BOTH
def test_the_world_carries_on_as_satellites_come_and_go(firmware):
    autopilot = MadeUpAutopilot(firmware)
    autopilot.estimator_flags, autopilot.fix_type = ESTIMATOR_WITHOUT_GPS, 1
    bench = settled(autopilot)
    for flags, fix_type in [(ESTIMATOR_FINE, 3), (ESTIMATOR_WITHOUT_GPS, 1), (ESTIMATOR_FINE, 3)]:
        autopilot.estimator_flags, autopilot.fix_type = flags, fix_type
        assert_on_the_circle(bench, bench.run(2))
        assert bool(bench.run(0.5)["add_fix"]) == (fix_type == 3)


@pytest.mark.parametrize("flags", [ESTIMATOR_FINE, ESTIMATOR_WITHOUT_GPS])
def test_the_take_off_point_is_where_it_was_last_armed(flags):
    def flight(time_s):
        carried_s = min(time_s, 6)
        velocity = (1, 0, -0.5) if time_s < 6 else (0, 0, 0)
        return State(ned=(carried_s, 0, -carried_s / 2), velocity=velocity, armed=time_s > 8)

    autopilot = MadeUpAutopilot(flight=flight)
    autopilot.estimator_flags = flags
    inputs = Bench(autopilot).run(10)
    np.testing.assert_allclose(inputs["set_take_off"][-1][0], (0, 6, 3), atol=0.05)


def test_a_second_flight_after_a_reboot_elsewhere_shares_the_world():
    autopilot = MadeUpAutopilot()
    bench = settled(autopilot)
    autopilot.reboot(bench.time_s)
    autopilot.home_ned = autopilot.origin_ned = (30, 10, -4)
    inputs = bench.run(8)
    assert_on_the_circle(bench, inputs)
    np.testing.assert_allclose(inputs["set_take_off"][-1][0], (10, 30, 4), atol=0.05)


def test_a_take_off_point_that_is_only_guessed_is_a_problem_until_home_arrives():
    autopilot = MadeUpAutopilot()
    autopilot.lacks = {"HOME_POSITION", "LOCAL_POSITION_NED"}
    bench = settled(autopilot)
    assert bench.run(1)["add_position"][-1][1][2] == pytest.approx(40)
    assert "has not sent its home" in bench.session.problem
    autopilot.lacks = set()
    inputs = bench.run(2)
    stamp_ns, position = inputs["add_position"][-1]
    north, east, _ = circling(bench.seconds(stamp_ns)).ned
    np.testing.assert_allclose(
        position - inputs["set_take_off"][-1][0], (east, north, 40), atol=0.05
    )
    assert bench.session.problem is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fix_type": 2}, "no 3D satellite fix"),
        ({"lacks": {"GPS_RAW_INT"}}, "no satellite receiver"),
        ({"estimator_flags": ESTIMATOR_WITHOUT_GPS}, "no global position"),
    ],
)
def test_a_fix_that_is_not_valid_is_refused(change, cause):
    autopilot = MadeUpAutopilot()
    bench = settled(autopilot)
    vars(autopilot).update(change)
    bench.run(5.5)
    inputs = bench.run(1)
    assert not inputs["add_fix"]
    assert cause in causes(inputs, "fix")
    assert_on_the_circle(bench, inputs)


@BOTH
def test_the_pose_is_withheld_while_the_estimator_is_lost(firmware):
    autopilot = MadeUpAutopilot(firmware)
    bench = settled(autopilot)
    autopilot.estimator_flags = ESTIMATOR_LOST
    bench.run(0.6)
    inputs = bench.run(1)
    assert not inputs["add_position"] + inputs["add_attitude"] + inputs["add_fix"]
    assert "no horizontal position" in causes(inputs, "pose")
    autopilot.estimator_flags = ESTIMATOR_FINE
    assert_on_the_circle(bench, bench.run(2))


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_numbers_that_are_not_finite_are_never_handed_over(value):
    autopilot = MadeUpAutopilot()
    autopilot.lacks = {"ATTITUDE_QUATERNION"}
    bench = settled(autopilot)
    status = gimbal_status(1)
    status.q = [value] * 4
    for message in (
        mavlink.MAVLink_attitude_message(106_001, value, 0, 0, 0, 0, 0),
        mavlink.MAVLink_attitude_quaternion_message(106_002, value, 0, 0, 0, 0, 0, 0),
        mavlink.MAVLink_local_position_ned_message(106_003, value, 0, 0, 0, 0, 0),
        status,
    ):
        bench.session.hear(packed(message, 1, 1))
    inputs = bench.run(1)
    assert_on_the_circle(bench, inputs)
    assert not inputs["add_attitude"] + inputs["add_gimbal"]
    assert [kind for kind, _ in inputs["refuse"]] == ["pose", "pose", "gimbal"]


@pytest.mark.parametrize("range_m", [0, 0.2, 50, 51])
def test_a_range_at_or_beyond_the_limits_is_refused(range_m):
    inputs = settled(MadeUpAutopilot(flight=lambda _: State(range_m=range_m))).run(1)
    assert not inputs["add_range"]
    assert "0.2 to 50 m" in causes(inputs, "range")


def test_only_a_downward_rangefinder_with_a_signal_is_taken():
    bench = settled(MadeUpAutopilot(flight=lambda _: State(range_m=40)))

    def sensor(identity, centimetres, orientation=25, quality=0):
        message = mavlink.MAVLink_distance_sensor_message(
            round((bench.time_s + 100) * 1000),
            20,
            700,
            centimetres,
            0,
            identity,
            orientation,
            0,
            signal_quality=quality,
        )
        bench.session.hear(packed(message, 1, 1))

    inputs = bench.run(1, lambda: (sensor(1, 300, orientation=0), sensor(2, 701)))
    assert {distance for _, distance in inputs["add_range"]} == {40}
    assert not inputs["refuse"]
    bench.autopilots[0].lacks = {"DISTANCE_SENSOR"}
    inputs = bench.run(2, lambda: sensor(2, 300, quality=1))
    assert not inputs["add_range"]
    assert "no valid signal" in causes(inputs, "range")


@pytest.mark.parametrize("flags", [0, 12, 28, 44, 76])
def test_the_gimbals_attitude_and_flags_pass_unchanged(flags):
    autopilot = MadeUpAutopilot(flight=lambda t: replace(circling(t), gimbal_angles=(0, -60, 30)))
    autopilot.gimbal_flags = flags
    _, q, handed_flags = settled(autopilot).run(1)["add_gimbal"][-1]
    assert q == pytest.approx(wxyz((0, -60, 30)), abs=1e-6)
    assert handed_flags == flags


@pytest.mark.parametrize(
    "boot_ms",
    [lambda s: round(s * 1000) + 7_000_000, lambda s: round(s % 7 * 1000), lambda s: 0],
    ids=["its own", "restarting", "stopped"],
)
def test_a_gimbals_clock_need_not_be_the_autopilots(boot_ms):
    bench, sent_s = settled(MadeUpAutopilot("px4")), []

    def gimbal():
        sent_s.append(bench.time_s)
        bench.session.hear(packed(gimbal_status(boot_ms(bench.time_s)), 1, 154))

    inputs = bench.run(2, gimbal)
    assert [bench.seconds(call[0]) for call in inputs["add_gimbal"]] == pytest.approx(sent_s)
    assert_on_the_circle(bench, inputs)


def test_of_several_gimbals_the_first_is_kept_even_when_it_falls_silent():
    bench = settled(MadeUpAutopilot())

    def gimbals(*sources):
        for component, device, pitch_deg in sources:
            status = gimbal_status(round(bench.time_s * 1000), pitch_deg, device=device)
            bench.session.hear(packed(status, 1, component))

    others = (154, 0, -10), (1, 2, -20)
    bench.run(0.1, lambda: gimbals(*others, (1, 1, -45)))
    inputs = bench.run(1, lambda: gimbals(*others, (1, 1, -45)))
    np.testing.assert_allclose([q for _, q, _ in inputs["add_gimbal"]], [wxyz((0, -45, 0))] * 100)
    assert not bench.run(5, lambda: gimbals(*others))["add_gimbal"]


@pytest.mark.parametrize(
    ("failures", "trusted"), [(2, True), (512, True), (8, False), (256, False)]
)
def test_a_gimbal_at_its_limit_is_trusted_and_a_failed_one_is_not(failures, trusted):
    bench = settled(MadeUpAutopilot())
    bench.session.hear(packed(gimbal_status(1, failures=failures), 1, 154))
    inputs = bench.run(0.1)
    assert bool(inputs["add_gimbal"]) == trusted
    assert ("failure" in causes(inputs, "gimbal")) != trusted


@pytest.mark.parametrize("unknown", [0, 2**31 - 1])
def test_a_home_that_is_unknown_is_not_the_origin(unknown):
    autopilot = MadeUpAutopilot("px4")
    autopilot.lacks = {"HOME_POSITION"}
    bench = Bench(autopilot)
    home = mavlink.MAVLink_home_position_message(unknown, unknown, *[0] * 4, [0] * 4, 0, 0, 0)
    assert_on_the_circle(bench, bench.run(4, lambda: bench.session.hear(packed(home, 1, 1))))


def test_no_values_in_the_messages_stop_the_reading():
    chance, autopilot = random.Random(3), MadeUpAutopilot()
    bench = settled(autopilot)
    kinds = [mavlink.mavlink_map[i] for i in (24, 30, 31, 32, 33, 111, 132, 193, 242, 244, 285)]

    def nonsense():
        for kind in kinds:
            size = kind.unpacker.size
            header = bytes([253, size, 0, 0, 0, 1, 1]) + kind.id.to_bytes(3, "little")
            packet = header + bytes(chance.choices([0, 0, 1, 25, 127, 128, 255], k=size))
            checksum = mavlink.x25crc(packet[1:] + bytes([kind.crc_extra])).crc
            bench.session.hear(packet + checksum.to_bytes(2, "little"))

    inputs = bench.run(2, nonsense)
    assert inputs["refuse"]
    assert np.isfinite([p for _, p in inputs["add_position"]]).all()
    autopilot.reboot(bench.time_s)
    assert len(bench.run(8)["add_attitude"]) > 30
