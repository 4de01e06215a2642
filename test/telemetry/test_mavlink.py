"""The source on real sockets and terminals."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from made_up_autopilot import MadeUpAutopilot, RecordedInputs, State, free_port, serving

from uavdet_ros.errors import UavdetError
from uavdet_ros.telemetry.mavlink import MavlinkSource
from uavdet_ros.telemetry.mavlink_link import Address, parse_url


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read_until_fixed(source):
    inputs = RecordedInputs()
    wait_for(lambda: source.drain(inputs) or (inputs["add_fix"] and inputs["add_attitude"]))
    return inputs


@pytest.mark.parametrize("kind", ["udpin", "udpout", "tcp", "serial"])
def test_each_link_gives_poses_and_gives_them_again_after_it_is_cut(kind, tmp_path):
    where = free_port(socket.SOCK_STREAM if kind == "tcp" else socket.SOCK_DGRAM)
    url = f"{kind}:127.0.0.1:{where}"
    if kind == "serial":
        where = tmp_path / "autopilot"
        url = f"{where},921600"
    with closing(MavlinkSource(url, time.time_ns)) as source:
        assert url in source.problem
        for north_m in (10.0, 20.0):
            state = State(ned=(north_m, 5, -40))
            autopilot = MadeUpAutopilot(flight=lambda _, state=state: state)
            autopilot.reboot(-1000 / north_m)
            source.drain(RecordedInputs())
            with serving(autopilot, kind, where):
                inputs = RecordedInputs()

                def arrived(inputs=inputs, north_m=north_m):
                    source.drain(inputs)
                    return any(abs(p[1] - north_m) < 0.1 for _, p in inputs["add_position"])

                wait_for(arrived)
                wait_for(lambda: source.problem is None)
            stamp_ns, position = inputs["add_position"][-1]
            np.testing.assert_allclose(position, (5, north_m, 40), atol=0.02)
            assert autopilot.started_ns - 1e9 < stamp_ns < time.time_ns()


def test_closing_ends_the_thread_and_frees_the_port():
    port = free_port()
    with serving(MadeUpAutopilot("px4"), "udpin", port) as url:
        source = MavlinkSource(url, time.time_ns)
        read_until_fixed(source)
        source.close()
        wait_for(lambda: "mavlink" not in [thread.name for thread in threading.enumerate()])
        with closing(MavlinkSource(url, time.time_ns)) as again:
            assert read_until_fixed(again)["add_position"]


def test_a_port_in_use_is_named_and_taken_when_it_is_free():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        url = f"udpin:127.0.0.1:{other.getsockname()[1]}"
        with closing(MavlinkSource(url, time.time_ns)) as source:
            wait_for(lambda: "another program listens there" in source.problem)
            other.close()
            wait_for(lambda: "nothing arrives" in source.problem)


def test_a_missing_device_is_named(tmp_path):
    with closing(MavlinkSource(f"{tmp_path}/ttyACM0", time.time_ns)) as source:
        wait_for(lambda: "plug the autopilot in" in source.problem)


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("udp:127.0.0.1:14550", Address("udpin", "127.0.0.1", 14550)),
        (" tcp:localhost:5760?system=7\n", Address("tcp", "localhost", 5760, 7)),
        ("/dev/ttyTHS1,921600", Address("serial", "/dev/ttyTHS1", 921600)),
        ("serial:/dev/ttyTHS1:57600?system=2", Address("serial", "/dev/ttyTHS1", 57600, 2)),
        (
            "/dev/by-path/usb-0:2:1.0-port0",
            Address("serial", "/dev/by-path/usb-0:2:1.0-port0", 115200),
        ),
    ],
)
def test_a_url_names_a_connection(url, address):
    assert parse_url(url) == address


@pytest.mark.parametrize(
    "url",
    [
        *("", "udpin", "udpin:14550", "udpin:127.0.0.1", "udpin:127.0.0.1:0", "tcp:a..b:1"),
        *("tcp:127.0.0.1:70000", "udp://127.0.0.1:14550@", "flight.tlog", "ttyACM0", "/dev"),
        *("/dev/ttyACM0,fast", "/dev/ttyACM0,0", "/dev/tty\0", "udpin:127.0.0.1:1?system=0"),
        *("udpin:127.0.0.1:1?sysid=2", "udpin:127.0.0.1:1\nudpin:127.0.0.1:2"),
        *("udpout:127.0.0.010:1", "udpout:127.1:1"),
    ],
)
def test_a_malformed_url_is_refused_in_one_line(url):
    with pytest.raises(UavdetError, match="udpin:HOST:PORT") as refusal:
        MavlinkSource(url, time.time_ns)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["autopilot.elf", "bin/autopilot", "flight.tlog", "flight.bin"])
def test_a_url_neither_runs_nor_plays_a_file(name, tmp_path):
    program = tmp_path / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    with pytest.raises(UavdetError, match="is not a serial port"):
        MavlinkSource(str(program), time.time_ns)
    assert not (tmp_path / "ran").exists()


def test_without_pymavlink_the_module_imports_and_starting_gives_the_install_command():
    script = (
        "import sys; sys.modules['pymavlink'] = None\n"
        "from uavdet_ros.telemetry.mavlink import MavlinkSource\n"
        f"MavlinkSource('udpin:127.0.0.1:{free_port()}', int)"
    )
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "UavdetError" in error.splitlines()[-1]
    assert "pip install pymavlink" in error.splitlines()[-1]
