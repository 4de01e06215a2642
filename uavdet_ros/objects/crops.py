"""An object's image: its box with some surroundings, as a small JPEG."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.view import View
from uavdet_ros.objects.record import Box
from uavdet_ros.perception.frame import Frame, scaled_shape
from uavdet_ros.tracking.state import Floats

_CONTEXT = 1.8  # the crop's side over the box's longer side
_MIN_SIDE_PX = 64
_MAX_SIDE_PX = 160
_QUALITY = 80
_CUT = 0.5  # of its merit, if the image's edge cuts the box


def merits(xyxy: NDArray[np.float32], scores: Floats, view: View | None) -> Floats:
    """Return how well each box would show its object: sure, large and whole."""
    side_px = (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1).clip(1, _MAX_SIDE_PX)
    whole = np.where(view.cuts(xyxy).any(axis=1), _CUT, 1) if view else 1
    return np.asarray(scores.clip(1e-3) * np.sqrt(side_px) * whole)


class Cutter:
    """Converts its frame only if a crop is asked for, and only once."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    @cached_property
    def _bgr(self) -> NDArray[np.uint8]:
        frame = self._frame
        is_ready = frame.layout == "bgr" and frame.pixels.dtype == np.uint8 and frame.reduction == 1
        return frame.pixels if is_ready else frame.to_bgr()

    def cut(self, xyxy: Box) -> tuple[bytes, Box]:
        """Return the JPEG, and the part of the frame that it shows."""
        box, size = np.reshape(xyxy, (2, 2)), np.array([self._frame.width, self._frame.height])
        sides = np.minimum(max(_CONTEXT * (box[1] - box[0]).max(), _MIN_SIDE_PX), size).astype(int)
        x, y = np.clip(box.mean(axis=0) - sides / 2, 0, size - sides).astype(int).tolist()
        width, height = sides.tolist()
        rows, columns = scaled_shape(width, height, min(1, _MAX_SIDE_PX / max(width, height)))
        pixels = self._bgr[y : y + height, x : x + width]
        small = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]
        return jpeg.tobytes(), (x, y, x + width, y + height)
