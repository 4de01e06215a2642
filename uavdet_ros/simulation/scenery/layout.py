"""The town's plan: a park, two ring roads, and five blocks between them."""

from itertools import pairwise

import numpy as np

from uavdet_ros.simulation.scenery import blocks
from uavdet_ros.simulation.scenery.blocks import BLOCKS_M
from uavdet_ros.simulation.scenery.shapes import (
    EARTH_Z,
    PAINT_Z,
    PAVING_Z,
    ROAD_Z,
    arc,
    box,
    crown,
    patch,
    polar,
)
from uavdet_ros.simulation.scenery.textures import surfaces
from uavdet_ros.simulation.scenery.town import ON_FOOT, PARKED, SITTING, TRAFFIC, Town

_CENTRE = np.zeros(2)
# Distances from the centre.
_PARK_M, _HORIZON_M = 30.0, 3000.0
_INNER_ROAD_M, _OUTER_ROAD_M = (34.0, 46.0), (94.0, 108.0)
_PAVEMENT_M, _LANE_M, _SIDE_STREET_M = 4.0, 3.5, 10.0  # widths
_LINE_M = 0.15
_CROWNS = 4


def make_town(rng: np.random.Generator) -> Town:
    town = Town(rng)
    uses = [blocks.car_park, blocks.square, blocks.houses, blocks.open_ground, blocks.car_park]
    turns = (np.arange(len(uses)) + rng.uniform(-0.04, 0.04, len(uses))) / len(uses) + rng.random()
    streets = (2 * np.pi * turns).tolist()
    spans = list(pairwise([*streets, streets[0] + 2 * np.pi]))
    for inner, outer in ((0, _PARK_M), BLOCKS_M, (_OUTER_ROAD_M[1] + _PAVEMENT_M, _HORIZON_M)):
        town.add("grass", arc(max(inner - 0.1, 0), outer + 0.1, EARTH_Z))
    _park(town)
    _ring_road(town, *_INNER_ROAD_M, lanes=1, spans=spans)
    _ring_road(town, *_OUTER_ROAD_M, lanes=2, spans=spans)
    _kerbside_parking(town, spans)
    for index, (start, end) in zip(rng.permutation(len(uses)), spans, strict=True):
        _side_street(town, start)
        uses[index](town, (start + end) / 2)
    _outskirts(town)
    looks = np.random.default_rng(len(town.actors))
    town.surfaces = surfaces(looks)
    town.crowns = [crown(looks, 1) for _ in range(_CROWNS)]
    return town


def _park(town: Town) -> None:
    rng = town.rng
    town.add("water", arc(0, 6, ROAD_Z))
    town.add("concrete", arc(5.8, 6.6, 0.2))
    town.add("paving", arc(16, 19.5, PAVING_Z))
    town.add_lane(ON_FOOT, _CENTRE, 17, 1.2, 20)
    town.add_lane(ON_FOOT, _CENTRE, 18.5, -1.4, 20)
    for angle in np.arange(0, 6, 0.42):
        town.add_tree(polar(rng.uniform(23, 27), angle + rng.uniform(0, 0.2)))
    for angle in np.arange(0, 6, 1.3):
        town.add_group(SITTING, polar(rng.uniform(9, 14), angle + rng.random()))


