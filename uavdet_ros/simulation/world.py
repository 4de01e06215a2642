"""A town and a drone as the files that Gazebo loads."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import jinja2
import numpy as np

from uavdet_ros.simulation import flight as camera
from uavdet_ros.simulation.flight import Sun, random_sun, route
from uavdet_ros.simulation.options import DEFAULT_HEIGHT_M, DEFAULT_TILT_DEG, Flight
from uavdet_ros.simulation.scenery import catalogue, shapes
from uavdet_ros.simulation.scenery.layout import make_town
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.shapes import Mesh
from uavdet_ros.simulation.scenery.textures import Picture, surfaces
from uavdet_ros.simulation.scenery.town import Actor, Town

LABELS = 254  # Gazebo's labels are one byte, so actors whose identities differ by this share one

_CROWNS = 4
_VIEW_STEP_MS = 2000


def label_of(identity: int) -> int:
    return identity % LABELS + 1


@dataclass(frozen=True)
class World:
    """Gazebo takes one step for each frame, so image, boxes and pose always share a stamp."""

    town: Town
    sun: Sun
    drone: Motion
    height_m: float
    tilt_deg: float
    step_ms: int

    @classmethod
    def for_route(cls, flight: Flight) -> "World":
        rng = np.random.default_rng([flight.seed, 0])
        sun, drone = random_sun(rng), route(rng)
        height, tilt = flight.height_m or DEFAULT_HEIGHT_M, flight.tilt_deg or DEFAULT_TILT_DEG
        return cls(make_town(rng), sun, drone, height, tilt, round(1000 / flight.rate_hz))

    @classmethod
    def for_views(cls, seed: int, number: int) -> "World":
        """One of a data set's towns. No route, of any seed, flies over it."""
        rng = np.random.default_rng([seed, 1 + number])
        still = Motion(0, 0, 0)
        return cls(make_town(rng), random_sun(rng), still, DEFAULT_HEIGHT_M, 0, _VIEW_STEP_MS)

    def write(self, folder: Path) -> Path:
        """Write the meshes, the textures and the world file, and return the last."""
        rng = np.random.default_rng(len(self.town.actors))
        for name, surface in surfaces(rng).items():
            _write_png(folder / f"{name}.png", surface.picture)
            if parts := self.town.scenery.get(name):
                Mesh.join(parts).write_obj(folder / f"{name}.obj", surface.repeat_m)
        for number in range(_CROWNS):
            shapes.crown(rng, 1).write_obj(folder / f"crown{number}.obj")
        for name in {actor.model.name for actor in self.town.actors}:
            catalogue.mesh(name).write_obj(folder / f"{name}.obj")
        for name, actor in {_skin(actor): actor for actor in self.town.actors}.items():
            _write_png(folder / f"{name}.png", catalogue.texture(actor.model.name, actor.paint))
        template = Path(__file__).with_name("world.sdf.j2").read_text()
        text = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
            world=self, camera=camera, folder=folder, crowns=_CROWNS, skin=_skin, label=label_of
        )
        path = folder / "world.sdf"
        path.write_text(text)
        return path


def _skin(actor: Actor) -> str:
    return f"{actor.model.name}{bytes(actor.paint or ()).hex()}"


def _write_png(path: Path, picture: Picture) -> None:
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
