"""The shape of the ground: heights on a grid whose squares are each two flat triangles."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from uavdet_ros.simulation.scenery.shapes import Floats, Mesh, unit


@dataclass(frozen=True, eq=False)
class Relief:
    """It gives the heights of the very triangles that Gazebo draws."""

    lines_m: Floats  # the grid's x, and its y
    heights_m: Floats  # by x, then y

    def height(self, xy: ArrayLike) -> Floats:
        return self._between(self.heights_m, xy)

    def slope(self, xy: ArrayLike) -> Floats:
        """The rise for each metre east and north, smoothed over the triangles' edges."""
        return np.stack([self._between(each, xy) for each in self._slopes], axis=-1)

    def sheet(self, z: float) -> Mesh:
        """The grid's triangles, lying level. Draped, they are the ground."""
        squares = len(self.lines_m) - 1
        first = np.indices((squares, squares)).reshape(2, -1).T
        steps = np.array([(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)])
        xy = self.lines_m[first[:, None] + steps].reshape(-1, 3, 2)
        corners = np.insert(xy, 2, z, axis=2)
        return Mesh(corners, np.broadcast_to((0.0, 0.0, 1.0), corners.shape), xy)

    def draped(self, mesh: Mesh) -> Mesh:
        """Raise each corner by the height of the ground under it. What is upright stays so."""
        corners, normals = mesh.corners.copy(), mesh.normals.copy()
        corners[..., 2] += self.height(corners[..., :2])
        normals[..., :2] -= normals[..., 2:] * self.slope(corners[..., :2])
        return Mesh(corners, unit(normals), mesh.uv)

    @cached_property
    def _slopes(self) -> list[Floats]:
        return list(np.gradient(self.heights_m, self.lines_m, self.lines_m))

    def _between(self, values: Floats, xy: ArrayLike) -> Floats:
        last = len(self.lines_m) - 1
        steps = np.interp(np.asarray(xy, float), self.lines_m, np.arange(last + 1))
        square = np.minimum(steps.astype(int), last - 1)
        (i, j), (u, v) = np.moveaxis(square, -1, 0), np.moveaxis(steps - square, -1, 0)
        side = np.where(u > v, values[i + 1, j], values[i, j + 1])
        ends = values[i, j] * (1 - np.maximum(u, v)) + values[i + 1, j + 1] * np.minimum(u, v)
        found: Floats = ends + side * np.abs(u - v)
        return found
