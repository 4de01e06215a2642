"""The tags of a TIFF or BigTIFF file's pages, with where in the file each value lies."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

_DTYPES = {1: "u1", 2: "u1", 3: "u2", 4: "u4", 8: "i2", 9: "i4", 13: "u4", 16: "u8", 18: "u8"}
_MOST_PAGES = 64  # overviews and their masks come to a few dozen at most
_MOST_TAGS = 4096
_FIRST_PRIVATE_TAG = 32768
_LONGEST_VALUE = 2**24


class Tag(IntEnum):
    SUBFILE_TYPE = 254
    WIDTH = 256
    HEIGHT = 257
    BITS = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    STRIP_OFFSETS = 273
    ORIENTATION = 274
    SAMPLES = 277
    ROWS_PER_STRIP = 278
    STRIP_BYTES = 279
    PLANAR = 284
    TILE_WIDTH = 322
    TILE_HEIGHT = 323
    TILE_OFFSETS = 324
    TILE_BYTES = 325
    SUB_PAGES = 330
    EXTRA_SAMPLES = 338
    SAMPLE_FORMAT = 339
    NO_DATA = 42113  # GDAL's
    DNG_VERSION = 50706


class Page:
    """Values are read when they are asked for. Damage raises ValueError or struct.error."""

    def __init__(self, file: BinaryIO, start: int, order: str, big: bool) -> None:
        self._file, self._start = file, start
        pointer = struct.Struct(order + ("Q" if big else "I"))
        length = struct.Struct(order + ("Q" if big else "H"))
        entry = struct.Struct(order + ("HHQQ" if big else "HHII"))
        size = file.seek(0, io.SEEK_END)
        file.seek(start)
        (tags,) = length.unpack(file.read(length.size))
        table = file.read(min(tags, _MOST_TAGS) * entry.size + pointer.size)
        self._places: dict[int, tuple[int, int, np.dtype[Any]]] = {}
        standard = 0
        for number in range(tags):
            tag, kind, count, offset = entry.unpack_from(table, number * entry.size)
            standard = number + 1 if tag < _FIRST_PRIVATE_TAG else standard
            if kind in _DTYPES:
                dtype = np.dtype(order + _DTYPES[kind])
                inline = start + length.size + (number + 1) * entry.size - pointer.size
                fits = count * dtype.itemsize <= pointer.size
                self._places[tag] = inline if fits else min(offset, size), min(count, size), dtype
        (self.next_start,) = pointer.unpack(table[tags * entry.size :].ljust(pointer.size, b"\0"))
        self._plain = length.pack(standard) + table[: standard * entry.size] + bytes(pointer.size)

    def __contains__(self, tag: Tag) -> bool:
        return tag in self._places

    def values(self, tag: Tag) -> NDArray[Any]:
        if tag not in self:
            return np.empty(0, np.uint8)
        start, count, dtype = self._places[tag]
        self._file.seek(start)
        return np.frombuffer(
            self._file.read(min(count * dtype.itemsize, _LONGEST_VALUE)), dtype, count
        )

    def get(self, tag: Tag, default: int = 0) -> int:
        values = self.values(tag)
        return int(values[0]) if len(values) else default

    def plain_copy(self, content: bytes) -> bytearray:
        """Return the file without later pages and private tags, of which OpenCV prints warnings."""
        copy = bytearray(content)
        copy[self._start : self._start + len(self._plain)] = self._plain
        return copy

    def overwrite(self, content: bytearray, tag: Tag, value: int) -> None:
        """Set each value of a tag, if the page has it, in a copy of the file."""
        if tag in self:
            start, count, dtype = self._places[tag]
            np.frombuffer(content, dtype, count, start)[:] = value


def read_pages(file: BinaryIO) -> Iterator[Page]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(16)
    order, big = "<" if head.startswith(b"II") else ">", b"+" in head[2:4]
    start = int.from_bytes(head[8:16] if big else head[4:8], "little" if order == "<" else "big")
    seen: set[int] = set()
    # A file that ends before a later page still has its first.
    while 0 < start < size and start not in seen and len(seen) < _MOST_PAGES:
        seen.add(start)
        page = Page(file, start, order, big)
        yield page
        start = page.next_start
