"""The textures of the ground, of a track and of a shore."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.simulation.scenery.countryside.materials import mottled, pick
from uavdet_ros.simulation.scenery.shapes import Floats
from uavdet_ros.simulation.scenery.textures import Rgb, Surface, Texture, noise, to_bgr

_COVER_PX, _GROUND_PX, _GROUND_M = 768, 3072, 56.0


class Cover(NamedTuple):
    """What grows or lies on a stretch of ground."""

    colours: tuple[Rgb, ...]
    grain: float
    marks: int  # blades, twigs or pebbles, in one repeat of its texture
    mark_px: tuple[int, int]  # their length and width


GRASS = Cover(((84, 116, 50), (108, 134, 56), (66, 96, 48), (98, 112, 62)), 0.11, 24000, (4, 1))
STRAW = Cover(((168, 152, 100), (140, 128, 84), (188, 170, 122)), 0.1, 24000, (6, 1))
HEATHER = Cover(((96, 76, 78), (84, 72, 54), (108, 84, 100), (64, 70, 46)), 0.2, 14000, (2, 2))
EARTH = Cover(((124, 100, 74), (88, 72, 58), (152, 116, 86), (156, 140, 116)), 0.09, 5000, (1, 2))
SAND = Cover(((206, 188, 150), (180, 162, 132), (218, 208, 186)), 0.035, 900, (2, 1))
GRAVEL = Cover(((146, 142, 136), (166, 150, 138), (108, 106, 104)), 0.11, 22000, (1, 2))
LITTER = Cover(((104, 80, 52), (72, 62, 44), (134, 98, 58)), 0.18, 16000, (5, 1))
SNOW = Cover(((222, 226, 234),), 0.015, 0, (1, 1))
TARMAC = Cover(((112, 112, 116), (150, 148, 150), (80, 80, 84)), 0.04, 0, (1, 1))

_WATER = ((58, 88, 84), (48, 78, 104), (80, 84, 58), (70, 112, 116), (36, 48, 54))


def ground(rng: np.random.Generator, covers: Sequence[Cover]) -> Surface:
    """The first cover, with ragged patches of the others."""
    copies = _GROUND_PX // _COVER_PX
    image, *others = (np.tile(_cover(rng, each), (copies, copies, 1)) for each in covers)
    for other in others:
        field = noise(rng, _COVER_PX, rng.uniform(1.45, 2.1)) - rng.uniform(0.6, 1.7)
        weight = _enlarged((0.5 + field * rng.uniform(0.5, 2)).clip(0, 1))
        image = cv2.blendLinear(other, image, weight, 1 - weight).astype(np.uint8)
    # Mowing, ploughing or the wind leaves rows.
    phase = np.arange(_COVER_PX) * rng.integers(20, 90) * 2 * np.pi / _COVER_PX
    rows = np.sin(phase + 1.5 * noise(rng, _COVER_PX, 2.5)) * max(0, rng.uniform(-0.08, 0.09))
    tint = 100 * (mottled(rng, np.ones(3), _COVER_PX, 0.08, 0.02) + rows[..., None])
    shade = cv2.resize(to_bgr(tint), (_GROUND_PX, _GROUND_PX))
    return Surface(cv2.multiply(image, shade, scale=0.01).astype(np.uint8), _GROUND_M)


def track(rng: np.random.Generator) -> Surface:
    return Surface(_cover(rng, (GRAVEL, EARTH, TARMAC)[rng.integers(3)]), 14)


def shore(rng: np.random.Generator) -> Surface:
    """From a wet bank at the top, through foam and shallows, to deep water."""
    size = _COVER_PX
    depth = np.linspace(-0.1, 1, size)[:, None] + 0.02 * noise(rng, size, 1.8)
    bed = 0.7 * _cover(rng, (GRAVEL, SAND, EARTH)[rng.integers(3)])[..., ::-1]
    water = mottled(rng, pick(rng, _WATER), size, 0.05, rng.uniform(0.02, 0.08))
    rgb = bed + (water - bed) * (depth * 3.5).clip(0, 1)[..., None]
    foam = noise(rng, size, 0.9) + rng.uniform(-2.5, 1) - np.abs(depth - 0.04) * 40
    return Surface(to_bgr(rgb + (230 - rgb) * foam.clip(0, 1)[..., None]), 1)


def _cover(rng: np.random.Generator, cover: Cover) -> Texture:
    rgb, size = pick(rng, cover.colours), _COVER_PX
    rgb += (rgb.mean() - rgb) * rng.uniform(0.1, 0.4)  # sunlight brings the colour back
    image = to_bgr(mottled(rng, rgb, size, 0.6 * cover.grain, cover.grain))
    length, width = cover.mark_px
    for shade in (0.6, 0.8, 1.15, 1.3):
        starts = rng.uniform(0, size, (cover.marks // 4, 1, 2))
        lines = starts + rng.normal(0, length / 2, (len(starts), 2, 2))
        bgr = (rgb * shade * rng.uniform(0.92, 1.08, 3))[::-1].tolist()
        cv2.polylines(image, list(lines.astype(np.int32)), False, bgr, width, cv2.LINE_AA)
    return image


def _enlarged(field: Floats) -> NDArray[np.float32]:
    return cv2.resize(field.astype(np.float32), (_GROUND_PX, _GROUND_PX)).astype(np.float32)
