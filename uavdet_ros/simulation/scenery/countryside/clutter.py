"""Rocks, dead wood and plants, each around the origin. Many have the size and build of a person."""

from typing import NamedTuple

import numpy as np

from uavdet_ros.simulation.scenery.countryside.forms import Integer, flakes, lump, on_tile, tube
from uavdet_ros.simulation.scenery.countryside.materials import CUT_WOOD, KINDS
from uavdet_ros.simulation.scenery.shapes import Floats, Mesh, polar, unit


class Thing(NamedTuple):
    radius_m: float  # of the ground that it keeps to itself
    parts: dict[str, Mesh]  # by surface


def rock(rng: np.random.Generator) -> Thing:
    size = np.exp(rng.normal(-0.3, 0.45)) * rng.uniform((0.9, 0.6, 0.4), (1.5, 1, 1))
    return Thing(size[0] / 2, {"stone": _stone(rng, size, rng.integers(KINDS))})


def long_rock(rng: np.random.Generator) -> Thing:
    """Stones in a row, as long as someone lying down."""
    count, tile = rng.integers(1, 4), rng.integers(KINDS)
    length, stones = rng.uniform(1.2, 2.1), []
    for x in ((np.arange(count) + 0.5) / count - 0.5) * length:
        size = rng.uniform((0.9 * length / count, 0.3, 0.25), (1.25 * length / count, 0.7, 0.55))
        tile = rng.integers(KINDS) if rng.random() < 0.3 else tile
        stones.append(_stone(rng, size, tile).placed((x, rng.normal(0, 0.1)), rng.normal(0, 0.25)))
    return Thing(length / 2, {"stone": Mesh.join(stones)})


def upright_rock(rng: np.random.Generator) -> Thing:
    """As tall as someone sitting or standing, sometimes with a smaller stone on top."""
    size = rng.uniform((0.45, 0.35, 0.7), (0.9, 0.65, 1.9))
    stones = [_stone(rng, size, rng.integers(KINDS))]
    if rng.random() < 0.3:
        top = max(stones[0].corners.reshape(-1, 3), key=lambda point: point[2])
        cap = _stone(rng, rng.uniform(0.22, 0.42, 3), rng.integers(KINDS))
        stones.append(cap.placed(top[:2], 0, top[2] - 0.06))
    return Thing(size[0] / 2, {"stone": Mesh.join(stones)})


def pebble(rng: np.random.Generator) -> Thing:
    size = rng.uniform(0.12, 0.4) * rng.uniform(0.6, 1.3, 3)
    return Thing(0.1, {"stone": on_tile(lump(rng, 10, 0, 0.6).scaled(size), rng.integers(KINDS))})


def stump(rng: np.random.Generator) -> Thing:
    """Sawn off low, or broken off as high as a person."""
    is_sawn = rng.random() < 0.6
    radius = rng.uniform(0.15, 0.42) if is_sawn else rng.uniform(0.1, 0.26)
    height = rng.uniform(0.25, 0.8) if is_sawn else rng.uniform(0.9, 2)
    top = np.append(rng.normal(0, 0.08 * height, 2), height)
    rough = 1 + rng.normal(0, 1, 9) * np.array((0.25, 0.1, 0.07, 0.07, 0))[:, None]
    line = np.outer((-0.02, 0.2, 0.6, 1, 1.02), top)
    trunk = tube(line, radius * np.array((1.7, 1.15, 1, 0.9, 0.01)), 9, rough=rough.clip(0.5))
    parts = [on_tile(trunk, rng.integers(CUT_WOOD))]
    if is_sawn:
        face = tube(np.outer((1.01, 1.04), top), (0.85 * radius, 0.001), 9, rough=rough[3])
        parts.append(on_tile(face, CUT_WOOD))
    return Thing(1.5 * radius, {"wood": Mesh.join(parts)})


def log(rng: np.random.Generator) -> Thing:
    """A fallen trunk or driftwood, whose branches stick out like limbs."""
    length, radius = rng.uniform(1.2, 3.4), rng.uniform(0.09, 0.26)
    xs = np.array((-0.51, -0.5, -0.2, 0.15, 0.5, 0.51)) * length
    ys = rng.normal(0, 0.04 * length, 4)[[0, 0, 1, 2, 3, 3]]
    line = np.column_stack([xs, ys, np.full(6, 0.7 * radius)])
    radii = radius * np.array((0.01, 1.1, 1, 0.9, 0.7, 0.01))
    parts = [tube(line, radii, 7, rough=rng.uniform(0.85, 1.15, (6, 7)))]
    for start in line[rng.integers(2, 5, rng.integers(4))]:
        parts.append(_branch(rng, start, rng.normal((0.3, 0, 0.15), (0.3, 0.5, 0.1)), radius / 2))
    return Thing(length / 2, {"wood": on_tile(Mesh.join(parts), rng.integers(CUT_WOOD))})


