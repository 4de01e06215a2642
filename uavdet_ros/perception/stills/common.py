"""Every format but TIFF. Pillow reads the header, and OpenCV the pixels where it can.

OpenCV alone would allocate any size claimed, pad short files, and turn only some formats upright.
"""

import io
import struct
from contextlib import suppress
from importlib import import_module
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from uavdet_ros.perception.stills.formats import Unreadable, damaged, unsupported
from uavdet_ros.perception.stills.still import ORIENTATION_TAG, Still, with_opencv, without_margins
from uavdet_ros.perception.stills.zero_fill import coding_ends_early, rows_end_early

_PLUGINS = {"JPEG 2000": "Jpeg2K", "WebP": "WebP"}
_END_MARKER = b"\xff\xd9"  # of JPEG and JPEG 2000
_CHUNKS_BYTES = 4096  # WebP's pixels follow its header and a colour profile
_JPEG_FLAGS = {
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    1: cv2.IMREAD_GRAYSCALE,
}
_AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
_AV1_DEEP_GREY = 0x50  # high_bitdepth and monochrome, in the third byte of an av1C box
# JPEG 2000: the start of the samples' header, a place in it, and two colour specification boxes.
_CODESTREAM, _FIRST_DEPTH, _SIGNED = b"\xff\x4f\xff\x51", 42, 0x80
_GREY_SPACE, _SRGB_SPACE = (b"colr\x01" + bytes(5) + space for space in (b"\x11", b"\x10"))


class CommonStill(Still):
    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file)
        self.name, self.reducible = name, name == "JPEG"
        self._image = _header(file, name)
        self._header_bytes = file.tell()
        self.stored_size = self._image.size
        exif = self._image.info.get("exif") or (_late_exif(file) if name == "PNG" else None)
        self.orientation = _orientation(exif) if exif else 1

    @property
    def animated(self) -> bool:
        try:
            return bool(getattr(self._image, "is_animated", False))
        except Exception:
            raise damaged(self.name) from None

    def _stored_pixels(self, reduction: int) -> NDArray[Any]:
        if self.animated:
            raise Unreadable(
                f"the {self.name} image is an animation; convert it to a video or to single images"
            )
        data = self._content()
        # A JPEG's header ends past any thumbnail and thermal data, which may hold the same marker.
        if self.name.startswith("JPEG") and data.rfind(_END_MARKER, self._header_bytes) < 0:
            raise Unreadable(f"the {self.name} image is cut short; check its source")
        try:
            pixels = self._decoded(data, reduction)
        except Unreadable:
            raise
        except Exception:  # Pillow raises many types for damage
            pixels = None
        if pixels is None or self._ends_early(data, pixels):
            raise damaged(self.name)
        if pixels.shape[2:] == (4,):
            return without_margins(cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR), pixels[..., 3])
        no_data = self._image.info.get("transparency") if pixels.ndim == 2 else None
        return without_margins(pixels, no_data=no_data)

    def _ends_early(self, data: bytes, pixels: NDArray[Any]) -> bool:
        if self.name in ("BMP", "PPM"):
            return rows_end_early(data, (len(data) - self._header_bytes) // len(pixels))
        if self.name not in ("WebP", "AVIF"):
            return False
        if not coding_ends_early(data, self.stored_size, self._image.info.get("exif", b"")):
            return False
        # Lossless WebP may spend a zero bit on each pixel of a plain margin.
        return b"VP8L" not in data[:_CHUNKS_BYTES] or bool((pixels[-1] != pixels[-1, 0]).any())

    def _decoded(self, data: bytes, reduction: int) -> NDArray[Any] | None:
        if self.name == "JPEG":
            return with_opencv(data, _JPEG_FLAGS[reduction] | _AS_STORED)
        if self.name == "PNG":
            _header(io.BytesIO(data), self.name).verify()  # its chunks' lengths and checksums
        if self.name == "AVIF" and _is_deep_grey(data):
            raise unsupported("10- and 12-bit grey AVIF")  # Pillow would drop the low bits
        if self.name in ("AVIF", "GIF"):  # which OpenCV 4.5 lacks
            if self._image.mode == "RGB":
                return cv2.cvtColor(np.asarray(self._image), cv2.COLOR_RGB2BGR)
            return cv2.cvtColor(np.asarray(self._image.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
        if self.name == "JPEG 2000":
            data = _plain_jpeg_2000(data, self._image.mode)
        pixels = with_opencv(data, _AS_STORED if self.name == "BMP" else cv2.IMREAD_UNCHANGED)
        if self.name == "PPM" and pixels is not None and pixels.dtype == np.uint8:
            decoder, _, _, arguments = self._image.tile[0]
            if decoder == "ppm" and isinstance(arguments, tuple):  # white is less than 255
                return cv2.convertScaleAbs(pixels, alpha=255 / arguments[1])
        return pixels


def _header(file: BinaryIO, name: str) -> ImageFile.ImageFile:
    """Unlike Image.open, this leaves the limit on size to us, and a JPEG's previews unread."""
    plugin = _PLUGINS.get(name, name.capitalize())
    try:
        module = import_module(f"PIL.{plugin}ImagePlugin")
    except ImportError:
        module = None
    if not getattr(module, "SUPPORTED", module):
        raise Unreadable(f"this Pillow cannot read {name}; run `pip install --upgrade pillow`")
    file.seek(0)
    try:
        image: ImageFile.ImageFile = getattr(module, f"{plugin}ImageFile")(file)
    except Exception as error:  # its parsers raise many types for damaged headers
        if "-bit layers" in str(error):
            raise unsupported("12- and 16-bit JPEG") from None
        raise damaged(name) from None
    return image


def _orientation(block: bytes) -> object:
    exif = Image.Exif()
    with suppress(Exception):  # viewers show an image with damaged EXIF as it is stored
        exif.load(block)
        return exif.get(ORIENTATION_TAG)
    return None


def _late_exif(png: BinaryIO) -> bytes | None:
    """Return EXIF that follows the pixels, which Pillow finds only by decoding them."""
    png.seek(8)
    while len(head := png.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        if kind == b"eXIf":
            return png.read(min(length, 2**20))
        if kind == b"IEND" or not kind.isalpha():
            break
        png.seek(length + 4, io.SEEK_CUR)
    return None


def _plain_jpeg_2000(data: bytes, mode: str) -> bytes:
    """GDAL marks bands that have no names as grey, and OpenCV would read only the first."""
    start = data.find(_CODESTREAM)
    if mode in ("LA", "CMYK") or data[start + _FIRST_DEPTH] & _SIGNED:
        raise unsupported("signed, two-band and CMYK JPEG 2000")
    if mode not in ("RGB", "RGBA"):
        return data
    return data[:start].replace(_GREY_SPACE, _SRGB_SPACE, 1) + data[start:]


def _is_deep_grey(avif: bytes) -> bool:
    box = avif.find(b"av1C")
    return box >= 0 and avif[box + 6] & _AV1_DEEP_GREY == _AV1_DEEP_GREY
