"""The means of adding people, trees and buildings to a town."""

import numpy as np

from uavdet_ros.simulation.scenery import shapes
from uavdet_ros.simulation.scenery.scene import Scene, Tree
from uavdet_ros.simulation.scenery.shapes import PAVING_Z, Floats
from uavdet_ros.simulation.scenery.textures import STOREY_M, TILES, WALLS

TRAFFIC = {"car": 0.72, "van": 0.12, "truck": 0.08, "bus": 0.08}
PARKED = {"car": 0.9, "van": 0.1}
ON_FOOT = {"pedestrian": 1.0}
SITTING = {"people": 1.0}


class Town(Scene):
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