def _ring_road(
    town: Town, inner: float, outer: float, lanes: int, spans: list[tuple[float, float]]
) -> None:
    """`lanes` each way. Traffic keeps to the right."""
    rng, middle = town.rng, (inner + outer) / 2
    town.add("asphalt", arc(inner, outer, ROAD_Z))
    for offset in (-0.2, 0.2) if lanes > 1 else ():
        town.add("yellow-line", arc(middle + offset, middle + offset + _LINE_M, PAINT_Z))
    for radius in (middle - _LANE_M, middle + _LANE_M) if lanes > 1 else (middle,):
        for angle in np.linspace(0, 2 * np.pi, round(radius), endpoint=False):
            town.add(
                "white-line", arc(radius, radius + _LINE_M, PAINT_Z, angle, angle + 2.5 / radius)
            )
    for side, edge in ((-1, inner), (1, outer)):
        for lane in range(lanes):
            radius = middle + side * (lane + 0.5) * _LANE_M
            town.add_lane(TRAFFIC, _CENTRE, radius, side * rng.uniform(5, 8) * lanes**0.5, 48)
        near, far = sorted((edge, edge + side * _PAVEMENT_M))
        town.add("paving", arc(near, far, PAVING_Z))
        for offset, way in ((1.3, 1), (2.7, -1)):
            town.add_lane(
                ON_FOOT, _CENTRE, near + offset, way * rng.uniform(1, 1.6), 34 * lanes**0.5
            )
        meets_streets = _INNER_ROAD_M[1] <= edge <= _OUTER_ROAD_M[0]
        gap = np.arcsin(_SIDE_STREET_M / 2 / edge) if meets_streets else 0
        for start, end in spans:
            town.add("concrete", arc(edge - 0.15, edge + 0.15, 0.1, start + gap, end - gap))
    for start, _ in spans:
        for radius in np.arange(inner + 0.6, outer - 0.6, 1.0):
            stripe = patch(radius, radius + 0.5, -1.5, 1.5, 2 * PAINT_Z)
            town.add("white-line", stripe.placed(_CENTRE, start + 8 / middle))


def _kerbside_parking(town: Town, spans: list[tuple[float, float]]) -> None:
    for side, radius in ((-1, _INNER_ROAD_M[0] + 1.25), (1, _INNER_ROAD_M[1] - 1.25)):
        for start, end in spans:
            for angle in np.arange(start + 14 / radius, end - 8 / radius, 6.6 / radius):
                if town.rng.random() < 0.55:
                    town.add_still(PARKED, polar(radius, angle), angle + side * np.pi / 2)


def _side_street(town: Town, angle: float) -> None:
    half, (near, far) = _SIDE_STREET_M / 2, BLOCKS_M
    ends = _INNER_ROAD_M[1] - 0.5, _OUTER_ROAD_M[0] + 0.5
    town.add("asphalt", patch(*ends, -half, half, PAINT_Z / 2).placed(_CENTRE, angle))
    pavements = patch(near - 1, far + 1, -half - 2.5, half + 2.5, PAVING_Z / 2)
    town.add("paving", pavements.placed(_CENTRE, angle))
    for x in np.arange(near + 1, far - 2, 6):
        town.add("white-line", patch(x, x + 2.5, 0, _LINE_M, 2 * PAINT_Z).placed(_CENTRE, angle))
    for side in (-1, 1):
        across = polar(side, angle + np.pi / 2)
        kerb = box(ends[1] - ends[0] - 1, 0.3, 0.1)
        town.add("concrete", kerb.placed(polar(sum(ends) / 2, angle) + half * across, angle))
        for x in np.arange(near + 4, far - 3, 6.6):
            if town.rng.random() < 0.4:
                yaw = angle + (side > 0) * np.pi
                town.add_still(PARKED, polar(x, angle) + (half - 1.3) * across, yaw)
            elif town.rng.random() < 0.25:
                xy = polar(x, angle) + (half + 1.3) * across
                town.add_still(ON_FOOT, xy, town.rng.uniform(0, 2 * np.pi))


def _outskirts(town: Town) -> None:
    rng = town.rng
    for radius in (123, 150):
        for angle in np.linspace(0, 2 * np.pi, round(radius / 4.2), endpoint=False):
            if rng.random() < 0.8:
                size = rng.uniform(13, 19), rng.uniform(9, 12)
                town.add_building(polar(radius, angle), angle + np.pi / 2, *size)
            town.add_tree(polar(radius + rng.uniform(-7, 14), angle + 13 / radius))
    for radius, angle in rng.uniform((165, 0), (260, 2 * np.pi), (70, 2)):
        town.add_tree(polar(radius, angle))
