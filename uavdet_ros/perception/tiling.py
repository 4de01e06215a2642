"""Where a large frame is cut. seams.py joins what the views find."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.frame import Frame, input_shape
from uavdet_ros.perception.pixels import stretch_to_8_bits

MAX_TILES_A_SIDE = 16
OVERLAP = 0.1  # of a tile's width and of its height
# `auto` cuts a frame that is over the first of these times the input size, into tiles that are
# at most the second and are not scaled. At 1280, 1080p stays whole and 4K takes 3x3.
_AUTO_ABOVE, _AUTO_TILE = 1.5, 1.15
_FLATTEST_AUTO_TILE = 9 / 16
_SMALLEST_TILE_PX = 64
_STEP_PX = 2  # Bayer mosaics and shared colour samples repeat at this distance
_BATCH_PIXELS = 6_000_000  # a network's working memory grows with them; five of a 4K frame's tiles
_SPELLINGS = dict.fromkeys(("none", "off", "false", "0"), "1") | dict.fromkeys(
    ("on", "true"), "auto"
)


class InputShape(NamedTuple):
    """What the network takes in one run."""

    height: int
    width: int
    batch: int = 1

    def __str__(self) -> str:
        return f"{self.width}x{self.height}" + (f"x{self.batch}" if self.batch > 1 else "")

    @property
    def long_side(self) -> int:
        return max(self.height, self.width)


@dataclass(frozen=True)
class Tiles:
    """How many tiles to cut frames into."""

    grid: tuple[int, int] | None = (1, 1)  # columns and rows; None: by the frame's size

    @classmethod
    def parse(cls, text: str) -> Tiles:
        word = str(text).strip().lower()
        word = _SPELLINGS.get(word, word)
        if word == "auto":
            return cls(None)
        match = re.fullmatch(r"([0-9]{1,2})(?:x([0-9]{1,2}))?", word)
        columns, rows = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= min(columns, rows) <= max(columns, rows) <= MAX_TILES_A_SIDE:
            raise UavdetError(
                f"tiles is {text!r:.40}; give none, auto, or COLUMNSxROWS such as 2x2, "
                f"with at most {MAX_TILES_A_SIDE} of each"
            )
        return cls((columns, rows))

    def __str__(self) -> str:
        if self.grid is None:
            return "auto"
        return "none" if self.grid == (1, 1) else f"{self.grid[0]}x{self.grid[1]}"

    def decode_size(self, input_size: int) -> int | None:
        """Return the longest side at which a frame's detail is used; None if there is no limit."""
        return None if self.grid is None else input_size * max(self.grid)

    def lay_out(self, width: int, height: int, input_size: int) -> Grid:
        columns, rows = self.grid or _auto_grid(width, height, input_size)
        columns, rows = (
            max(1, min(count, MAX_TILES_A_SIDE, side // _SMALLEST_TILE_PX))
            for count, side in ((columns, width), (rows, height))
        )
        if self.grid or columns == rows == 1:
            return Grid(width, height, columns, rows, input_size)
        # Resizing tiles by a little would blur them, and be most of the work outside the network.
        long_side = max(_tile_size(width, columns), _tile_size(height, rows))
        largest = math.ceil(_AUTO_TILE * input_size) + _STEP_PX
        return Grid(width, height, columns, rows, min(long_side, largest))


NO_TILES = Tiles()


def _auto_grid(width: int, height: int, input_size: int) -> tuple[int, int]:
    long, short = max(width, height), min(width, height)
    if long <= _AUTO_ABOVE * input_size:
        return 1, 1

    def needed(side: int, tile: float) -> int:
        return math.ceil((side / tile - OVERLAP) / (1 - OVERLAP))

    # Tiles of the frame's own proportions share its engine, but a panorama's would be slivers.
    along = needed(long, _AUTO_TILE * input_size)
    across = min(along, needed(short, _AUTO_TILE * input_size * _FLATTEST_AUTO_TILE))
    return (along, across) if width >= height else (across, along)


class Grid(NamedTuple):
    """The views of one frame: the whole of it, then its tiles, if it has more than one."""

    width: int
    height: int
    columns: int
    rows: int
    size: int  # the long side that each view is scaled to

    @property
    def views(self) -> int:
        tiles = self.columns * self.rows
        return tiles + (tiles > 1)

    def input_shape(self, stride_multiple: int) -> InputShape:
        """Return the input that suits a tile, with views spread evenly over the fewest runs."""
        # Whole numbers in a tile's proportions.
        across, down = (round(1000 * _span(count)) for count in (self.columns, self.rows))
        shape = input_shape(self.width * down, self.height * across, self.size, stride_multiple)
        runs = math.ceil(self.views / max(1, _BATCH_PIXELS // math.prod(shape)))
        return InputShape(*shape, math.ceil(self.views / runs))

    def rectangles(self, reduction: int = 1) -> NDArray[np.int64]:
        """Return each view's left, top, right and bottom in source pixels."""
        step = _STEP_PX * reduction
        xs, ys = _cuts(self.width, self.columns, step), _cuts(self.height, self.rows, step)
        tiles = [(left, top, right, bottom) for top, bottom in ys for left, right in xs]
        return np.array([(0, 0, self.width, self.height), *tiles][: self.views])


def _span(count: int) -> float:
    """Return how many tiles long a row of overlapping tiles is."""
    return count - (count - 1) * OVERLAP


def _tile_size(side: int, count: int, step: int = _STEP_PX) -> int:
    return min(side, math.ceil(side / _span(count) / step) * step)


def _cuts(side: int, count: int, step: int) -> list[tuple[int, int]]:
    size = _tile_size(side, count, step)
    starts = [math.ceil((side - size) * i / max(count - 1, 1) / step) * step for i in range(count)]
    return [(start, min(start + size, side)) for start in starts]


def cut(frame: Frame, rectangles: NDArray[np.int64]) -> list[Frame]:
    """Return a view of the frame's pixels for each rectangle."""
    if len(rectangles) == 1:
        return [frame]
    pixels, chroma = frame.pixels, frame.chroma
    if pixels.dtype != np.uint8:  # stretched one by one, tiles of empty sky would be all noise
        pixels = stretch_to_8_bits(pixels)
    stride = 1 if chroma is None else len(pixels) // len(chroma)

    def part(plane: NDArray[np.uint8], rectangle: NDArray[np.int64]) -> NDArray[np.uint8]:
        left, top, right, bottom = rectangle
        return plane[top:bottom, left:right]

    return [
        replace(
            frame,
            pixels=part(pixels, rectangle),
            chroma=None if chroma is None else part(chroma, rectangle // stride),
        )
        for rectangle in rectangles // frame.reduction
    ]
