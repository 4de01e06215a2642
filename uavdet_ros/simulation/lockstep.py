"""Stepping Gazebo one frame at a time, so that a seed always gives the same frames."""

import queue
import time
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple

from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.frame import Frame
from uavdet_ros.simulation.flight import Pose, Sun, gimbal
from uavdet_ros.simulation.gazebo import Client, Programs, frame_of, private_transport
from uavdet_ros.simulation.options import Flight
from uavdet_ros.simulation.sceneries import BY_NAME
from uavdet_ros.simulation.scenery.shapes import Floats
from uavdet_ros.simulation.truth import Truth, find_truth
from uavdet_ros.simulation.world import World

_PATIENCE_S = 300
# Subscriptions connect, and textures load, while these are rendered.
_WARM_UP_STEPS = 2
_PARTS = {"image", "info", "boxes", "pose"}


class Shot(NamedTuple):
    stamp_ns: int
    frame: Frame
    info: tuple[int, int, list[float], list[float]]  # height, width, K and P
    drone: Pose  # in the world
    gimbal: Pose  # the camera's optical frame, in the drone's
    truth: Truth
    file_prefix: str = ""  # in a data set
    fixes: Mapping[int, Floats] = {}  # on a route: the drone's places since the last frame


def fly(flight: Flight, frames: int) -> Generator[Shot, None, None]:
    """Consecutive frames of the seed's route."""
    with closing(Programs(private_transport())) as programs:
        world = World.for_route(flight)
        stepper = Stepper(programs, world)
        for _ in range(frames):
            shot = stepper.shoot()
            yield shot._replace(fixes=world.fixes(shot.stamp_ns))


def scatter(flight: Flight, frames: int) -> Generator[Shot, None, None]:
    """Unrelated frames: each has its own place, height, tilt, heading and sun."""
    scenery = BY_NAME[flight.scenery]
    for number, first in enumerate(range(0, frames, scenery.views_per_place)):
        world = World.for_views(flight, number)
        prefix = scenery.file_prefix.format(seed=flight.seed, place=number)
        with closing(Programs(private_transport())) as programs:
            stepper = Stepper(programs, world)
            for _ in range(min(scenery.views_per_place, frames - first)):
                stepper.move_drone(scenery.view(world.scene, flight))
                stepper.move_sun(scenery.sun(world.scene.rng).over(world.scene))
                yield stepper.shoot()._replace(file_prefix=prefix)


class Stepper:
    def __init__(self, programs: Programs, world: World) -> None:
        self._programs, self._world = programs, world
        self._listener = programs.start_client("listen")
        self._commander = programs.start_client("command")
        programs.start_server(world.write(programs.folder), paused=True)
        self._steps = 0
        while self._next(self._listener)[0] != "ready":
            pass
        self._step(_WARM_UP_STEPS)

    def move_drone(self, pose: Pose) -> None:
        numbers = pose.numbers()
        position, turn = _named("xyz", numbers[:3]), _named("xyzw", numbers[3:])
        self._request("set_pose", name="drone", position=position, orientation=turn)

    def move_sun(self, sun: Sun) -> None:
        colour = _named("rgba", [*sun.rgb, 1])
        self._request(
            "light_config",
            name="sun",
            type="DIRECTIONAL",
            cast_shadows=True,
            direction=_named("xyz", sun.direction),
            diffuse=colour,
            specular=colour,
            intensity=float(sun.intensity),
        )

    def shoot(self) -> Shot:
        stamp_ns, parts = self._step(1)
        drone, mount = Pose.from_numbers(parts["pose"]), gimbal(self._world.tilt_deg)
        truth = find_truth(self._world.scene.actors, stamp_ns, drone * mount, parts["boxes"])
        return Shot(stamp_ns, frame_of(parts["image"]), parts["info"], drone, mount, truth)

    def _step(self, count: int) -> tuple[int, dict[str, Any]]:
        self._steps += count
        due_ns = self._steps * self._world.step_ms * 10**6
        self._request("control", pause=True, multi_step=count)
        parts: dict[str, Any] = {}
        while not parts.keys() >= _PARTS:
            kind, stamp_ns, content = self._next(self._listener)
            # Gazebo rounds its step down to a whole nanosecond.
            if abs(stamp_ns - due_ns) <= self._steps:
                parts[kind] = content
        return stamp_ns, parts

    def _request(self, service: str, **fields: Any) -> None:
        self._commander.send((service, fields))
        if not self._next(self._commander):
            raise self._stuck(f"did not accept a {service} request")

    def _next(self, client: Client) -> Any:
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline and not self._programs.any_ended():
            with suppress(queue.Empty):
                return client.heard.get(timeout=0.2)
        raise self._stuck("stopped responding")

    def _stuck(self, what: str) -> UavdetError:
        return UavdetError(
            f"Gazebo {what} ({self._programs.last_words()}); "
            "see docs/guides/gazebo.md for what it needs"
        )


def _named(letters: str, numbers: list[float]) -> dict[str, float]:
    # NumPy's own numbers would need its version in the client's Python.
    return dict(zip(letters, map(float, numbers), strict=True))
