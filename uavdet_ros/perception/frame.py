"""A camera frame in the layout it arrived in, and its conversion to 8-bit colour."""

import io
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import UavdetError, WrongType
from uavdet_ros.perception.pixels import from_yuv, resize, stretch_to_8_bits
from uavdet_ros.perception.stills.formats import Unreadable
from uavdet_ros.perception.stills.opening import open_still

MAX_SIDE = 32_000
MAX_PIXELS = 80_000_000
# A JPEG can be decoded at a fraction of its size, in little over half the time. Its pixels then
# differ slightly from the full picture's, so that is kept for frames where it saves much.
# Decoding every JPEG so moved the AP by at most 0.05, on 96 VisDrone images at sizes 640 and 960.
_REDUCE_ABOVE_PIXELS = 2_000_000
_REDUCTIONS = (2, 4)


class BadFrame(UavdetError):
    """One frame or message cannot be read. The next one may be fine."""


class Layout(NamedTuple):
    """How a frame's samples are arranged."""

    channels: int
    conversion: str  # OpenCV's name for it, with {} for RGB or BGR
    blendable: bool = False  # every pixel holds all its channels, so it can be resized as it is
    is_yuv: bool = False
    chroma_stride: int = 0  # pixels per sample of a separate UV plane, each way; 0: no such plane


LAYOUTS = {
    "rgb": Layout(3, "RGB2{}", blendable=True),
    "bgr": Layout(3, "BGR2{}", blendable=True),
    "rgba": Layout(4, "RGBA2{}", blendable=True),
    "bgra": Layout(4, "BGRA2{}", blendable=True),
    "mono": Layout(1, "GRAY2{}", blendable=True),
    # OpenCV names a mosaic by its second row's second and third pixels; ROS by its first four.
    "bayer_rggb": Layout(1, "BayerBG2{}"),
    "bayer_bggr": Layout(1, "BayerRG2{}"),
    "bayer_gbrg": Layout(1, "BayerGR2{}"),
    "bayer_grbg": Layout(1, "BayerGB2{}"),
    "uyvy": Layout(2, "YUV2{}_UYVY", is_yuv=True),
    "yuyv": Layout(2, "YUV2{}_YUY2", is_yuv=True),
    "nv12": Layout(1, "YUV2{}_NV12", is_yuv=True, chroma_stride=2),
    "nv21": Layout(1, "YUV2{}_NV21", is_yuv=True, chroma_stride=2),
    "nv24": Layout(1, "", is_yuv=True, chroma_stride=1),
}
# None where there is nothing to convert, or OpenCV has no conversion.
_CODES: dict[tuple[str, str], int | None] = {
    (name, order): getattr(cv2, f"COLOR_{layout.conversion.format(order.upper())}", None)
    for name, layout in LAYOUTS.items()
    for order in ("rgb", "bgr")
}


