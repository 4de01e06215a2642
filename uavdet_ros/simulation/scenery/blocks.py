"""What fills a block between the ring roads. Each function takes the angle of its middle."""

import numpy as np

from uavdet_ros.simulation.scenery.shapes import (
    PAINT_Z,
    PAVING_Z,
    ROAD_Z,
    Floats,
    arc,
    patch,
    polar,
)
from uavdet_ros.simulation.scenery.town import ON_FOOT, PARKED, SITTING, Town

BLOCKS_M = (50.0, 90.0)  # from the town's centre

_BAY_M = (5.4, 2.7)


def _at(angle: float, outward: float, across: float) -> Floats:
    return polar(outward, angle) + polar(across, angle + np.pi / 2)


def _trees_at_both_ends(town: Town, angle: float) -> None:
    for side in (-1, 1):
        for radius in (72, 79, 86):
            town.add_tree(polar(radius, angle + side * (0.6 - 11.5 / radius)))


def car_park(town: Town, angle: float) -> None:
    rng, (depth, width) = town.rng, _BAY_M
    town.add("asphalt", patch(52, 86.5, -21, 21, ROAD_Z).placed((0, 0), angle))
    town.add("asphalt", patch(85, 95, -3, 3, PAINT_Z / 2).placed((0, 0), angle))
    taken = rng.uniform(0.5, 0.8)
    for row in (55.2, 66.6, 72.0, 83.4):
        for across in np.arange(-6, 7) * width:
            if row > 80 and abs(across) < 4:  # the way in
                continue
            for edge in (across - width / 2, across + width / 2):
                line = patch(row - depth / 2, row + depth / 2, edge - 0.06, edge + 0.06, PAINT_Z)
                town.add("white-line", line.placed((0, 0), angle))
            if rng.random() < taken:
                xy = _at(angle, row, across) + rng.uniform(-0.15, 0.15, 2)
                town.add_still(PARKED, xy, angle + np.pi * rng.integers(2) + rng.normal(0, 0.025))
    for aisle in (60.9, 77.7):
        for across in (-12, 0, 12):
            if rng.random() < 0.5:
                town.add_group(ON_FOOT, _at(angle, aisle, across + rng.uniform(-4, 4)))
    _trees_at_both_ends(town, angle)


def square(town: Town, angle: float) -> None:
    rng, centre = town.rng, polar(70, angle)
    town.add("paving", arc(49, 91, PAVING_Z / 2, angle - 0.34, angle + 0.34))
    town.add("water", arc(0, 3, 0.3).placed(centre))
    town.add("concrete", arc(2.8, 3.5, 0.4).placed(centre))
    for lane, way in ((6, 1), (8, -1), (13, 1), (15, -1)):
        town.add_lane(ON_FOOT, centre, lane, way * rng.uniform(0.9, 1.5), 17)
    for radius in (10.5, 17.5):
        for turn in np.arange(0, 6, 1.5):
            town.add_group(ON_FOOT, centre + polar(radius, turn + rng.random()))
    _trees_at_both_ends(town, angle)


def houses(town: Town, angle: float) -> None:
    rng = town.rng
    for radius, turns in ((59, (-0.22, 0.22)), (81, (-0.32, 0, 0.32))):
        for turn in turns:
            size = rng.uniform(14, 20), rng.uniform(9, 12)
            town.add_building(polar(radius, angle + turn), angle + turn + np.pi / 2, *size)
    for turn in np.linspace(-0.4, 0.4, 6):
        town.add_tree(polar(70, angle + turn + rng.uniform(-0.03, 0.03)))


def open_ground(town: Town, angle: float) -> None:
    """A yard of bare earth with a few working vehicles, and a lawn."""
    rng = town.rng
    town.add("soil", arc(52, 88, PAVING_Z, angle - 0.42, angle + 0.05))
    for radius in (58, 69, 80):
        xy = polar(radius, angle - rng.uniform(0.15, 0.28))
        town.add_still({"truck": 0.5, "van": 0.3, "car": 0.2}, xy, rng.uniform(0, 2 * np.pi))
        town.add_group(ON_FOOT, polar(radius + rng.uniform(-3, 3), angle))
        town.add_group(SITTING, polar(radius, angle + rng.uniform(0.12, 0.3)))
    _trees_at_both_ends(town, angle)
