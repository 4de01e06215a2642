"""The page's frames and crops, within a budget of bytes however long the flight was."""

import base64
import math
import mimetypes
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import cv2
import numpy as np

from uavdet_ros.objects.record import Sighting
from uavdet_ros.perception.frame import Frame, decode_image, scaled_shape

FrameOf = Callable[[Sighting], Frame | None]

_FRAMES_BYTES = 16_000_000
_CROPS_BYTES = 16_000_000
MAX_FRAMES = 800
_MAX_SIDE_PX = 2048
_LEAST_SIDE_PX = 32
_LEAST_CROP_BYTES = 1500
_ENCODING = [cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1]


def frames(ranked: Sequence[Sighting], frame_of: FrameOf) -> tuple[list[dict[str, Any]], list[int]]:
    """Return the frames, and which one each sighting is in. The first ones get an image."""
    firsts: dict[tuple[str, int], Sighting] = {}
    for sighting in ranked:
        firsts.setdefault((sighting.source, sighting.frame_number), sighting)
    wanted = sorted(list(firsts)[:MAX_FRAMES])
    images, sizes = {}, {}
    for key in wanted:
        if frame := frame_of(firsts[key]):
            images[key] = _text(_reduced(frame, _FRAMES_BYTES // len(wanted)))
            sizes[key] = sizes[key[0], -1] = frame.width, frame.height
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
    """Return each crop. The first ones stay as they are, and the last are reduced if need be."""
    floors = [min(len(each.crop or b""), _LEAST_CROP_BYTES) for each in ranked]
    spare = _CROPS_BYTES - sum(floors)
    texts = []
    for sighting, floor in zip(ranked, floors, strict=True):
        crop = sighting.crop
        if crop and len(crop) > floor + max(spare, 0):
            crop = _reduced(decode_image(crop), floor)
        spare -= len(crop or b"") - floor
        texts.append(_text(crop) if crop else None)
    return texts


def _reduced(frame: Frame, most_bytes: int) -> bytes:
    """Return a JPEG about as large as fits."""
    long_px = max(frame.width, frame.height)
    # A JPEG of this quality seldom takes less than a byte for ten pixels.
    side_px = min(long_px, _MAX_SIDE_PX, math.sqrt(10 * most_bytes))
    while True:
        rgb = np.empty((*scaled_shape(frame.width, frame.height, side_px / long_px), 3), np.uint8)
        frame.resize_into(rgb)
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), _ENCODING)[1].tobytes()
        if len(jpeg) <= most_bytes or side_px <= _LEAST_SIDE_PX:
            return jpeg
        side_px *= 0.93 * math.sqrt(most_bytes / len(jpeg))


def _common_folder(sources: set[str]) -> str:
    levels = zip(*(source.split("/")[:-1] for source in sources), strict=False)
    return "".join(f"{names[0]}/" for names in takewhile(lambda n: len(set(n)) == 1, levels))


def _name(source: str, frame_number: int) -> str:
    is_still = (mimetypes.guess_type(source)[0] or "").startswith("image/")
    return source if is_still else f"{source}, frame {frame_number}"


def _text(jpeg: bytes) -> str:
    return base64.b64encode(jpeg).decode()
