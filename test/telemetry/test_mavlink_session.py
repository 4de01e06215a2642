"""What is sent, whom it follows, and the clock, against made-up autopilots in simulated time."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from made_up_autopilot import Bench, MadeUpAutopilot, RecordedInputs, State, circling, packed
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from uavdet_ros.telemetry.mavlink_readings import KEPT_READINGS

BOTH = pytest.mark.parametrize("firmware", ["px4", "ardupilot"])


def equipped(time_s):
    return replace(circling(time_s), range_m=40.0, gimbal_angles=(0, -45, 0))


def settled(*autopilots, **options):
    bench = Bench(*autopilots, **options)
    bench.run(5)
    return bench


def worst_error_m(bench, inputs):
    """How far a position is from where the aircraft was at its stamp: 1 cm for each ms."""
    errors = []
    for stamp_ns, position in inputs["add_position"]:
        north, east, down = circling(bench.seconds(stamp_ns)).ned
        errors.append(np.linalg.norm(position - (east, north, -down)))
    return max(errors)


def settings(autopilot):
    return [m for m in autopilot.received if getattr(m, "command", 0) == 511]


@BOTH
def test_it_sends_only_timesync_and_questions_and_requests_about_rates(firmware):
    autopilot = MadeUpAutopilot(firmware, equipped, system=7)
    autopilot.unknown_commands = {mavlink.MAV_CMD_GET_MESSAGE_INTERVAL}
    bench = Bench(autopilot)
    bench.run(15)
    bench.connected = False
    bench.run(4)
    autopilot.reboot(bench.time_s)
    bench.connected = True
    bench.run(6)
    assert {(m.get_type(), getattr(m, "command", None)) for m in autopilot.received} == {
        ("TIMESYNC", None),
        ("COMMAND_LONG", mavlink.MAV_CMD_GET_MESSAGE_INTERVAL),
        ("COMMAND_LONG", mavlink.MAV_CMD_REQUEST_MESSAGE),
        ("COMMAND_LONG", mavlink.MAV_CMD_SET_MESSAGE_INTERVAL),
    }
    assert {m.param1 for m in autopilot.received if getattr(m, "command", 0) == 512} == {244}
    assert all(m.param2 > 0 for m in settings(autopilot))
    assert {(m.get_srcSystem(), m.get_srcComponent()) for m in autopilot.received[1:]} == {(7, 194)}


@BOTH
def test_a_status_text_is_all_that_it_adds_when_asked_and_waits_for_the_autopilot(firmware):
    autopilot = MadeUpAutopilot(firmware, equipped, system=7)
    bench = Bench(autopilot)
    assert not bench.session.say("too early")
    bench.run(15)
    autopilot.received.clear()
    assert bench.session.say("Person 1") and not bench.session.say("Person 2")
    bench.run(0.5)
    (text,) = (m for m in autopilot.received if m.get_type() != "TIMESYNC")
    assert (text.get_type(), text.text, text.severity) == ("STATUSTEXT", "Person 1", 4)
    assert (text.get_srcSystem(), text.get_srcComponent()) == (7, 194)


@BOTH
def test_it_gets_the_rates_that_it_needs_and_then_stops_setting_them(firmware):
    autopilot = MadeUpAutopilot(firmware, equipped)
    bench = settled(autopilot)
    autopilot.received.clear()
    inputs = bench.run(20)
    rates = {method: len(calls) / 20 for method, calls in inputs.items()}
    assert min(rates["add_attitude"], rates["add_position"], rates["add_gimbal"]) > 29
    assert min(rates["add_fix"], rates["add_range"]) > 9.5
    assert not settings(autopilot)
    assert not inputs["refuse"]
    assert bench.session.problem is None


@pytest.mark.parametrize("hz", [50, math.inf])
def test_it_never_lowers_a_rate_even_when_most_messages_are_lost(hz):
    autopilot, chance = MadeUpAutopilot("px4"), random.Random(0)
    autopilot.rates_hz["ATTITUDE_QUATERNION"] = hz
    bench = Bench(autopilot)
    hear = bench.session.hear
    bench.session.hear = lambda packet: (packet[7] != 31 or chance.random() < 0.2) and hear(packet)
    bench.run(12)
    assert any(getattr(m, "param1", 0) == 31 for m in autopilot.received)
    assert autopilot.rates_hz["ATTITUDE_QUATERNION"] == hz
    assert autopilot.rates_hz["GPS_RAW_INT"] == 5


@pytest.mark.parametrize("baud", [9600, 57600, 115200])
def test_it_leaves_over_half_of_a_slow_serial_link_free(baud):
    bench = Bench(MadeUpAutopilot(flight=equipped), url=f"/dev/made-up,{baud}")
    bench.run(2)
    assert bench.bytes_sent < 0.5 * 2 * baud / 10
    inputs = bench.run(18)
    assert bench.bytes_heard < 0.5 * 20 * baud / 10
    assert inputs["add_position"] and inputs["add_attitude"]


@pytest.mark.parametrize("upset", ["reboot", "outage", "ground station"])
def test_it_asks_again_when_the_rates_are_lost(upset):
    autopilot = MadeUpAutopilot("px4")
    bench = settled(autopilot)
    if upset == "reboot":
        autopilot.reboot(bench.time_s)
    else:
        autopilot.rates_hz["ATTITUDE_QUATERNION"] = 4
    if upset == "outage":
        bench.connected = False
        bench.run(4)
        assert "fallen silent" in bench.session.problem
        bench.connected = True
    bench.run(20 if upset == "ground station" else 3)
    inputs = bench.run(2)
    assert len(inputs["add_attitude"]) > 58
    assert worst_error_m(bench, inputs) < 0.05


def test_firmware_without_the_quaternion_is_asked_for_angles():
    autopilot = MadeUpAutopilot()
    autopilot.lacks = {"ATTITUDE_QUATERNION"}
    assert len(settled(autopilot).run(2)["add_attitude"]) > 58


def test_a_gimbal_of_its_own_is_asked_for_its_rate():
    autopilot = MadeUpAutopilot("px4")
    bench = settled(autopilot)
    status = mavlink.MAVLink_gimbal_device_attitude_status_message(
        0, 0, 5, 12, [1, 0, 0, 0], *[0] * 4
    )
    bench.session.hear(packed(status, 1, 154))
    bench.run(1)
    bench.session.hear(packed(mavlink.MAVLink_message_interval_message(285, 200_000), 1, 154))
    bench.run(1)
    sent = [
        (m.command, m.param1)
        for m in autopilot.received
        if getattr(m, "target_component", 0) == 154
    ]
    assert sent == [(510, 285), (511, 285)]


def test_jitter_and_the_links_own_delay_do_not_reach_the_stamps():
    bench, chance = Bench(MadeUpAutopilot()), random.Random(1)
    bench.delay_s = lambda _: 0.06 + chance.expovariate(1 / 0.02)
    bench.run(10)
    inputs = bench.run(10)
    assert worst_error_m(bench, inputs) < 0.2
    assert (np.diff([stamp for stamp, _ in inputs["add_position"]]) > 0).all()


def test_messages_held_up_and_sent_in_a_burst_keep_their_times():
    bench = settled(MadeUpAutopilot())
    bench.delay_s = lambda time_s: max(0.0, 17 - time_s)
    inputs = bench.run(14)
    assert len(inputs["add_attitude"]) > 14 * 29
    assert worst_error_m(bench, inputs) < 0.05


@pytest.mark.parametrize("rate", [0.9997, 1.0003])
def test_drift_does_not_build_up(rate):
    autopilot = MadeUpAutopilot()
    autopilot.clock_rate = rate
    bench = Bench(autopilot, url="/dev/made-up,19200")
    bench.run(90)
    assert worst_error_m(bench, bench.run(2)) < 0.07


@pytest.mark.parametrize("step_s", [-3600, -0.2, 0.2, 1.7e9])
def test_a_step_of_the_images_clock_is_followed_at_once(step_s):
    bench = settled(MadeUpAutopilot())
    bench.epoch_ns += round(step_s * 1e9)
    inputs = bench.run(1)
    assert len(inputs["add_attitude"]) >= 29
    assert worst_error_m(bench, inputs) < 0.05


def test_a_slow_simulation_is_stamped_on_its_own_clock():
    bench = Bench(MadeUpAutopilot())
    tick = bench.session.tick
    bench.session.tick = lambda now_ns, steady_s: tick(now_ns, steady_s * 3)
    bench.run(5)
    assert worst_error_m(bench, bench.run(5)) < 0.05


def test_ground_stations_and_other_components_are_not_followed():
    bench = Bench(MadeUpAutopilot(system=3))
    upside_down = mavlink.MAVLink_attitude_quaternion_message(9**9, 0, 1, 0, 0, 0, 0, 0)

    def others():
        for source, kind, firmware in [((255, 190), 6, 0), ((3, 154), 26, 3), ((3, 191), 18, 8)]:
            heartbeat = mavlink.MAVLink_heartbeat_message(kind, firmware, 0, 0, 4, 3)
            bench.session.hear(packed(heartbeat, *source) + packed(upside_down, *source))

    inputs = bench.run(5, others)
    assert worst_error_m(bench, inputs) < 0.05
    assert max(np.hypot(*q[:2]) for _, q in inputs["add_attitude"]) < 0.2
    assert bench.session.problem is None


@pytest.mark.parametrize("option", ["", "?system=2"])
def test_of_two_vehicles_one_is_followed_and_the_url_can_name_it(option):
    other = MadeUpAutopilot("px4", lambda _: State(ned=(500, 0, -9), gimbal_angles=(0, 0, 0)))
    ours = MadeUpAutopilot(system=2)
    order = (other, ours) if option else (ours, other)
    bench = Bench(*order, url=f"udpin:127.0.0.1:14551{option}")
    inputs = bench.run(5)
    assert worst_error_m(bench, inputs) < 0.05
    assert not inputs["add_gimbal"]
    assert other.rates_hz["LOCAL_POSITION_NED"] == 1
    assert bench.session.problem is None if option else "?system=ID" in bench.session.problem

    bench.autopilots.remove(ours)
    assert not bench.run(4)["add_position"]
    assert "vehicle 2 is silent, but vehicle 1 is heard" in bench.session.problem


def test_messages_split_across_datagrams_and_mixed_with_noise_are_read():
    bench, chance = Bench(MadeUpAutopilot()), random.Random(2)
    hear = bench.session.hear

    def in_pieces(packet):
        hear(packet[:7], "bridge")
        hear(chance.randbytes(20), chance.randrange(100))
        hear(packet[7:], "bridge")

    bench.session.hear = in_pieces
    bench.run(5)
    assert len(bench.run(2)["add_attitude"]) > 58
    assert bench.session.autopilot_sender == "bridge"


def test_only_the_newest_readings_are_kept_for_a_caller_that_does_not_drain():
    bench = settled(MadeUpAutopilot(flight=equipped))
    take, bench.session.take = bench.session.take, lambda: lambda inputs: None
    bench.run(25)
    inputs = RecordedInputs()
    take()(inputs)
    assert len(inputs.calls) <= KEPT_READINGS + 1
    assert bench.seconds(inputs["add_position"][-1][0]) == pytest.approx(30, abs=0.05)


def test_each_fault_of_the_link_is_named():
    bench = Bench(url="/dev/made-up,57600")
    assert "nothing arrives" in bench.session.problem
    bench.session.hear(b"$GPGGA,123519,4807.038,N\r\n")
    assert "not MAVLink; check the wiring, the baud rate" in bench.session.problem
    bench.session.hear(packed(mavlink.MAVLink_heartbeat_message(6, 8, 0, 0, 4, 3), 255, 190))
    assert "no heartbeat from an autopilot" in bench.session.problem

    autopilot = MadeUpAutopilot()
    autopilot.unknown_commands = {510, 511, 512}
    bench.autopilots.append(autopilot)
    bench.run(9)
    assert "no attitude, although asked" in bench.session.problem

    autopilot.unknown_commands = set()
    bench.delay_s = lambda _: 0.4
    bench.run(20)
    assert "messages take 0.4 s" in bench.session.problem
