"""The page's frames and crops, within a budget of bytes however long the flight was."""

import base64
import math
import mimetypes
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.objects.crops import jpeg_of
from uavdet_ros.objects.record import Sighting
from uavdet_ros.perception.frame import scaled_shape
from uavdet_ros.perception.pixels import resize

_FRAMES_BYTES = 16_000_000
_CROPS_BYTES = 16_000_000
MAX_FRAMES = 800
MAX_SIDE_PX = 2048
_LEAST_SIDE_PX = 32
_LEAST_CROP_BYTES = 1500
_QUALITY = 70
_PIXELS_A_BYTE = (2000, 20_000), (3.3, 5.5)  # what usually fits of a crowded scene, by the bytes


class Reduced(NamedTuple):
    jpeg: bytes
    size: tuple[int, int]  # the frame's own width and height


FrameOf = Callable[[Sighting], Reduced | None]


def frame_bytes(count: int) -> int:
    """Return each one's share on a page whose objects are in so many frames."""
    return _FRAMES_BYTES // min(max(count, 1), MAX_FRAMES)


def frames(ranked: Sequence[Sighting], frame_of: FrameOf) -> tuple[list[dict[str, Any]], list[int]]:
    """Return the frames, and which one each sighting is in. The first ones get an image."""
    firsts: dict[tuple[str, int], Sighting] = {}
    for sighting in ranked:
        firsts.setdefault((sighting.source, sighting.frame_number), sighting)
    shown = {key: each for key in sorted([*firsts][:MAX_FRAMES]) if (each := frame_of(firsts[key]))}
    fitted = _fitted([each.jpeg for each in shown.values()], _FRAMES_BYTES, frame_bytes(len(shown)))
    images = dict(zip(shown, fitted, strict=True))
    sizes = {where: each.size for key, each in shown.items() for where in (key, (key[0], -1))}
    folder = _common_folder({source for source, _ in firsts})
    entries = [
        {
            "name": _name(*key).removeprefix(folder),
            "size": sizes.get(key) or sizes.get((key[0], -1)),
            "image": images.get(key),
        }
        for key in firsts
    ]
    indices = {key: index for index, key in enumerate(firsts)}
    return entries, [indices[each.source, each.frame_number] for each in ranked]


def crops(ranked: Sequence[Sighting]) -> list[str | None]:
    return _fitted([each.crop or b"" for each in ranked], _CROPS_BYTES, _LEAST_CROP_BYTES)


def reduced(bgr: NDArray[np.uint8], most_bytes: int, side_px: int = MAX_SIDE_PX) -> bytes:
    """Return about the largest JPEG that fits. It shrinks to `side_px` by a whole factor."""
    height, width = bgr.shape[:2]
    long_px = max(width, height)
    pixels = most_bytes * np.interp(most_bytes, *_PIXELS_A_BYTE)
    scale = min(1 / math.ceil(long_px / side_px), math.sqrt(pixels / (width * height)))
    while True:
        jpeg = jpeg_of(resize(bgr, scaled_shape(width, height, scale), antialias=True), _QUALITY)
        if len(jpeg) <= most_bytes or scale * long_px <= _LEAST_SIDE_PX:
            return jpeg
        scale *= 0.93 * math.sqrt(most_bytes / len(jpeg))


def _fitted(jpegs: Sequence[bytes], most_bytes: int, least_bytes: int) -> list[str | None]:
    """Return them as text. The first ones stay as they are, and the last are reduced if need be."""
    floors = [min(len(each), least_bytes) for each in jpegs]
    spare = most_bytes - sum(floors)
    texts = []
    for jpeg, floor in zip(jpegs, floors, strict=True):
        fitting = jpeg
        if len(jpeg) > floor + max(spare, 0):
            bgr = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
            fitting = reduced(np.asarray(bgr, np.uint8), floor)
        spare -= len(fitting) - floor
        texts.append(base64.b64encode(fitting).decode() or None)
    return texts


def _common_folder(sources: set[str]) -> str:
    levels = zip(*(source.split("/")[:-1] for source in sources), strict=False)
    return "".join(f"{names[0]}/" for names in takewhile(lambda n: len(set(n)) == 1, levels))


def _name(source: str, frame_number: int) -> str:
    is_still = (mimetypes.guess_type(source)[0] or "").startswith("image/")
    return source if is_still else f"{source}, frame {frame_number}"
