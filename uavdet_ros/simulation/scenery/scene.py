"""What any scenery holds, and the means of adding to it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uavdet_ros.simulation.scenery import catalogue
from uavdet_ros.simulation.scenery.catalogue import MODELS, Model
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.relief import Relief
from uavdet_ros.simulation.scenery.shapes import Floats, Mesh
from uavdet_ros.simulation.scenery.textures import Rgb, Surface, Texture

_PAINTS: dict[Rgb, float] = {
    (232, 232, 230): 0.24,
    (175, 178, 182): 0.16,
    (100, 103, 108): 0.12,
    (32, 33, 36): 0.16,
    (165, 30, 32): 0.1,
    (35, 62, 130): 0.08,
    (110, 150, 185): 0.04,
    (45, 90, 65): 0.03,
    (220, 180, 45): 0.03,
    (170, 150, 120): 0.04,
}


@dataclass(frozen=True, eq=False)
class Body:
    mesh: Mesh
    texture: Texture


class Actor(NamedTuple):
    """A vehicle or a person. Its identity is its place in the scene's list."""

    model: Model
    paint: Rgb | None
    motion: Motion
    body: Body | None = None  # in place of the catalogue's

    def mesh(self) -> Mesh:
        return self.body.mesh if self.body else catalogue.mesh(self.model.name)

    def texture(self) -> Texture:
        return self.body.texture if self.body else catalogue.texture(self.model.name, self.paint)


class Tree(NamedTuple):
    xy: Floats
    yaw: float
    radius_m: float
    height_m: float  # of the crown's centre


@dataclass
class Scene:
    """The meshes in each entry of `scenery` are drawn as one.

    An entry's name is its surface's, which a dot and anything else may follow.
    """

    rng: np.random.Generator
    ambient: tuple[float, ...] = (0.64, 0.66, 0.72)  # the sky's light, as red, green and blue
    sun_direction: list[float] | None = None  # given if `scenery` holds shadows that depend on it
    sun_gain: float = 1.0  # stands in for a camera's automatic exposure
    surfaces: dict[str, Surface] = field(default_factory=dict)
    scenery: dict[str, list[Mesh]] = field(default_factory=lambda: defaultdict(list))
    crowns: list[Mesh] = field(default_factory=list)  # which `trees` take in turn
    trees: list[Tree] = field(default_factory=list)
    actors: list[Actor] = field(default_factory=list)
    relief: Relief | None = None  # without one, the ground is level

    def highest_ground_m(self, xy: Floats) -> float:
        """The height of the highest ground at any of these places."""
        return float(self.relief.height(xy).max()) if self.relief else 0

    def add(self, surface: str, mesh: Mesh) -> None:
        self.scenery[surface].append(mesh)

    def add_actor(self, shares: dict[str, float], motion: Motion) -> None:
        class_name = self.rng.choice(list(shares), p=list(shares.values()))
        models = [model for model in MODELS.values() if model.class_name == class_name]
        model = models[self.rng.integers(len(models))]
        paint = list(_PAINTS)[self.rng.choice(len(_PAINTS), p=list(_PAINTS.values()))]
        self.actors.append(Actor(model, paint if model.paint else None, motion))

    def add_still(self, shares: dict[str, float], xy: Floats, yaw: float) -> None:
        self.add_actor(shares, Motion(xy[0], xy[1], yaw))

    def add_lane(
        self, shares: dict[str, float], centre: Floats, radius: float, speed: float, gap_m: float
    ) -> None:
        """Fill a circle with actors `gap_m` apart on average. One speed keeps them apart."""
        count = max(1, round(2 * np.pi * radius / gap_m))
        places = np.arange(count) + self.rng.uniform(-0.3, 0.3, count) + self.rng.random()
        for angle in places * 2 * np.pi / count:
            self.add_actor(shares, Motion.around(centre, radius, angle, speed))
