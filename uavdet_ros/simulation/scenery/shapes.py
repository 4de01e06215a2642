"""Triangle meshes, and the few shapes that a town is made of. Metres, with Z up."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import ConvexHull

Floats = NDArray[np.float64]

# Layers of ground, far enough apart for the depth buffer. Roads are at zero.
EARTH_Z, PAVING_Z, ROAD_Z, PAINT_Z = -0.02, -0.01, 0.0, 0.01

_ARC_STEP_RAD = 0.04


@dataclass(frozen=True, eq=False)
class Mesh:
    corners: Floats  # (N, 3, 3)
    normals: Floats  # (N, 3, 3)
    uv: Floats  # (N, 3, 2)

    @classmethod
    def join(cls, meshes: Iterable[Mesh]) -> Mesh:
        parts = [(each.corners, each.normals, each.uv) for each in meshes]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def placed(self, xy: ArrayLike, yaw: float = 0.0, z: float = 0.0) -> Mesh:
        turn = rotation_z(yaw).T
        return Mesh(self.corners @ turn + np.append(xy, z), self.normals @ turn, self.uv)

    def scaled(self, factors: Floats) -> Mesh:
        return Mesh(self.corners * factors, unit(self.normals / factors), self.uv)

    @cached_property
    def hull(self) -> Floats:
        """The corners that can lie on its outline, from whatever side it is seen."""
        points = self.corners.reshape(-1, 3)
        return points[ConvexHull(points).vertices]

    def write_obj(self, path: Path, repeat_m: float = 1.0) -> None:
        """The texture repeats each `repeat_m` of `uv`."""
        rows = np.concatenate([self.corners, self.normals, self.uv / repeat_m], axis=2)
        vertices, faces = np.unique(rows.reshape(-1, 8).round(4), axis=0, return_inverse=True)
        indices = np.repeat(faces.ravel() + 1, 3)
        path.write_text(
            "v %g %g %g\nvn %g %g %g\nvt %g %g\n" * len(vertices) % tuple(vertices.ravel().tolist())
            + "f %d/%d/%d %d/%d/%d %d/%d/%d\n" * len(rows) % tuple(indices.tolist())
        )


def rotation_z(yaw: float) -> Floats:
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def polar(radius: ArrayLike, angle: ArrayLike) -> Floats:
    return np.stack([np.multiply(radius, np.cos(angle)), np.multiply(radius, np.sin(angle))], -1)


def downwards(elevation: float, bearing: float) -> list[float]:
    """The direction of light that comes from this far above the horizon."""
    return [*polar(np.cos(elevation), bearing), -np.sin(elevation)]


def quads(corners: ArrayLike) -> Mesh:
    """Flat four-sided faces, anticlockwise from outside, with `uv` in metres.

    Level faces take the ground's coordinates, so that neighbours continue each other's texture.
    """
    points = np.asarray(corners, float).reshape(-1, 4, 3)
    normal = unit(np.cross(points[:, 2] - points[:, 0], points[:, 3] - points[:, 1]))
    along = unit(points[:, 1] - points[:, 0])
    axes = np.stack([along, np.cross(normal, along)], axis=2)
    uv = np.where(
        normal[:, 2, None, None] > 0.999, points[..., :2], (points - points[:, :1]) @ axes
    )
    halves = [0, 1, 2, 0, 2, 3]
    return Mesh(
        points[:, halves].reshape(-1, 3, 3),
        np.repeat(normal, 6, axis=0).reshape(-1, 3, 3),
        uv[:, halves].reshape(-1, 3, 2),
    )


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def patch(x0: float, x1: float, y0: float, y1: float, z: float) -> Mesh:
    return quads([(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)])


def arc(inner: float, outer: float, z: float, start: float = 0.0, end: float = 2 * np.pi) -> Mesh:
    """A level band around the origin."""
    angles = np.linspace(start, end, int((end - start) / _ARC_STEP_RAD) + 2)
    first, second = angles[:-1], angles[1:]
    sides = ((inner, first), (outer, first), (outer, second), (inner, second))
    flat = np.stack([polar(radius, angle) for radius, angle in sides], axis=1)
    return quads(np.insert(flat, 2, z, axis=2))


def walls(length: float, width: float, height: float) -> Mesh:
    plan = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (length / 2, width / 2)
    sides = zip(plan, np.roll(plan, -1, axis=0), strict=True)
    return quads([[(*a, 0), (*b, 0), (*b, height), (*a, height)] for a, b in sides])


def box(length: float, width: float, height: float) -> Mesh:
    lid = patch(-length / 2, length / 2, -width / 2, width / 2, height)
    return Mesh.join([walls(length, width, height), lid])


def hipped_roof(length: float, width: float) -> Mesh:
    """The ridge runs along X, and `length` is the longer side."""
    x, y = length / 2, width / 2
    ridge, rise = x - 0.8 * y, 0.55 * y
    half = quads(
        [
            [(-x, -y, 0), (x, -y, 0), (ridge, -0.01, rise), (-ridge, -0.01, rise)],
            [(x, -y, 0), (x, y, 0), (ridge, 0.01, rise), (ridge, -0.01, rise)],
        ]
    )
    return Mesh.join([half, half.placed((0, 0), np.pi)])


def crown(rng: np.random.Generator, radius: float) -> Mesh:
    """Sprays of leaves on a few boughs, around the origin."""
    count = 420
    boughs = unit(rng.normal(size=(9, 3))) * (0.55, 0.55, 0.35)
    outward = unit(rng.normal((0, 0, 0.5), 1, (count, 3)))
    centres = boughs[rng.integers(len(boughs), size=count)] + 0.45 * outward
    normal = unit(outward + rng.normal((0, 0, 0.4), 0.3, (count, 3)))
    along = unit(np.cross(normal, rng.normal(size=(count, 3))))
    spray = polar(0.19, np.arange(3) * 2 * np.pi / 3) @ np.stack(
        [along, np.cross(normal, along)], 1
    )
    uv = rng.random((count, 1, 2)) + polar(0.1, np.arange(3) * 2 * np.pi / 3)
    return Mesh((centres[:, None] + spray) * radius, np.repeat(normal[:, None], 3, axis=1), uv)
