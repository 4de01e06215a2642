"""From a decoder's image to the frame that a player shows."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar, cast

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from uavdet_ros.perception.frame import Frame

_Tag = TypeVar("_Tag")
_DEEP_PLANES = re.compile(r"(gray|yuv4\d\dp)(9|1\d)[lb]e")
_WIDEST_PIXEL = 4.0  # a ratio beyond this is a mistake in the file


class Converter:
    """Makes square, upright pixels of one video's images."""

    def __init__(self, rotation_deg: int, mirrored: bool = False, pixel_aspect: float = 1) -> None:
        self._reformatter = VideoReformatter()  # setting one up takes longer than using it
        self._aspect = pixel_aspect if 1 / _WIDEST_PIXEL <= pixel_aspect <= _WIDEST_PIXEL else 1.0
        self._turns, self._mirrored = round(rotation_deg / 90), mirrored

    def frame(self, image: av.VideoFrame) -> Frame:
        pixels = _deep_grey(image)
        if pixels is None:
            deep = image.format.is_rgb and image.format.components[0].bits == 16
            colour = self._reformatter.reformat(image, format="bgr48le" if deep else "bgr24")
            pixels = colour.to_ndarray()
        width = max(1, round(image.width * self._aspect))
        if width != image.width:
            pixels = cv2.resize(pixels, (width, image.height))
        pixels = np.rot90(pixels[::-1] if self._mirrored else pixels, self._turns)
        return Frame(np.ascontiguousarray(pixels), "mono" if pixels.ndim == 2 else "bgr")


def lone_frame(image: av.VideoFrame, rotation_deg: int = 0) -> Frame:
    """Convert a live image, whose neighbours may never be converted."""
    if image.interlaced_frame:  # with no neighbour, bwdif would take the scene to be still
        graph = _graph(image, ("field", "top"), ("scale", f"{image.width}:{image.height}"))
        graph.push(image)
        image = cast(av.VideoFrame, graph.pull())
    return Converter(rotation_deg).frame(image)


def is_mirrored(image: av.VideoFrame) -> bool:
    """Ask once a video: side data ties an image into a cycle that only the collector frees."""
    if not (matrix := image.side_data.get("DISPLAYMATRIX")):
        return False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return bool(a * d < b * c)


def _deep_grey(image: av.VideoFrame) -> NDArray[Any] | None:
    """Return a grey image of more than 8 bits at its own depth, to be stretched as a still is."""
    kind = image.format
    if not _DEEP_PLANES.fullmatch(kind.name):
        return None
    dtype = np.dtype(">u2" if kind.is_big_endian else "<u2")
    luma, *chroma = (
        np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in cast(Any, image.planes)
    )
    # H.264's decoder gives a grey video neutral colour planes.
    neutral = 1 << (kind.components[0].bits - 1)
    if any((plane[::step, ::step] != neutral).any() for step in (16, 1) for plane in chroma):
        return None
    return luma.astype(np.uint16)


def deinterlaced(
    images: Iterable[tuple[_Tag, av.VideoFrame]],
) -> Iterator[tuple[_Tag, av.VideoFrame]]:
    """Give each image that is flagged as interlaced the moment of its first field."""
    current: _Deinterlacer | None = None
    for tag, image in images:
        if current and current.shape != _shape(image):
            yield from current.finish()
            current = None
        if current is None and image.interlaced_frame:
            current = _Deinterlacer(image)
        if current:
            yield from current.add(tag, image)
        else:
            yield tag, image
    if current:
        yield from current.finish()


def _shape(image: av.VideoFrame) -> tuple[int, int, str]:
    return image.width, image.height, image.format.name


def _graph(image: av.VideoFrame, *filters: tuple[str, str]) -> av.filter.Graph:
    width, height, kind = _shape(image)
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add("buffer", f"video_size={width}x{height}:pix_fmt={kind}:time_base=1/25"),
        *(graph.add(name, options) for name, options in filters),
        graph.add("buffersink"),
    ).configure()
    return graph


class _Deinterlacer:
    """FFmpeg's bwdif, which gives each image back once it has seen the next."""

    def __init__(self, first: av.VideoFrame) -> None:
        self.shape = _shape(first)
        self._tags: deque[Any] = deque()
        self._count = 0
        self._graph = _graph(first, ("bwdif", "mode=send_frame:deint=interlaced"))

    def add(self, tag: Any, image: av.VideoFrame) -> Iterator[tuple[Any, av.VideoFrame]]:
        self._tags.append(tag)
        image.pts = self._count = self._count + 1
        self._graph.push(image)
        return self._ready()

    def finish(self) -> Iterator[tuple[Any, av.VideoFrame]]:
        self._graph.push(None)
        return self._ready()

    def _ready(self) -> Iterator[tuple[Any, av.VideoFrame]]:
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                image = cast(av.VideoFrame, self._graph.pull())
                yield self._tags.popleft(), image