def bush(rng: np.random.Generator) -> Thing:
    """Round, sprawling, or as slim as a juniper."""
    builds = ((0.5, 0.5, 0.5), (0.9, 0.4, 0.35), (0.3, 0.3, 0.9), (0.9, 0.8, 0.7))
    size = rng.choice(builds) * rng.uniform(0.6, 1.4) * rng.uniform(0.85, 1.15, 3)
    leaves = _foliage(rng, 3, 220, 0.17).scaled(size).placed((0, 0), 0, 0.6 * size[2])
    return Thing(size[0], {"leaves": on_tile(leaves, rng.integers(KINDS))})


def tussock(rng: np.random.Generator) -> Thing:
    count, height = 22, rng.uniform(0.15, 0.5)
    angles = rng.uniform(0, 2 * np.pi, (count, 1)) + np.array((-1.3, 0, 1.3))
    xy = polar(rng.uniform(0.4, 1, (count, 1)) * (0.1, 1, 0.1) * height, angles)
    corners = np.dstack([xy, rng.uniform(0.5, 1, (count, 1)) * (0, height, 0)])
    normals = unit(np.dstack([xy, np.full((count, 3), 0.5)]))
    blades = Mesh(corners, normals, rng.random((count, 1, 2)) + 0.1 * xy)
    return Thing(0.1, {"leaves": on_tile(blades, rng.choice((0, 2, 4, 5, 7, 12, 14)))})


def tree(rng: np.random.Generator) -> Thing:
    """Broad, conical or bare."""
    radius, build = rng.uniform(1.5, 3.4), rng.random()
    top = np.array((0, 0, 1.2 * radius + 1.5))
    wood, parts = [_branch(rng, np.zeros(3), top, 0.07 * radius)], {}
    if build < 0.15:
        for start in np.outer(rng.uniform(0.35, 0.9, 14), top):
            wood.append(_branch(rng, start, rng.normal((0, 0, 0.4), 0.35) * radius, 0.06))
    else:
        crown = _foliage(rng, 7, 900, 0.12)
        if build < 0.45:
            taper = (0.6 - 0.5 * crown.corners[..., 2:]).clip(0.05) * (1, 1, 0) + (0, 0, 1.5)
            crown = Mesh(crown.corners * taper, crown.normals, crown.uv)
        crown = crown.scaled(np.full(3, radius)).placed((0, 0), 0, top[2])
        parts["leaves"] = on_tile(crown, rng.integers(13))
    return Thing(radius, {"wood": on_tile(Mesh.join(wood), rng.integers(CUT_WOOD)), **parts})


def bag(rng: np.random.Generator) -> Thing:
    """Luggage or rubbish, so that a bright colour alone does not mean a person."""
    size = rng.uniform((0.35, 0.25, 0.2), (0.8, 0.5, 0.45))
    mesh = lump(rng, 30, 6, 0.8).scaled(size).placed((0, 0), 0, 0.35 * size[2])
    return Thing(size[0] / 2, {"cloth": on_tile(mesh, rng.integers(KINDS))})


def _stone(rng: np.random.Generator, size: Floats, tile: Integer) -> Mesh:
    corners = int(np.clip(70 * size.max(), 24, 110)) // 8 * 8
    mesh = lump(rng, corners, rng.integers(3, 16), rng.uniform(0.1, 0.9)).scaled(size)
    return on_tile(mesh.placed((0, 0), 0, rng.uniform(0.1, 0.38) * size[2]), tile)


def _branch(rng: np.random.Generator, start: Floats, reach: Floats, radius: float) -> Mesh:
    line = start + np.outer((0.0, 0.5, 1.0), reach)
    line[1] += rng.normal(0, 0.05 * np.linalg.norm(reach), 3)
    return tube(line, radius * np.array((1, 0.75, 0.2)), 5)


def _foliage(rng: np.random.Generator, boughs: int, sprays: int, spray_size: float) -> Mesh:
    """Of radius about 1. Each bough is solid, so that nobody is boxed through chinks in it."""
    centres = unit(rng.normal(size=(boughs, 3))) * rng.uniform(0.25, 0.6, (boughs, 1))
    cores = [lump(rng, 16, 0, 1).scaled(np.full(3, 0.8)).placed(at[:2], 0, at[2]) for at in centres]
    outward = unit(rng.normal((0, 0, 0.4), 1, (sprays, 3)))
    places = rng.choice(centres, sprays) + outward * rng.uniform(0.38, 0.6, (sprays, 1))
    normals = unit(outward + rng.normal((0, 0, 0.5), 0.4, (sprays, 3)))
    return Mesh.join([*cores, flakes(rng, places, normals, spray_size)])
