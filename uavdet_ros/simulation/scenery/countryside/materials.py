"""The textures of stone, wood, leaves and cloth. Each holds sixteen kinds, as tiles."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from uavdet_ros.simulation.scenery.countryside.forms import TILES
from uavdet_ros.simulation.scenery.shapes import Floats
from uavdet_ros.simulation.scenery.textures import Rgb, Surface, noise, to_bgr

KINDS = TILES**2
CUT_WOOD = KINDS - 1  # the tile for a sawn face

_STONE = (
    *((150, 148, 142), (112, 110, 108), (205, 200, 190), (62, 62, 66), (165, 140, 112)),
    *((148, 118, 108), (88, 82, 76), (180, 172, 165), (42, 42, 44), (228, 224, 215)),
    *((120, 126, 135), (132, 100, 72)),
)
_LICHEN = ((190, 192, 170), (78, 92, 50), (50, 48, 45), (170, 140, 80), (215, 212, 205))
_WOOD = ((84, 68, 52), (52, 44, 38), (128, 118, 105), (176, 170, 158), (112, 80, 56))
_LEAVES = (
    *((70, 104, 44), (44, 72, 38), (100, 132, 52), (58, 88, 60), (84, 110, 48)),
    *((112, 124, 88), (36, 56, 34), (122, 138, 56)),
)
_DRY_LEAVES = ((122, 92, 52), (104, 74, 92), (165, 148, 72), (84, 70, 54))
_PLAIN_CLOTH = (
    *((28, 28, 32), (40, 42, 50), (36, 48, 82), (70, 94, 132), (112, 114, 118), (228, 228, 224)),
    *((176, 160, 128), (78, 86, 56), (92, 68, 50), (190, 196, 205)),
)
_BRIGHT_CLOTH = (
    *((196, 36, 38), (240, 112, 30), (232, 208, 48), (36, 96, 196), (48, 142, 76), (228, 130, 164)),
    *((110, 58, 142), (60, 176, 190), (190, 232, 60), (118, 30, 44), (140, 182, 226)),
)


def pick(rng: np.random.Generator, colours: Sequence[Rgb]) -> Floats:
    """One of the colours, a little changed."""
    return rng.choice(colours) * rng.uniform(0.85, 1.12) * rng.uniform(0.975, 1.025, 3)


def cloth_colour(rng: np.random.Generator, bright_share: float) -> Floats:
    return pick(rng, _BRIGHT_CLOTH if rng.random() < bright_share else _PLAIN_CLOTH)


def mottled(
    rng: np.random.Generator, rgb: ArrayLike, size: int, blots: float, grain: float
) -> Floats:
    shade = np.exp(blots * noise(rng, size, 1.4) + grain * noise(rng, size, 0.5))
    return shade[..., None] * np.asarray(rgb)


def materials(rng: np.random.Generator) -> dict[str, Surface]:
    def stone(_: int) -> Floats:
        rgb = mottled(rng, pick(rng, _STONE), 192, rng.uniform(0.06, 0.22), rng.uniform(0.04, 0.14))
        lichen = (2 * noise(rng, 192, 1.3) - rng.uniform(0.5, 4)).clip(0, 0.8)[..., None]
        cracks = (np.abs(noise(rng, 192, 2.2)) * 25).clip(rng.uniform(0.35, 1), 1)[..., None]
        return (rgb + (pick(rng, _LICHEN) - rgb) * lichen) * cracks

    def wood(tile: int) -> Floats:
        if tile == CUT_WOOD:
            return mottled(rng, pick(rng, [(186, 160, 120), (150, 140, 125)]), 128, 0.12, 0.06)
        grain = cv2.blur(noise(rng, 128, 0.6), (1, 15))[..., None]
        return mottled(rng, pick(rng, _WOOD), 128, 0.16, 0.08) * np.exp(0.35 * grain)

    def leaves(tile: int) -> Floats:
        return mottled(rng, pick(rng, _LEAVES if tile < 12 else _DRY_LEAVES), 128, 0.2, 0.3)

    def cloth(_: int) -> Floats:
        return mottled(rng, cloth_colour(rng, 0.5), 32, 0.1, 0.03)

    return {each.__name__: _tiled(each) for each in (stone, wood, leaves, cloth)}


def _tiled(make: Callable[[int], Floats]) -> Surface:
    rows = np.arange(KINDS).reshape(TILES, TILES)
    return Surface(to_bgr(np.vstack([np.hstack([make(tile) for tile in row]) for row in rows])), 1)
