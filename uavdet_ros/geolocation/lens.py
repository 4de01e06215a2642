"""A calibrated camera: from pixels to rays in its optical frame, and back."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from uavdet_ros.errors import UavdetError
from uavdet_ros.tracking.state import Floats

# The coefficient counts of each of sensor_msgs/CameraInfo's distortion models.
_MODELS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.01)
_NO_MOTION = np.zeros(3)
# Boxes count from the image's corner, and calibrations from the middle of its first pixel.
_HALF_PIXEL = 0.5
_MAX_MISS_PX = 1.0
_SAME_SHAPE = 0.01  # encoders round 1080 rows up to 1088


class Lens:
    """`matrix` and `distortion` are OpenCV's, for an image of `size` (width, height)."""

    def __init__(
        self,
        matrix: Floats,
        size: tuple[float, float],
        distortion: Sequence[float] = (),
        model: str = "plumb_bob",
    ) -> None:
        self._matrix = np.array(matrix, np.float64).reshape(3, 3)
        self._distortion = np.array(distortion, np.float64)
        self._focal_px, self._centre = self._matrix.diagonal()[:2], self._matrix[:2, 2]
        self._model, self._fisheye = model, model == "equidistant"
        self._pinhole = not (self._fisheye or self._distortion.any())
        self.size = np.array(size, np.float64)
        numbers = np.append(self._matrix, self._distortion)
        if not (np.isfinite(numbers).all() and (self._focal_px > 0).all()):
            raise UavdetError("the camera is not calibrated; run camera_calibration on it")
        if not self._pinhole and len(self._distortion) not in _MODELS.get(model, ()):
            raise UavdetError(
                f"the distortion model {model!r} with {len(self._distortion)} coefficients is "
                f"unknown; calibrate with one of {', '.join(_MODELS)}"
            )

    @property
    def calibration(self) -> tuple[Floats, Floats, str]:
        """The matrix, the distortion and its model."""
        return self._matrix, self._distortion, self._model

    def scaled_to(self, size: tuple[int, int]) -> "Lens":
        """Return the lens of the same view at another size. A crop's lens cannot be known."""
        if not np.isfinite(self.size).all() or (self.size == size).all():
            return self
        scale = size / self.size
        if abs(scale[0] / scale[1] - 1) > _SAME_SHAPE:
            raise UavdetError(
                f"the calibration is for {self.size[0]:.0f}x{self.size[1]:.0f}, and the images "
                f"are {size[0]}x{size[1]}, another shape; calibrate at the size that is streamed"
            )
        matrix = self._matrix.copy()
        matrix[:2] *= scale[:, None]
        matrix[:2, 2] += (scale - 1) * _HALF_PIXEL
        return Lens(matrix, size, self._distortion.tolist(), self._model)

    def rays(self, pixels: Floats) -> Floats:
        """Return (x, y, 1) for each pixel; NaN where the distortion cannot be undone."""
        rays = np.ones((len(pixels), 3))
        points = (pixels - _HALF_PIXEL)[:, None]
        if self._pinhole or not len(pixels):
            rays[:, :2] = (points[:, 0] - self._centre) / self._focal_px
            return rays
        if self._fisheye:
            flat = cv2.fisheye.undistortPoints(points, self._matrix, self._distortion)
        else:
            flat = cv2.undistortPointsIter(
                points, self._matrix, self._distortion, np.eye(3), np.eye(3), _CONVERGED
            )
        rays[:, :2] = flat[:, 0]
        rays[np.abs(self.pixels(rays) - pixels).max(axis=1) > _MAX_MISS_PX] = np.nan
        return rays

    def pixels(self, rays: Floats) -> Floats:
        """Return where each ray meets the image; NaN if it points behind the camera."""
        rays = rays / np.where(rays[:, 2:] > 0, rays[:, 2:], np.nan)
        if self._pinhole or not len(rays):
            points = rays[:, :2] * self._focal_px + self._centre
        else:
            project = cv2.fisheye.projectPoints if self._fisheye else cv2.projectPoints
            found, _ = project(
                rays[:, None], _NO_MOTION, _NO_MOTION, self._matrix, self._distortion
            )
            points = np.asarray(found, np.float64)[:, 0]
        pixels: Floats = points + _HALF_PIXEL
        return pixels


def lens_of(info: Any, rectified: bool = False) -> Lens:
    """Return the lens of the images that a sensor_msgs/CameraInfo goes with."""
    matrix = np.reshape(info.p, (3, 4))[:, :3] if rectified else np.reshape(info.k, (3, 3))
    roi, binning = info.roi, np.array([info.binning_x or 1, info.binning_y or 1])
    # The calibration is for the whole sensor, of which the image may be a binned part.
    matrix = matrix.astype(np.float64)
    matrix[:2, 2] += _HALF_PIXEL - np.array([roi.x_offset, roi.y_offset])
    matrix[:2] /= binning[:, None]
    matrix[:2, 2] -= _HALF_PIXEL
    width, height = np.array([roi.width or info.width, roi.height or info.height]) / binning
    size = (width or np.inf, height or np.inf)
    return Lens(matrix, size) if rectified else Lens(matrix, size, info.d, info.distortion_model)
