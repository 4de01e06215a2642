"""The irregular forms that rocks, plants and bodies are made of. Their `uv` is within 0 to 1."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import ConvexHull

from uavdet_ros.simulation.scenery.shapes import Floats, Mesh, polar, unit

Integer = int | np.integer

TILES = 4  # along each side of a texture that holds several materials


def on_tile(mesh: Mesh, tile: Integer) -> Mesh:
    """Give the mesh one tile of its texture, counted in rows from the top."""
    row, column = divmod(int(tile), TILES)
    uv = (0.04 + 0.92 * mesh.uv.clip(0, 1) + (column, TILES - 1 - row)) / TILES
    return Mesh(mesh.corners, mesh.normals, uv)


def tube(
    centres: ArrayLike, radii: ArrayLike, sides: int, flat: float = 1.0, rough: ArrayLike = 1.0
) -> Mesh:
    """Rings around a line. `u` goes around and `v` from ring to ring.

    The rings start from the side nearest to Y, and `flat` scales their other axis.
    `rough` scales each corner of each ring.
    """
    line = np.asarray(centres, float)
    ahead = unit(np.gradient(line, axis=0))
    across = [np.array((0.01, 1.0, 0.02))]
    for each in ahead:
        across.append(unit(across[-1] - each * (across[-1] @ each)))
    axes = np.stack([across[1:], flat * np.cross(ahead, across[1:])], axis=1)
    outward = polar(1, np.arange(sides) * 2 * np.pi / sides) @ axes
    points = line[:, None] + outward * (np.reshape(radii, (-1, 1)) * np.asarray(rough))[..., None]
    ring, side = np.mgrid[: len(line) - 1, :sides].reshape(2, -1, 1)
    ring = (ring + np.array((0, 0, 1, 0, 1, 1))).reshape(-1, 3)
    side = (side + np.array((0, 1, 1, 0, 1, 0))).reshape(-1, 3)
    uv = np.stack([side / sides, ring / (len(line) - 1)], axis=2)
    return _shaded(points.reshape(-1, 3), ring * sides + side % sides, uv, smooth=1)


def lump(rng: np.random.Generator, corners: int, cuts: Integer, smooth: float) -> Mesh:
    """A dented ball that fills a cube of side 1 around the origin, with flat `cuts` off it."""
    rays, faces = _ball(corners)
    dents = np.sin(rays @ rng.normal(0, 2.2, (3, 5)) + rng.uniform(0, 7, 5)).sum(axis=1)
    facing = (rays @ unit(rng.normal(size=(cuts, 3))).T).clip(0.01)
    reach = (rng.uniform(0.45, 0.85, cuts) / facing).min(axis=1, initial=1)
    points = rays * (reach * (1 + 0.07 * dents + rng.normal(0, 0.025, corners)))[:, None]
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0) - 0.5
    # Each face takes its texture from the side of the cube that it is nearest to.
    nearest = np.abs(rays[faces].sum(axis=1)).argmax(axis=1)[:, None, None]
    uv = np.take_along_axis(points[faces], (nearest + np.array((1, 2))) % 3, axis=2) + 0.5
    return _shaded(points, faces, uv, smooth)


def flakes(rng: np.random.Generator, centres: Floats, normals: Floats, size: float) -> Mesh:
    """A small ragged triangle at each centre, such as a spray of leaves."""
    count = len(centres)
    along = unit(np.cross(normals, rng.normal(size=(count, 3))))
    outline = polar(rng.uniform(0.5, 1.4, (count, 3)), np.arange(3) * 2 * np.pi / 3)
    corners = centres[:, None] + size * outline @ np.stack([along, np.cross(normals, along)], 1)
    uv = rng.uniform(0.2, 0.8, (count, 1, 2)) + 0.14 * outline
    return Mesh(corners, np.repeat(normals[:, None], 3, axis=1), uv)


@cache
def _ball(corners: int) -> tuple[Floats, NDArray[np.int64]]:
    """Evenly spread directions, and the faces between them, anticlockwise from outside."""
    z = (np.arange(corners) + 0.5) * 2 / corners - 1
    rays = np.column_stack([polar(np.sqrt(1 - z**2), np.arange(corners) * np.pi * (3 - 5**0.5)), z])
    faces = ConvexHull(rays).simplices
    return rays, np.where(np.linalg.det(rays[faces])[:, None] > 0, faces, faces[:, ::-1])


def _shaded(points: Floats, faces: NDArray[np.int64], uv: Floats, smooth: float) -> Mesh:
    """With `smooth` at 0 each face is flat, and at 1 no edge shows."""
    corners = points[faces]
    own = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None] + 1e-12
    shared = np.zeros_like(points)
    np.add.at(shared, faces, own)
    return Mesh(corners, unit(smooth * unit(shared[faces]) + (1 - smooth) * unit(own)), uv)
