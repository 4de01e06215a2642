"""Which bridges can hear Gazebo, and the failures of its client's threads. Nothing is rendered."""

import subprocess
import sys
import time
from contextlib import closing

import pytest

from uavdet_ros.errors import UavdetError
from uavdet_ros.simulation import gazebo as programs
from uavdet_ros.simulation import gz_client


@pytest.mark.parametrize(
    ("library", "hears"),
    [
        ("libgz-transport13.so.13", True),  # Harmonic's
        ("libignition-transport11.so.11", False),  # Fortress's
        ("libgz-transport.so.15", False),  # Jetty's
    ],
)
def test_only_a_bridge_built_for_this_gazebo_can_hear_it(gazebo, tmp_path, library, hears):
    def link(name, *words):
        command = ["c++", "-o", name, "-Wl,--no-as-needed,-rpath,$ORIGIN", *words]
        subprocess.run(command, cwd=tmp_path, check=True)

    (tmp_path / "main.cpp").write_text("int main() {}")
    # As in ros_gz_bridge, it is the package's own library that names the transport.
    link(library, "-shared", "main.cpp", f"-Wl,-soname,{library}")
    link("libbridge.so", "-shared", "main.cpp", "-Wl,-soname,libbridge.so", library)
    link("parameter_bridge", "main.cpp", "libbridge.so")
    assert programs.can_hear(tmp_path / "parameter_bridge") == hears
    assert not programs.can_hear(tmp_path / "absent")


def failure_of(monkeypatch, source):
    monkeypatch.setattr(programs, "client_command", lambda: [sys.executable, "-c", source])
    with closing(programs.Programs()) as running, pytest.raises(UavdetError) as raised:
        running.start_client("listen")
        deadline = time.monotonic() + 60
        while not running.any_ended() and time.monotonic() < deadline:
            time.sleep(0.02)
    return str(raised.value)


@pytest.mark.parametrize("sent", ["?", "cno_such_module\nname\n."])
def test_a_client_that_cannot_be_understood_is_an_error(gazebo, monkeypatch, sent):
    said = failure_of(monkeypatch, f"print({sent!r}, flush=True); input()")
    assert said.startswith("cannot read what Gazebo's client (listen) sends")


def test_a_thread_that_fails_ends_the_client_and_its_error_is_told(gazebo, monkeypatch):
    modules = [f"gz.msgs10.{module}_pb2" for _, module, _, _ in gz_client.TOPICS.values()]
    source = f"""
import runpy, sys
from unittest.mock import MagicMock
sys.modules.update(dict.fromkeys(["gz.transport13", *{modules}], MagicMock()))
sys.modules["gz.transport13"].Node().subscribed_topics.side_effect = OSError("no socket")
runpy.run_path({gz_client.__file__!r}, run_name="__main__")
"""
    assert "stopped with status 1 (OSError: no socket)" in failure_of(monkeypatch, source)
