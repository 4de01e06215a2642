"""Random changes of light and camera, which leave every box where it is."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

_LUMA = np.array([[0.299, 0.587, 0.114]] * 3)
_HUE_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)
_LEVELS = np.arange(256) / 255


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def happens(rng: Generator, chance: float) -> bool:
    """A chance of 0 draws nothing, so that what a recipe leaves off does not change its crops."""
    return chance > 0 and rng.random() < chance


def recoloured(rng: Generator, rgb: Pixels) -> Pixels:
    """A change of saturation, hue, white balance, contrast and brightness."""
    mix = _LUMA + rng.uniform(0.5, 1.5) * (np.eye(3) - _LUMA) + rng.uniform(-0.1, 0.1) * _HUE_TURN
    gains = rng.uniform(0.6, 1.25) * rng.uniform(0.95, 1.05, (3, 1))
    matrix = np.hstack([gains * mix, np.full((3, 1), rng.uniform(-16, 16))])
    return np.asarray(cv2.transform(rgb, matrix))


def retoned(rng: Generator, grey: Pixels, invert: float) -> Pixels:
    """As RGB, a grey image under another thermal camera's gain control, and perhaps black-hot."""
    gamma = log_uniform(rng, 0.7, 1.4)
    middle = (cv2.mean(grey)[0] / 255) ** gamma
    levels = (_LEVELS**gamma - middle) * log_uniform(rng, 0.6, 1.7) + middle
    levels += rng.uniform(-0.2, 0.15)
    levels = 1 - levels if happens(rng, invert) else levels
    return np.asarray(cv2.cvtColor(_looked_up(grey, levels), cv2.COLOR_GRAY2RGB))


def degraded(rng: Generator, rgb: Pixels, chance: float) -> Pixels:
    """Blur, darkness, noise and compression, each by its own chance, in a camera's order."""
    for change in (_blurred, _darkened, _noisy, _compressed):
        if happens(rng, chance):
            rgb = change(rng, rgb)
    return rgb


def _looked_up(pixels: Pixels, levels: NDArray[np.float64]) -> Pixels:
    return np.asarray(cv2.LUT(pixels, (255 * levels.clip(0, 1)).round().astype(np.uint8)))


def _blurred(rng: Generator, rgb: Pixels) -> Pixels:
    if rng.random() < 0.5:
        return np.asarray(cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 1.5)))
    # Motion: a streak through the kernel's centre, so that nothing moves.
    x, y = rng.integers(-3, 4, 2).tolist()
    streak = np.zeros((7, 7), np.float32)
    cv2.line(streak, (3 - x, 3 - y), (3 + x, 3 + y), 1.0)
    streak += streak[::-1, ::-1]
    return np.asarray(cv2.filter2D(rgb, -1, streak / streak.sum()))


def _darkened(rng: Generator, rgb: Pixels) -> Pixels:
    return _looked_up(rgb, rng.uniform(0.3, 0.8) * _LEVELS ** rng.uniform(1, 1.5))


def _noisy(rng: Generator, rgb: Pixels) -> Pixels:
    """A sensor's grain, and the stripes of its columns."""
    grain = rng.standard_normal(rgb.shape[:2], np.float32) * rng.uniform(2, 7)
    grain += rng.standard_normal(rgb.shape[1], np.float32) * rng.uniform(0, 2.5)
    return np.asarray(cv2.add(rgb, cv2.merge([grain] * 3), dtype=cv2.CV_8U))


def _compressed(rng: Generator, rgb: Pixels) -> Pixels:
    encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 70))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
