"""The town's surfaces, as repeating textures made from noise."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.simulation.scenery.shapes import Floats

Texture = NDArray[np.uint8]  # BGR
Rgb = tuple[int, int, int]

STOREY_M = 3.0
WALLS: dict[str, Rgb] = {
    "cream": (205, 195, 170),
    "brick": (150, 95, 75),
    "white": (205, 205, 200),
    "grey": (140, 143, 148),
}
TILES: dict[str, Rgb] = {"clay": (150, 85, 62), "slate": (82, 86, 95), "brown": (112, 88, 72)}


class Surface(NamedTuple):
    texture: Texture
    repeat_m: float


def surfaces(rng: np.random.Generator) -> dict[str, Surface]:
    """Every surface by name. Asphalt, grass and paving differ in tone from town to town."""

    def mottled(rgb: Rgb | Floats, size: int, blotches: float, grain: float) -> Floats:
        shade = 1 + blotches * noise(rng, size, 1.3) + grain * noise(rng, size, 0.3)
        return shade[..., None] * np.asarray(rgb)

    def mixed(first: Floats, second: Floats, share: float) -> Floats:
        weight = (0.35 * noise(rng, len(first), 1.4) + share).clip(0, 1)[..., None]
        return first + (second - first) * weight

    asphalt = np.array((1.0, 1.0, 1.03)) * rng.uniform(88, 125)
    grass = np.array((rng.uniform(72, 98), 108, 56))
    paving = np.array((1.03, 1.0, rng.uniform(0.88, 1))) * rng.uniform(145, 175)
    lawn = mixed(mottled(grass, 1024, 0.06, 0.1), mottled((128, 122, 82), 1024, 0.04, 0.07), 0.15)
    soil = mixed(mottled((146, 126, 98), 512, 0.05, 0.06), mottled(grass, 512, 0.05, 0.1), 0.2)
    found: dict[str, tuple[Floats, float]] = {
        "asphalt": (mottled(asphalt, 1024, 0.05, 0.04), 45),
        "grass": (lawn, 70),
        "soil": (soil, 40),
        "paving": (_jointed(mottled(paving, 512, 0.04, 0.03), 32, 32, 0.85), 12),
        "concrete": (mottled((178, 176, 170), 256, 0.05, 0.03), 10),
        "roofing": (_jointed(mottled((135, 135, 135), 256, 0.08, 0.03), 256, 32, 0.85), 16),
        "white-line": (mottled((220, 220, 215), 128, 0.05, 0.05), 6),
        "yellow-line": (mottled((215, 180, 70), 128, 0.05, 0.05), 6),
        "water": (mottled((62, 100, 110), 128, 0.06, 0.04), 10),
        "bark": (mottled((80, 65, 50), 64, 0.1, 0.1), 2),
        "leaves": (mottled((66, 98, 44), 128, 0.16, 0.22), 1),
    }
    for name, rgb in WALLS.items():
        found[name] = (_with_window(mottled(rgb, 128, 0.02, 0.02)), STOREY_M)
    for name, rgb in TILES.items():
        found[name] = (_jointed(mottled(rgb, 256, 0.07, 0.05), 8, 8, 0.75), 10)
    return {name: Surface(to_bgr(rgb), repeat_m) for name, (rgb, repeat_m) in found.items()}


def to_bgr(rgb: Floats) -> Texture:
    return rgb[..., ::-1].clip(0, 255).astype(np.uint8, order="C")


def noise(rng: np.random.Generator, size: int, slope: float) -> Floats:
    """Seamless noise of unit variance. The steeper its spectrum's slope, the larger its blots."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    spectrum = np.fft.rfft2(rng.normal(size=(size, size))) / (frequency + 3 / size) ** slope
    field = np.fft.irfft2(spectrum)
    return (field - field.mean()) / field.std()


def _jointed(rgb: Floats, row_px: int, column_px: int, shade: float) -> Floats:
    rgb[::row_px] *= shade
    rgb[:, ::column_px] *= shade
    return rgb


def _with_window(rgb: Floats) -> Floats:
    cv2.rectangle(rgb, (34, 28), (94, 88), (225, 225, 220), cv2.FILLED)
    for left in (37, 66):
        cv2.rectangle(rgb, (left, 31), (left + 25, 85), (52, 64, 76), cv2.FILLED)
    return rgb
