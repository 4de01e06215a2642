"""Finding Gazebo, and running its programs so that none outlives its parent."""

from __future__ import annotations

import os
import pickle
import queue
import re
import shutil
import subprocess
import sys
import threading
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.paths import cache_dir
from uavdet_ros.perception.frame import Frame

PREFIX_VARIABLE = "UAVDET_GAZEBO"  # a conda environment that holds Gazebo; ./run sets it
# The kernel then kills a program when its parent ends, in whatever way. Gazebo may ignore SIGINT.
DIES_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL")

_CLIENT = Path(__file__).with_name("gz_client.py")
_TRANSPORT_AHEAD = 5  # Harmonic is gz-sim 8 with gz-transport 13, and each release adds one to both


def private_transport() -> dict[str, str]:
    """The variables that keep one simulation on this host, and apart from every other."""
    return {"GZ_IP": "127.0.0.1", "GZ_PARTITION": f"uavdet-{uuid.uuid4().hex}"}


def environment() -> dict[str, str]:
    """The environment for Gazebo's programs."""
    env = dict(os.environ)
    if prefix := env.get(PREFIX_VARIABLE):
        foreign = ("PYTHONPATH", "LD_LIBRARY_PATH", "GZ_CONFIG_PATH")
        env = {name: value for name, value in env.items() if name not in foreign}
        env["PATH"] = f"{prefix}/bin:{env['PATH']}"
        env["OGRE2_RESOURCE_PATH"] = f"{prefix}/lib/OGRE-Next"
    if not shutil.which("gz", path=env["PATH"]):
        raise UavdetError(
            "Gazebo is not installed; install Gazebo Harmonic, or install micromamba or conda "
            "and use ./run, which then sets Gazebo up"
        )
    return env


@cache
def client_command() -> list[str]:
    """How to run gz_client.py with a Python that has Gazebo's bindings."""
    env = environment()
    for python in (shutil.which("python3", path=env["PATH"]), "/usr/bin/python3", sys.executable):
        # As a script, the client would have this package's modules before the standard ones.
        run = f"import runpy; runpy.run_path({str(_CLIENT)!r}, run_name='__main__')"
        command = [str(python), "-c", run]
        with suppress(OSError, subprocess.CalledProcessError):
            # In a session of its own, or Ctrl-C would pass for missing bindings.
            check = [*command, "check"]
            subprocess.run(check, env=env, capture_output=True, check=True, start_new_session=True)
            return command
    raise UavdetError(
        "Gazebo's Python bindings are not installed; install python3-gz-transport13 and "
        "python3-gz-msgs10, or install micromamba or conda and use ./run"
    )


def can_hear(program: Path) -> bool:
    """Whether a program is linked with this Gazebo's release of the transport library.

    Humble's ros_gz_bridge, for one, is built for Fortress. Beside Harmonic it runs, and is silent.
    """

    def printed(env: Mapping[str, str], *command: str) -> str:
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout

    linked = re.search(r"libgz-transport\d*\.so\.(\d+)", printed(os.environ, "ldd", str(program)))
    release = re.search(
        r"^(\d+)\.", printed(environment(), "gz", "sim", "--versions"), re.MULTILINE
    )
    return bool(linked and release and int(linked[1]) == int(release[1]) + _TRANSPORT_AHEAD)


def frame_of(image: tuple[int, int, bytes]) -> Frame:
    """The frame in what gz_client.py passes on of an image."""
    height, width, data = image
    return Frame(np.frombuffer(data, np.uint8).reshape(height, width, 3), "rgb")


class Programs:
    """Gazebo's programs, with a folder for their files. Closing ends them and removes it."""

    def __init__(self, transport: Mapping[str, str] | None = None) -> None:
        self._env = {**environment(), **(transport or {})}
        self._closing = closing = ExitStack()
        self.folder = Path(closing.enter_context(TemporaryDirectory(prefix="uavdet-sim-")))
        self._log = closing.enter_context((self.folder / "log").open("ab"))
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._clients: dict[str, Client] = {}

    def start_server(self, world_file: Path, paused: bool) -> None:
        options = ["-s", "--headless-rendering", *["-r"] * (not paused)]
        # Gazebo leaves logs in its home. Compiled shaders are worth keeping.
        own = {"HOME": str(self.folder), "MESA_SHADER_CACHE_DIR": str(cache_dir() / "shaders")}
        with suppress(OSError):
            cache_dir().mkdir(parents=True, exist_ok=True)
        self._start("Gazebo", ["gz", "sim", *options, str(world_file)], own)

    def start_window(self) -> None:
        self._start("Gazebo's window", ["gz", "sim", "-g"])

    def start_client(self, role: str) -> Client:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        name, command = f"Gazebo's client ({role})", [*client_command(), role]
        client = self._clients[name] = Client(self._start(name, command, None, **pipes))
        return client

    def close(self) -> None:
        self._closing.close()

    def any_ended(self) -> bool:
        """Whether a program has ended, as the window does when closed. Raises if one failed."""
        for name, process in self._running.items():
            if process.poll():
                raise UavdetError(
                    f"{name} stopped with status {process.returncode} ({self.last_words()}); "
                    "see docs/guides/gazebo.md for what it needs"
                )
        for name, client in self._clients.items():
            if failure := client.failure:
                raise UavdetError(
                    f"cannot read what {name} sends ({one_line(repr(failure))}); "
                    "see docs/guides/gazebo.md for what it needs"
                ) from failure
        return any(process.returncode == 0 for process in self._running.values())

    def last_words(self) -> str:
        lines = (self.folder / "log").read_text(errors="replace").splitlines()
        errors = [line for line in lines if "[Err]" in line] or lines
        return errors[-1].strip() if errors else "it printed nothing"

    def _start(
        self, name: str, command: list[str], env: Mapping[str, str] | None = None, **pipes: Any
    ) -> subprocess.Popen[bytes]:
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log, **pipes}
        process = self._running[name] = subprocess.Popen(
            [*DIES_WITH_PARENT, *command],
            env={**self._env, **(env or {})},
            cwd=self.folder,
            start_new_session=True,  # Ctrl-C is for the parent, which would take this for a crash
            **streams,
        )
        self._closing.callback(process.wait)
        if process.stdin:
            self._closing.callback(process.stdin.close)
        self._closing.callback(process.kill)
        return process


class Client:
    """A running gz_client.py. What it writes gathers in `heard`, until a `failure`."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.heard: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.failure: Exception | None = None
        self._process = process
        threading.Thread(target=self._read, name="gazebo", daemon=True).start()

    def send(self, value: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # Programs.any_ended tells why
            os.write(self._process.stdin.fileno(), pickle.dumps(value, protocol=4))

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            try:
                while pipe.peek(1):  # type: ignore[attr-defined]
                    self.heard.put(pickle.load(pipe))
            except Exception as error:  # Programs.any_ended raises it
                self.failure = error
                while pipe.read(2**16):  # a broken pipe would end the client, and hide the cause
                    pass
