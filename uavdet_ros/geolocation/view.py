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
_CUT_NOISE = 0.5  # of its diagonal, if the image's edge cuts it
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
        cut = ((corner < _EDGE_PX) | (far_corner > self.lens.size - _EDGE_PX)).any(axis=1)
        across_var = (
            np.hypot(noise.position_sigma_m, self.position_sigma_m) ** 2
            + (np.radians(np.hypot(noise.attitude_sigma_deg, self.attitude_sigma_deg)) * range_m)
            ** 2
            + (np.where(cut, _CUT_NOISE, _BOX_NOISE) * diagonal_m) ** 2
        )
        # Raising the ground by 1 moves the place by `shift`; moving the ray by e, by e - shift n.e.
        shift = offset / np.minimum((offset * normal).sum(axis=1), -MIN_GRAZING * range_m)[:, None]
        slide = np.eye(3) - shift[:, :, None] * normal[:, None]
        raised = shift[:, :, None] * shift[:, None]
        covariance = across_var[:, None, None] * (slide @ slide.transpose(0, 2, 1))
        covariance += noise.ground_sigma_m**2 * raised
        covariance[:, :2, :2] += (
            raised[:, :2, :2] * ((_HEIGHT_NOISE * middle_m) ** 2)[:, None, None]
        )
        lasting = (height_sigma_m**2)[:, None, None] * raised
        return Places(self.pose.position + offset, covariance + lasting, covariance)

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
