"""An object's image: its box with some surroundings, as a small JPEG."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.view import View
from uavdet_ros.objects.record import Box
from uavdet_ros.perception.frame import Frame, scaled_shape
from uavdet_ros.perception.pixels import resize
from uavdet_ros.tracking.state import Floats

_CONTEXT = 1.8  # the crop's side over the box's longer side
_MIN_SIDE_PX = 64
_MAX_SIDE_PX = 160
_QUALITY = 80
_OWN_TABLES_PIXELS = 6000
_CUT = 0.5  # of its merit, if the image's edge cuts the box


def merits(xyxy: NDArray[np.float32], scores: Floats, view: View | None) -> Floats:
    """Return how well each box would show its object: sure, large and whole."""
    side_px = (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1).clip(1, _MAX_SIDE_PX)
    whole = np.where(view.cuts(xyxy).any(axis=1), _CUT, 1) if view else 1
    return np.asarray(scores.clip(1e-3) * np.sqrt(side_px) * whole)


def bgr_of(frame: Frame) -> NDArray[np.uint8]:
    """Like `Frame.to_bgr`, but not to be written to, as it may be the frame's own pixels."""
    is_ready = frame.layout == "bgr" and frame.pixels.dtype == np.uint8 and frame.reduction == 1
    return frame.pixels if is_ready else frame.to_bgr()


def jpeg_of(bgr: NDArray[np.uint8], quality: int) -> bytes:
    """Huffman tables of its own save 300 bytes and triple the work: only a tiny image has them."""
    is_tiny = bgr.shape[0] * bgr.shape[1] < _OWN_TABLES_PIXELS
    encoding = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, int(is_tiny)]
    return cv2.imencode(".jpg", bgr, encoding)[1].tobytes()


class Cutter:
    """Converts its frame only if a crop is asked for, and only once."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    @cached_property
    def _bgr(self) -> NDArray[np.uint8]:
        return bgr_of(self._frame)

    def cut(self, xyxy: Box) -> tuple[bytes, Box]:
        """Return the JPEG, and the part of the frame that it shows."""
        left, top, right, bottom = xyxy
        side = max(_CONTEXT * max(right - left, bottom - top), _MIN_SIDE_PX)
        x, width = _span((left + right) / 2, side, self._frame.width)
        y, height = _span((top + bottom) / 2, side, self._frame.height)
        shape = scaled_shape(width, height, min(1, _MAX_SIDE_PX / max(width, height)))
        small = resize(self._bgr[y : y + height, x : x + width], shape, antialias=True)
        return jpeg_of(small, _QUALITY), (x, y, x + width, y + height)


def _span(middle: float, side: float, limit: int) -> tuple[int, int]:
    """Return the start and the length of a stretch around a place, within the frame."""
    length = int(min(side, limit))
    return int(min(max(middle - length / 2, 0), limit - length)), length
