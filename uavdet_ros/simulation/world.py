"""A scene and a drone as the files that Gazebo loads."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import jinja2
import numpy as np

from uavdet_ros.simulation import flight as camera
from uavdet_ros.simulation.flight import Sun, route
from uavdet_ros.simulation.options import DEFAULT_HEIGHT_M, DEFAULT_TILT_DEG, Flight
from uavdet_ros.simulation.sceneries import BY_NAME
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.scene import Actor, Scene
from uavdet_ros.simulation.scenery.shapes import Floats, Mesh
from uavdet_ros.simulation.scenery.textures import Texture

LABELS = 254  # Gazebo's labels are one byte, so actors whose identities differ by this share one

_VIEW_STEP_MS = 2000
_FIX_PERIOD_MS = 200


def label_of(identity: int) -> int:
    return identity % LABELS + 1


@dataclass(frozen=True)
class World:
    """Gazebo takes one step for each frame, so image, boxes and pose always share a stamp."""

    scene: Scene
    sun: Sun
    drone: Motion
    tilt_deg: float
    step_ms: int

    @classmethod
    def for_route(cls, flight: Flight) -> "World":
        rng = np.random.default_rng([flight.seed, 0])
        scenery = BY_NAME[flight.scenery]
        sun, drone = scenery.sun(rng), route(rng, scenery.route_scale)
        height, tilt = flight.height_m or DEFAULT_HEIGHT_M, flight.tilt_deg or DEFAULT_TILT_DEG
        scene = scenery.make(rng, flight.seed)
        lap_s = np.linspace(0, 2 * np.pi / abs(drone.turn_rad_s), 100)
        beneath = np.array([drone.position_at(time_s)[:2] for time_s in lap_s])
        drone = replace(drone, z=height + scene.highest_ground_m(beneath))
        return cls(scene, sun.over(scene), drone, tilt, round(1000 / flight.rate_hz))

    @classmethod
    def for_views(cls, flight: Flight, number: int) -> "World":
        """One of a data set's places. No route, of any seed, flies over it."""
        rng = np.random.default_rng([flight.seed, 1 + number])
        scenery, still = BY_NAME[flight.scenery], Motion(0, 0, 0, z=DEFAULT_HEIGHT_M)
        scene = scenery.make(rng, flight.seed + number)
        sun = scenery.sun(rng).over(scene)
        return cls(scene, sun, still, 0, _VIEW_STEP_MS)

    def fixes(self, stamp_ns: int) -> dict[int, Floats]:
        """The drone's places on its route, by stamp, from the frame before this one up to it.

        There is one with each frame, and more between slow frames.
        """
        count = -(-self.step_ms // _FIX_PERIOD_MS)
        stamps = [stamp_ns - early * self.step_ms * 10**6 // count for early in range(count)]
        return {each: self.drone.position_at(each / 1e9) for each in stamps[::-1] if each >= 0}

    def write(self, folder: Path) -> Path:
        """Write the meshes, the textures and the world file, and return the last."""
        for name, surface in self.scene.surfaces.items():
            _write_png(folder / f"{name}.png", surface.texture)
        for name, parts in self.scene.scenery.items():
            surface = self.scene.surfaces[name.partition(".")[0]]
            Mesh.join(parts).write_obj(folder / f"{name}.obj", surface.repeat_m)
        for number, crown in enumerate(self.scene.crowns):
            crown.write_obj(folder / f"crown{number}.obj")
        for name, actor in {actor.model.name: actor for actor in self.scene.actors}.items():
            actor.mesh().write_obj(folder / f"{name}.obj")
        for name, actor in {_skin(actor): actor for actor in self.scene.actors}.items():
            _write_png(folder / f"{name}.png", actor.texture())
        template = Path(__file__).with_name("world.sdf.j2").read_text()
        text = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
            world=self, camera=camera, folder=folder, skin=_skin, label=label_of
        )
        path = folder / "world.sdf"
        path.write_text(text)
        return path


def _skin(actor: Actor) -> str:
    return f"{actor.model.name}{bytes(actor.paint or ()).hex()}"


def _write_png(path: Path, image: Texture) -> None:
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
