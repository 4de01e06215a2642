"""One frame's geometry: where its boxes stand on the ground, and how sure that is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.ground import MIN_GRAZING, Ground
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.tracking.state import Floats

# Takes optical axes (right, down, forward) to a body's (forward, left, up).
OPTICAL_TO_BODY = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_BOX_NOISE = 0.05  # of its diagonal
_HEIGHT_NOISE = 0.3  # of the height at which its middle is taken to be
_CUT_NOISE = 0.5  # of its diagonal, across the image's edge if that cuts it
_BESIDE_CUT_NOISE = 0.12  # and along that edge
_EDGE_PX = 3.0


class Pose(NamedTuple):
    """A frame in the world, whose z is up."""

    rotation: Floats  # (3, 3): its columns are the frame's axes
    position: Floats


class Noise(NamedTuple):
    """Standard deviations, on each axis, of what a position is worked out from."""

    position_sigma_m: float = 0.5
    attitude_sigma_deg: float = 1.0
    ground_sigma_m: float = 0.5


class Places(NamedTuple):
    position: Floats  # (N, 3); NaN where there is none
    covariance: Floats  # (N, 3, 3)
    # Without the error of an unknown or coarse terrain, which is the same from frame to frame.
    frame_covariance: Floats
    # In x and y, the covariance is `shared @ shared.T + own`. The first part moves all the places
    # together: its columns are for the camera's position, its attitude and the ground's height.
    shared: Floats  # (N, 2, 8)
    own: Floats  # (N, 2, 2)
    size_m: Floats  # the box's diagonal

    @classmethod
    def nowhere(cls, count: int) -> Places:
        rest = (np.zeros((count, *shape)) for shape in ((3, 3), (3, 3), (2, 8), (2, 2), ()))
        return cls(np.full((count, 3), np.nan), *rest)


class View(NamedTuple):
    lens: Lens
    pose: Pose  # of the optical frame
    ground: Ground
    position_sigma_m: float = 0.0  # of this pose, beyond `Noise`'s
    attitude_sigma_deg: float = 0.0

    @property
    def height_m(self) -> float:
        return float(self.pose.position[2] - self.ground.z)

    def place(self, xyxy: NDArray[np.float32], depths: Floats, noise: Noise) -> Places:
        """Return the ground under the middle of each object.

        The ray through a box's centre passes through the object's middle, which is above the
        ground. From above, that makes no difference. From the side, the place is nearer the box's
        foot. `depths` are the objects' lengths along the line of sight, over their heights.
        """
        corner, far_corner = xyxy[:, :2].astype(np.float64), xyxy[:, 2:].astype(np.float64)
        centre, half = (corner + far_corner) / 2, (far_corner - corner) / 2
        rays = self.rays(np.concatenate([centre, centre + half * (1, 0), centre + half * (0, 1)]))
        ray, right, down = rays.reshape(3, -1, 3)
        right, down = right - ray, down - ray
        distance_m, normal, height_sigma_m = self.ground.meet(self.pose.position, ray)
        grazing = np.maximum(-(ray * normal).sum(axis=1), MIN_GRAZING)  # on level ground, the sine
        cosine = np.maximum(np.hypot(ray[:, 0], ray[:, 1]), 1e-9)
        # An object of height h and length l spans h cos + l sin, up and down in the image.
        half_span = np.hypot(right[:, 2], down[:, 2]) / cosine
        rise = half_span / (cosine + depths * np.abs(ray[:, 2]))  # of its middle, for each metre
        distance_m = distance_m / (1 + rise / grazing)
        middle_m = rise * distance_m
        offset = ray * distance_m[:, None]
        offset[:, 2] -= middle_m

        range_m = np.linalg.norm(offset, axis=1)
        diagonal_m = 2 * range_m * np.sqrt((right**2 + down**2).sum(axis=1))
        # Raising the ground by 1 moves the place by `shift`; moving the ray by e, by e - shift n.e.
        shift = offset / np.minimum((offset * normal).sum(axis=1), -MIN_GRAZING * range_m)[:, None]
        slide = np.eye(3) - shift[:, :, None] * normal[:, None]
        turned = np.cross(np.eye(3), offset[:, None]).transpose(0, 2, 1)
        shared = np.dstack(
            [
                np.hypot(noise.position_sigma_m, self.position_sigma_m) * slide,
                np.radians(np.hypot(noise.attitude_sigma_deg, self.attitude_sigma_deg))
                * (slide @ turned),
                noise.ground_sigma_m * shift,
                height_sigma_m[:, None] * shift,
            ]
        )
        cut = self.cuts(xyxy)
        box_sigma_m = np.where(cut.any(axis=1), _BESIDE_CUT_NOISE, _BOX_NOISE) * diagonal_m
        lost = slide @ self.pose.rotation[:, :2] * (_CUT_NOISE * diagonal_m[:, None] * cut)[:, None]
        box = np.dstack([box_sigma_m[:, None, None] * slide, lost])
        own = box @ box.transpose(0, 2, 1)
        leaning = (_HEIGHT_NOISE * middle_m)[:, None] * shift[:, :2]
        own[:, :2, :2] += leaning[:, :, None] * leaning[:, None]
        total, passing = (
            own + part @ part.transpose(0, 2, 1) for part in (shared, shared[..., :-1])
        )
        position = self.pose.position + offset
        return Places(position, total, passing, shared[:, :2], own[:, :2, :2], diagonal_m)

    def ground_at(self, pixels: Floats) -> Floats:
        """Return where these pixels' rays meet the ground; NaN for those that do not."""
        rays = self.rays(pixels)
        distance_m = self.ground.meet(self.pose.position, rays).distance_m
        return np.asarray(self.pose.position + rays * distance_m[:, None])

    def cuts(self, xyxy: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return whether each box reaches the image's edge, in x and in y."""
        return np.asarray((xyxy[:, :2] < _EDGE_PX) | (xyxy[:, 2:] > self.lens.size - _EDGE_PX))

    def shows(self, positions: Floats, size_m: Floats) -> NDArray[np.bool_]:
        """Return which things of these sizes are wholly in the image, if nothing hides them."""
        rays = (positions - self.pose.position) @ self.pose.rotation
        outwards = np.sign(rays) * (1, 1, 0) * size_m[:, None] / 2
        pixels = self.lens.pixels(rays + outwards)
        # Far outside the view, a lens's distortion folds rays back into the image.
        straight = np.abs(self.lens.rays(np.nan_to_num(pixels)) * rays[:, 2:] - rays - outwards)
        inside = ((pixels > 0) & (pixels < self.lens.size)).all(axis=1)
        return np.asarray(inside & (straight.max(axis=1) < 0.05 * rays[:, 2]))

    def seen_from(self, later: View, pixels: Floats) -> Floats:
        """Return where the ground at these pixels is in a later view. The sky only turns."""
        rays = self.rays(pixels)
        nearness = np.maximum(-rays[:, 2:], 0) / self.height_m if self.height_m > 0 else 0
        rays = rays + nearness * (self.pose.position - later.pose.position)
        return later.lens.pixels(rays @ later.pose.rotation)

    def rays(self, pixels: Floats) -> Floats:
        """Return each pixel's unit ray in the world."""
        rays = self.lens.rays(pixels) @ self.pose.rotation.T
        unit: Floats = rays / np.linalg.norm(rays, axis=1, keepdims=True)
        return unit
