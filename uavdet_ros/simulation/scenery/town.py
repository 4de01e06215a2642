"""What a town holds, and the means of adding to it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uavdet_ros.simulation.scenery import shapes
from uavdet_ros.simulation.scenery.catalogue import MODELS, Model
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.shapes import Floats, Mesh
from uavdet_ros.simulation.scenery.textures import STOREY_M, TILES, WALLS, Rgb

# Layers of ground, far enough apart for the depth buffer. Roads are at zero.
EARTH_Z, PAVING_Z, ROAD_Z, PAINT_Z = -0.02, -0.01, 0.0, 0.01

TRAFFIC = {"car": 0.72, "van": 0.12, "truck": 0.08, "bus": 0.08}
PARKED = {"car": 0.9, "van": 0.1}
ON_FOOT = {"pedestrian": 1.0}
SITTING = {"people": 1.0}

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


class Actor(NamedTuple):
    """A vehicle or a person. Its identity is its place in the town's list."""

    model: Model
    paint: Rgb | None
    motion: Motion


class Tree(NamedTuple):
    xy: Floats
    yaw: float
    radius_m: float
    height_m: float  # of the crown's centre


@dataclass
class Town:
    rng: np.random.Generator
    scenery: dict[str, list[Mesh]] = field(default_factory=lambda: defaultdict(list))  # by surface
    trees: list[Tree] = field(default_factory=list)
    actors: list[Actor] = field(default_factory=list)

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

    def add_group(self, shares: dict[str, float], xy: Floats) -> None:
        """One to three persons who face each other."""
        count = self.rng.integers(1, 4)
        for angle in (np.arange(count) / count + self.rng.random()) * 2 * np.pi:
            self.add_still(shares, xy + shapes.polar(0.8, angle), angle + np.pi)

    def add_tree(self, xy: Floats) -> None:
        radius = self.rng.uniform(2.2, 3.8)
        self.trees.append(Tree(xy, self.rng.uniform(0, 2 * np.pi), radius, radius + 2))
        self.add("bark", shapes.walls(0.35, 0.35, radius + 2).placed(xy))

    def add_building(self, xy: Floats, yaw: float, length: float, width: float) -> None:
        """A house with a tiled roof, or a taller block with a flat one. All are under 15 m."""
        rng = self.rng
        is_house = rng.random() < 0.6
        height = STOREY_M * (rng.integers(1, 3) if is_house else rng.integers(2, 5))
        self.add(str(rng.choice(list(WALLS))), shapes.walls(length, width, height).placed(xy, yaw))
        apron = shapes.patch(-length / 2 - 1, length / 2 + 1, -width / 2 - 1, width / 2 + 1, 0)
        self.add("concrete", apron.placed(xy, yaw, PAVING_Z / 2))
        if is_house:
            roof = shapes.hipped_roof(length + 1, width + 1)
            self.add(str(rng.choice(list(TILES))), roof.placed(xy, yaw, height))
        else:
            self.add("roofing", shapes.box(length + 0.4, width + 0.4, 0.4).placed(xy, yaw, height))
        for _ in range(1 if is_house else 3):  # a chimney, or machinery
            sides = (0.7, 0.7, 3.0) if is_house else rng.uniform(1, (3, 2, 2))
            unit = shapes.box(*sides).placed(rng.uniform(-0.3, 0.3, 2) * (length, width))
            self.add("concrete", unit.placed(xy, yaw, height))
