"""Resizing and sample conversions on plain arrays."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

# Limited-range BT.601, as in OpenCV's conversions of subsampled YUV: (Y, U, V, 1) to R, G, B.
_BT601 = np.array([[1.164, 0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0]])
_YUV_TO_RGB = np.column_stack([_BT601, -_BT601 @ [16, 128, 128]]).astype(np.float32)
_FROM_YUV = {"rgb": _YUV_TO_RGB, "bgr": _YUV_TO_RGB[::-1].copy()}

_SAMPLES_PER_SIDE = 128
_OUTLIER_SHARE = 0.001
_HEADROOM = 0.25
_FILLS = frozenset({0, -999, -9999, -10_000, -99_999, -32_768, -32_767, 32_767, 65_535})
_HUGE = 2e9  # the limits of 32-bit integers and floats are fills too
_LEAST_SHOWN_SHARE = 0.05  # less is taken for objects on a flat background


def resize(
    pixels: NDArray[Any],
    shape: tuple[int, int],
    antialias: bool,
    into: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """Resize to (height, width), bilinearly. An array of that size already is not copied.

    Bilinear sampling steps over whole pixels when it shrinks by more than two, which makes tiny
    objects flicker. `antialias` halves first, at a third of the cost of OpenCV's area filter.
    """
    height, width = shape
    while antialias and (pixels.shape[0] > 2 * height or pixels.shape[1] > 2 * width):
        half = (max(width, (pixels.shape[1] + 1) // 2), max(height, (pixels.shape[0] + 1) // 2))
        pixels = cv2.resize(pixels, half)
    if pixels.shape[:2] != shape:
        return cv2.resize(pixels, (width, height), dst=into)
    if into is None:
        return pixels
    np.copyto(into, pixels)  # a fifth quicker than OpenCV on a tile
    return into


def from_yuv(planes: list[NDArray[Any]], into: NDArray[np.uint8], order: str) -> None:
    """Convert Y, U and V planes of one size to "rgb" or "bgr"."""
    cv2.transform(cv2.merge(planes), _FROM_YUV[order], dst=into)


def stretch_to_8_bits(pixels: NDArray[Any], shown: NDArray[np.bool_] | None = None) -> NDArray[Any]:
    """Map the range that the image really uses onto 0 to 255.

    Alpha does not count, nor do the pixels outside the (H, W) mask `shown`.
    """
    native = pixels.dtype.newbyteorder("=")
    with np.errstate(over="ignore", invalid="ignore"):
        pixels = np.require(pixels, native if native == np.uint16 else np.float32, "A")
    colour = cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR) if pixels.shape[2:] == (4,) else pixels
    low, high = _used_range(colour if shown is None else colour[shown].ravel())
    gain = 255 / (high - low) if high > low else 0
    if pixels.dtype == np.float32:
        pixels = np.fmin(np.fmax(pixels, low), high)  # NaN becomes black
    return cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U)


def _used_range(pixels: NDArray[Any]) -> tuple[float, float]:
    """Return the darkest and brightest of an image or a list, discounting those far from the rest.

    A stuck pixel must not flatten the picture, yet a tiny warm object must stay brighter than
    its background: so the range reaches a fixed share beyond the bulk of the values.
    """
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        pixels = pixels[finite]
    if not pixels.size:
        return 0, 0
    # Odd steps visit every colour of a Bayer mosaic, and in a list those of BGR too.
    if pixels.ndim == 1:
        sample, rows = pixels[:: pixels.size // _SAMPLES_PER_SIDE**2 // 6 * 6 + 1], 1
    else:
        row_step, column_step = (side // _SAMPLES_PER_SIDE | 1 for side in pixels.shape[:2])
        sample, rows = pixels[::row_step, ::column_step].ravel(), len(pixels)
    low, high = _bulk(sample)
    if (fill := _fill_value(sample, low, high)) is not None:
        return _used_range(pixels[pixels != fill])
    darkest, brightest, _, _ = cv2.minMaxLoc(pixels.reshape(rows, -1))
    if low == high:
        return darkest, brightest
    headroom = (high - low) * _HEADROOM
    return max(darkest, low - headroom), min(brightest, high + headroom)


def _bulk(sample: NDArray[Any]) -> list[float]:
    rank = int(sample.size * _OUTLIER_SHARE)
    ranks = [rank, sample.size - 1 - rank]
    return list(np.partition(sample, ranks)[ranks].tolist())


def _fill_value(sample: NDArray[Any], low: float, high: float) -> float | None:
    """Find a margin that nothing declares, such as the black corners of a rectified image.

    It is at an end of the bulk, has a value that programs fill with, and lies apart from the rest.
    """
    fills = [value for value in {low, high} if value in _FILLS or abs(value) > _HUGE]
    if not fills:
        return None
    rest = sample[(sample != fills[0]) & (sample != fills[-1])]
    if rest.size < max(sample.size * _LEAST_SHOWN_SHARE, 2):
        return None
    first, last = _bulk(rest)
    reach = (last - first) * _HEADROOM
    apart = (value for value in fills if not first - reach <= value <= last + reach)
    return next(apart, None) if reach else None
