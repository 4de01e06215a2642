"""What every format's reader offers, and the steps that they share."""

from abc import ABC, abstractmethod
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.pixels import stretch_to_8_bits

ORIENTATION_TAG = 0x0112
# For each EXIF orientation: whether to swap rows and columns, and then OpenCV's code for a flip.
_UPRIGHT = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


class Still(ABC):
    """An image file of which only the header has been read. Its methods raise Unreadable."""

    stored_size: tuple[int, int]
    orientation: object = 1
    reducible = False  # it can be decoded at a half or a quarter of its size

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    @property
    def size(self) -> tuple[int, int]:
        """The upright image's width and height."""
        width, height = self.stored_size
        return (height, width) if self._steps()[0] else (width, height)

    def decode(self, reduction: int = 1) -> NDArray[Any]:
        """Return the upright pixels, grey or BGR."""
        pixels, (swap, flip) = self._stored_pixels(reduction), self._steps()
        if pixels.shape[:2] == (1, 1):  # which OpenCV 4.5 takes for a scalar
            return pixels
        pixels = cv2.transpose(pixels) if swap else pixels
        return pixels if flip is None else cv2.flip(pixels, flip)

    @abstractmethod
    def _stored_pixels(self, reduction: int) -> NDArray[Any]: ...

    def _steps(self) -> tuple[bool, int | None]:
        return _UPRIGHT.get(self.orientation, (False, None))  # type: ignore[call-overload]

    def _content(self) -> bytes:
        self._file.seek(0)
        return self._file.read()


def with_opencv(data: bytes | bytearray, flags: int = cv2.IMREAD_UNCHANGED) -> NDArray[Any] | None:
    try:
        return cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        return None


def without_margins(
    pixels: NDArray[Any], alpha: NDArray[Any] | None = None, no_data: float | None = None
) -> NDArray[Any]:
    """Make what is transparent or holds no data black, and keep it out of the contrast."""
    # Some programs fill the fourth channel with zeros, and mean nothing by it.
    shown = alpha != 0 if alpha is not None and alpha.any() else None
    if no_data is not None and pixels.dtype != np.uint8:
        with np.errstate(over="ignore"):
            filled = pixels != (pixels.dtype.type(no_data) if pixels.dtype.kind == "f" else no_data)
        filled = filled if pixels.ndim == 2 else filled[..., 0] | filled[..., 1] | filled[..., 2]
        shown = filled if shown is None else shown & filled
    pixels = np.ascontiguousarray(pixels)
    if shown is None or shown.all():
        return pixels
    if pixels.dtype != np.uint8:
        pixels = stretch_to_8_bits(pixels, shown)
    return np.asarray(pixels * (shown if pixels.ndim == 2 else shown[..., None]))
