"""Logs that ArduPilot wrote, sent over loopback UDP and compared with pymavlink's own reading."""

import socket
import threading
import time
from contextlib import closing

import numpy as np
import pymap3d
import pytest
from made_up_autopilot import RecordedInputs, free_port
from pymavlink import mavutil
from scipy.spatial.transform import Rotation

from uavdet_ros.telemetry.mavlink import MavlinkSource
from uavdet_ros.telemetry.mavlink_session import Session

ENU_FROM_NED = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FRD_FROM_FLU = np.diag([1, -1, -1])
EPOCH_NS = 1_800_000_000 * 10**9


def read_log(path):
    with closing(mavutil.mavlogfile(str(path))) as log:
        return [m for m in iter(log.recv_msg, None) if m.get_type() != "BAD_DATA"]


def replay(messages, monkeypatch):
    """Send them as fast as they are read, with the images' clock keeping the autopilot's time."""
    inputs, port, now_ns, datagram = RecordedInputs(), free_port(), [EPOCH_NS], b""
    heard, hear = threading.Semaphore(0), Session.hear
    monkeypatch.setattr(Session, "hear", lambda *arguments: (hear(*arguments), heard.release()))
    with (
        closing(MavlinkSource(f"udpin:127.0.0.1:{port}", lambda: now_ns[0])) as source,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender,
    ):
        while "connecting" in source.problem:
            time.sleep(0.01)
        for message in messages:
            datagram += message.get_msgbuf()
            if message.get_type() in ("ATTITUDE", "GLOBAL_POSITION_INT", "LOCAL_POSITION_NED"):
                now_ns[0] = max(now_ns[0], stamp(message))
                sender.sendto(datagram, ("127.0.0.1", port))
                assert heard.acquire(timeout=60)
                source.drain(inputs)
                datagram = b""
        return inputs, source.problem


def stamp(message):
    return EPOCH_NS + message.time_boot_ms * 1_000_000


@pytest.mark.slow
@pytest.mark.parametrize("name", ["arduplane", "ardupilot-sitl-vtol"])
def test_a_log_gives_the_poses_that_pymavlink_reads(name, shared_data, monkeypatch):
    messages = read_log(shared_data / "flights/logs" / f"{name}.tlog")
    inputs, problem = replay(messages, monkeypatch)
    assert problem is None

    logged = {stamp(m): m for m in messages if m.get_type() == "ATTITUDE"}
    assert len(inputs["add_attitude"]) > 0.98 * len(logged) > 800
    for stamp_ns, quaternion in inputs["add_attitude"]:
        m = logged[stamp_ns]
        ned_from_frd = Rotation.from_euler("ZYX", (m.yaw, m.pitch, m.roll)).as_matrix()
        expected = ENU_FROM_NED @ ned_from_frd @ FRD_FROM_FLU
        np.testing.assert_allclose(Rotation.from_quat(quaternion).as_matrix(), expected, atol=1e-6)

    logged = {stamp(m): m for m in messages if m.get_type() == "GLOBAL_POSITION_INT"}
    assert len(inputs["add_fix"]) > 0.98 * len(logged) > 780
    positions = dict(inputs["add_position"])
    first_ns = inputs["add_fix"][0][0]
    first = logged[first_ns].lat / 1e7, logged[first_ns].lon / 1e7, logged[first_ns].alt / 1e3
    for stamp_ns, latitude, longitude, _ in inputs["add_fix"]:
        m = logged[stamp_ns]
        assert (latitude, longitude) == (m.lat / 1e7, m.lon / 1e7)
        moved = pymap3d.geodetic2enu(latitude, longitude, first[2], *first)
        np.testing.assert_allclose(
            (positions[stamp_ns] - positions[first_ns])[:2], moved[:2], atol=0.02
        )

    ground_m, errors_m = None, []
    for method, *values in inputs.calls:
        if method == "set_take_off":
            ground_m = values[0][2]
        elif method == "add_position" and values[0] in logged:
            errors_m.append(values[1][2] - ground_m - logged[values[0]].relative_alt / 1e3)
    # Home is on the ground, and the take-off point where the aircraft stood on it.
    assert np.abs(errors_m).max() < 0.15