@dataclass(frozen=True, eq=False)
class Frame:
    """A view of a source's pixels, which are never copied to build it and never written to.

    `pixels` is (H, W), or (H, W, channels). Samples other than uint8 are contrast-stretched when
    converted. The nv layouts hold Y in `pixels` and the interleaved colour plane in `chroma`.
    """

    pixels: NDArray[Any]
    layout: str = "bgr"
    chroma: NDArray[np.uint8] | None = None
    reduction: int = 1  # source pixels per element of `pixels`, each way

    def __post_init__(self) -> None:
        if not isinstance(self.pixels, np.ndarray):
            raise WrongType(
                f"a Frame's pixels cannot be {type(self.pixels).__name__}; give a NumPy array. "
                "A path or a Pillow image needs no Frame"
            )
        if not (self.chroma is None or isinstance(self.chroma, np.ndarray)):
            raise WrongType(f"chroma cannot be {type(self.chroma).__name__}; give a NumPy array")
        if not isinstance(self.layout, str):
            raise WrongType(f"layout cannot be {type(self.layout).__name__}; give text, like 'rgb'")
        if self.layout not in LAYOUTS:
            raise BadFrame(f"unknown pixel layout {self.layout!r}; use one of {', '.join(LAYOUTS)}")
        layout, shape, dtype = LAYOUTS[self.layout], self.pixels.shape, self.pixels.dtype
        channels = () if layout.channels == 1 else (layout.channels,)
        numeric = dtype == np.uint8 if layout.is_yuv else dtype.kind in "uif"
        if len(shape) < 2 or shape[2:] != channels or not numeric:
            raise BadFrame(
                f"a {dtype} array of shape {shape} is not a {self.layout} image; "
                "give the layout that it has"
            )
        check_size(self.width, self.height)
        stride = layout.chroma_stride
        odd_width = self.width % 2 and (layout.channels == 2 or stride == 2)
        if odd_width or (self.height % 2 and stride == 2):
            raise BadFrame(
                f"{self.layout} shares colour between pairs of pixels, so it cannot be "
                f"{self.width}x{self.height}; set the camera to an even size"
            )
        expected = (self.height // stride, self.width // stride, 2) if stride else None
        if (None if self.chroma is None else self.chroma.shape) != expected:
            raise BadFrame(f"this {self.layout} image needs a chroma plane of shape {expected}")

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1]) * self.reduction

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0]) * self.reduction

    def to_bgr(self) -> NDArray[np.uint8]:
        """Return a new, writable (H, W, 3) array."""
        if self.layout == "bgr" and self.pixels.dtype == np.uint8 and self.reduction == 1:
            return self.pixels.copy()
        image = np.empty((self.height, max(self.width, 2), 3), np.uint8)  # see _not_one_pixel
        self.resize_into(image[..., ::-1])
        return np.ascontiguousarray(image[:, : self.width])

    def resize_into(self, rgb: NDArray[np.uint8], antialias: bool = True) -> None:
        """Fill an (h, w, 3) array, or a rectangle of one, with the whole frame as RGB."""
        layout, shape = LAYOUTS[self.layout], (rgb.shape[0], rgb.shape[1])
        into, order = as_stored(rgb)
        pixels, chroma, code = _not_one_pixel(self.pixels), self.chroma, _CODES[self.layout, order]
        if pixels.dtype != np.uint8:
            pixels = stretch_to_8_bits(pixels)
        if chroma is not None:
            # Resizing the planes apart is quicker once even the colour plane has to shrink.
            if code is None or chroma.shape[1] >= shape[1]:
                u, v = cv2.split(_not_one_pixel(chroma))[:: -1 if self.layout == "nv21" else 1]
                from_yuv([resize(plane, shape, antialias) for plane in (pixels, u, v)], into, order)
            else:
                resize(cv2.cvtColorTwoPlane(pixels, chroma, code), shape, antialias, into)
        elif code is None:
            resize(pixels, shape, antialias, into)
        elif layout.blendable and (pixels.shape[1] >= shape[1] or layout.channels == 1):
            cv2.cvtColor(resize(pixels, shape, antialias), code, dst=into)
        else:
            resize(cv2.cvtColor(pixels, code), shape, antialias, into)


def as_stored(rgb: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], str]:
    """Return the pixels and layout in memory: an RGB array may be a reversed view of BGR."""
    return (rgb[..., ::-1], "bgr") if rgb.strides[2] < 0 else (rgb, "rgb")


def _not_one_pixel(plane: NDArray[Any]) -> NDArray[Any]:
    """Double a lone pixel, which OpenCV 4.5 cannot take."""
    return plane.repeat(2, axis=1) if plane.shape[:2] == (1, 1) else plane


def check_size(width: int, height: int) -> None:
    """Raise BadFrame for an image that is empty or too large to process."""
    if min(width, height) < 1:
        raise BadFrame(f"the image is empty ({width}x{height}); check its source")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise BadFrame(
            f"the image is {width}x{height}; reduce it to at most {MAX_SIDE} pixels a side "
            f"and {MAX_PIXELS // 10**6} megapixels"
        )


def scaled_shape(width: int, height: int, scale: float) -> tuple[int, int]:
    """Return (height, width) after scaling, at least one pixel each."""
    return max(1, round(height * scale)), max(1, round(width * scale))


def input_shape(width: int, height: int, input_size: int, stride_multiple: int) -> tuple[int, int]:
    """Return the network input's (height, width) for a frame whose long side becomes input_size."""
    rows, columns = scaled_shape(width, height, input_size / max(width, height))
    return rows + -rows % stride_multiple, columns + -columns % stride_multiple


def decode_image(
    data: bytes | bytearray | memoryview | io.BufferedReader, input_size: int | None = None
) -> Frame:
    """Decode an image file, or its bytes, to the upright image. Raises BadFrame.

    Given the detector's `input_size`, a large JPEG is decoded with no more detail than that
    needs. The frame still has the source's width and height.
    """
    try:
        still = open_still(data if isinstance(data, io.BufferedReader) else io.BytesIO(data))
        width, height = still.size
        check_size(width, height)
        reduction = 1
        if input_size and still.reducible and width * height > _REDUCE_ABOVE_PIXELS:
            exact = [n for n in _REDUCTIONS if width % n == height % n == 0]
            reduction = max((n for n in exact if max(width, height) >= n * input_size), default=1)
        pixels = still.decode(reduction)
    except Unreadable as error:
        raise BadFrame(str(error)) from None
    return Frame(pixels, "mono" if pixels.ndim == 2 else "bgr", reduction=reduction)
