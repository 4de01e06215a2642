"""TIFF. OpenCV reads the layouts that every version of it gets right, and GDAL the rest."""

import struct
from contextlib import suppress
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.pixels import stretch_to_8_bits
from uavdet_ros.perception.stills.formats import RAW, Unreadable, damaged, unsupported
from uavdet_ros.perception.stills.gdal_bands import read_bands
from uavdet_ros.perception.stills.still import Still, with_opencv, without_margins
from uavdet_ros.perception.stills.tiff_tags import Page, Tag, read_pages
from uavdet_ros.perception.stills.zero_fill import rows_end_early

_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_MOSAICS = (32803, 34892)
_UNSIGNED, _SIGNED, _FLOAT = 1, 2, 3
_OVERVIEW, _MASK = 1, 4
_ALPHAS = (1, 2)
_ALL_ROWS = 2**32 - 1
_LARGEST_BLOCK = 2**27  # pixels in a strip or tile, which a decoder allocates
# None, CCITT, LZW, JPEG, Deflate and PackBits. OpenCV gives a black image for one that it lacks.
_OPENCV_COMPRESSIONS = (1, 2, 3, 4, 5, 7, 8, 32773, 32946)
_NEVER_END_IN_ZEROS = (5, 8, 32773, 32946)  # LZW, Deflate and PackBits
_OPENCV_READS_BIGTIFF = (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (4, 6)
_COMPRESSION_NAMES = {34887: "LERC", 34925: "LZMA", 50000: "ZSTD", 50001: "WebP", 50002: "JPEG XL"}


class TiffStill(Still):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        try:
            self._page, *others = read_pages(file)
            _check_kind(self._page, others)
            self._has_mask = any(page.get(Tag.SUBFILE_TYPE) == _MASK for page in others)
            page = self._page
            self.stored_size = page.get(Tag.WIDTH), page.get(Tag.HEIGHT)
            self.orientation = page.get(Tag.ORIENTATION)
            self._bits, self._samples = page.get(Tag.BITS, 1), page.get(Tag.SAMPLES, 1)
            self._colours = page.get(Tag.PHOTOMETRIC, _MIN_IS_BLACK)
            self._format = page.get(Tag.SAMPLE_FORMAT, _UNSIGNED)
        except (ValueError, struct.error):
            raise damaged("TIFF") from None
        if min(self.stored_size) < 1:
            raise damaged("TIFF")

    def _stored_pixels(self, reduction: int) -> NDArray[Any]:
        content = self._content()
        try:
            sparse = _check_blocks(self._page, len(content))
            if self._ends_early(content):
                raise damaged("TIFF")
            no_data = _no_data(self._page)
            layout = "sparse" if sparse else self._unusual_layout(content)
            pixels, alpha = read_bands(content, layout) if layout else self._with_opencv(content)
        except ValueError:
            raise damaged("TIFF") from None
        if self._colours == _MIN_IS_WHITE and (layout or self._bits > 8):
            pixels = ~pixels if pixels.dtype == np.uint8 else -pixels.astype(np.float32)
            no_data = no_data and -no_data
        pixels = without_margins(pixels, alpha, no_data)
        # OpenCV turns few other types upright.
        return pixels if pixels.dtype in (np.uint8, np.uint16) else stretch_to_8_bits(pixels)

    def _ends_early(self, content: bytes) -> bool:
        page, compression = self._page, self._page.get(Tag.COMPRESSION, 1)
        starts, sizes = _blocks(page)
        if not len(sizes) or (starts + sizes).max() < len(content):  # the tags come last
            return False
        if compression != 1:
            return compression in _NEVER_END_IN_ZEROS and content.endswith(bytes(16))
        samples = 1 if page.get(Tag.PLANAR) == 2 else self._samples
        columns = page.get(Tag.TILE_WIDTH) or page.get(Tag.WIDTH)
        return rows_end_early(content, (columns * samples * self._bits + 7) // 8)

    def _unusual_layout(self, content: bytes) -> str | None:
        """Describe the layout, if OpenCV cannot be trusted with it."""
        bits, samples, colours, page = self._bits, self._samples, self._colours, self._page
        compression = page.get(Tag.COMPRESSION, 1)
        if colours > _YCBCR or (colours in (_CMYK, _YCBCR) and bits != 8):
            raise unsupported("CIELAB, LogLuv, and deep CMYK or YCbCr TIFF")
        usual_samples = {_RGB: (3, 4), _CMYK: (4,), _YCBCR: (3,)}.get(colours, (1,))
        usual_depths = {_UNSIGNED: (8, 16), _SIGNED: (16,), _FLOAT: (32,)}.get(self._format, ())
        layouts = {
            "planar": page.get(Tag.PLANAR) == 2 and samples > 1 and (bits, samples) != (8, 3),
            f"{samples}-band": samples not in usual_samples or (samples == 4 and bits == 32),
            f"{bits}-bit": bits not in usual_depths and (bits, samples) != (1, 1),
            "palette": colours == _PALETTE and bits != 8,
            "masked": self._has_mask,
            "64-bit-offset (BigTIFF)": b"+" in content[2:4] and not _OPENCV_READS_BIGTIFF,
            f"{_COMPRESSION_NAMES.get(compression, 'unusually')}-compressed": compression
            not in _OPENCV_COMPRESSIONS,
        }
        return ", ".join(name for name, applies in layouts.items() if applies) or None

    def _with_opencv(self, content: bytes) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """The tags that OpenCV's versions treat differently are hidden from it."""
        page, plain = self._page, self._page.plain_copy(content)
        page.overwrite(plain, Tag.ORIENTATION, 1)
        page.overwrite(plain, Tag.EXTRA_SAMPLES, 0)  # or colours are multiplied by it
        if self._format == _SIGNED:
            page.overwrite(plain, Tag.SAMPLE_FORMAT, _UNSIGNED)
        if self._colours == _MIN_IS_WHITE and self._bits > 8:
            page.overwrite(plain, Tag.PHOTOMETRIC, _MIN_IS_BLACK)
        pixels = with_opencv(
            plain, cv2.IMREAD_COLOR if self._colours == _PALETTE else cv2.IMREAD_UNCHANGED
        )
        if pixels is None:
            raise damaged("TIFF")
        pixels = pixels.view(np.int16) if self._format == _SIGNED else pixels
        if pixels.shape[2:] != (4,):
            return pixels, None
        return pixels[..., :3], pixels[..., 3] if page.get(Tag.EXTRA_SAMPLES) in _ALPHAS else None


def _check_kind(first: Page, others: list[Page]) -> None:
    """Refuse a file whose first page is not all of it. A raw file's is only a preview."""
    if Tag.DNG_VERSION in first:
        raise unsupported(f"DNG {RAW}")
    is_preview = first.get(Tag.SUBFILE_TYPE) & _OVERVIEW
    if first.get(Tag.PHOTOMETRIC) in _MOSAICS or (is_preview and Tag.SUB_PAGES in first):
        raise unsupported(RAW)
    for page in others:
        # Not every camera marks its thumbnail as one.
        is_thumbnail = 2 * page.get(Tag.WIDTH) <= first.get(Tag.WIDTH)
        if not (is_thumbnail or page.get(Tag.SUBFILE_TYPE) & (_OVERVIEW | _MASK)):
            raise Unreadable(
                "multi-page TIFF files are not supported; split it into pages with `tiffsplit`"
            )


def _blocks(page: Page) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where each strip or tile starts, and its bytes."""
    tiled = Tag.TILE_OFFSETS in page
    starts = page.values(Tag.TILE_OFFSETS if tiled else Tag.STRIP_OFFSETS).astype(float)
    return starts, page.values(Tag.TILE_BYTES if tiled else Tag.STRIP_BYTES)


def _check_blocks(page: Page, file_size: int) -> bool:
    """Raise ValueError if a strip or tile is impossible. Return whether any is left out."""
    starts, sizes = _blocks(page)
    columns = page.get(Tag.TILE_WIDTH) or page.get(Tag.WIDTH)
    rows = page.get(Tag.TILE_HEIGHT) or page.get(Tag.ROWS_PER_STRIP) % _ALL_ROWS
    if rows * columns > _LARGEST_BLOCK or (len(sizes) and (starts + sizes).max() > file_size):
        raise ValueError("a strip or tile is impossibly large")
    return not starts.all()


def _no_data(page: Page) -> float | None:
    with suppress(ValueError):
        return float(page.values(Tag.NO_DATA).tobytes().rstrip(b"\0"))
    return None
