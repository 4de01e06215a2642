"""Drawn open water. Without it, a model that knows thermal people takes sun glitter for them."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from uavdet_train.data.appearance import Pixels, happens, log_uniform

# Sea, lake, shallows, peat and silt, as RGB relative to their brightest channel.
TINTS = ((0.5, 0.72, 1), (0.68, 0.86, 1), (0.6, 1, 0.85), (1, 0.8, 0.75), (0.85, 1, 0.75))


def _waves(rng: Generator, side: int, length_px: float, stretch: float) -> NDArray[np.float32]:
    """Smooth noise of unit variance, whose crests run along the rows."""
    shape = [int(side / length) + 3 for length in (length_px, length_px * stretch)]
    noise = rng.standard_normal(shape, np.float32)
    return np.asarray(cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC))


def water(rng: Generator, side: int) -> Pixels:
    """A square of waves, perhaps with glitter and foam."""
    wide, stretch = int(side * 1.42), log_uniform(rng, 1, 3)
    ripple_px = log_uniform(rng, 1.3, 4)
    ripples, chop, swell = (_waves(rng, wide, ripple_px * n, stretch) for n in (1, 3.5, 14))
    light = 1 + (ripples * rng.random() + chop + swell) * log_uniform(rng, 0.01, 0.12)
    white = np.zeros_like(light)
    if happens(rng, 0.75):  # a facet glitters where the slopes of all three add up
        slope = ripples + rng.uniform(0.3, 0.9) * chop + rng.uniform(0.2, 0.8) * swell
        white += (slope / slope.std() - rng.uniform(1.8, 3.4)).clip(0) * log_uniform(rng, 0.6, 5)
    if happens(rng, 0.25):
        breaking = swell + 0.6 * chop + 0.35 * ripples - rng.uniform(2, 3.2)
        white += (breaking * 1.5).clip(0, rng.uniform(0.4, 0.9))

    turn = np.asarray(cv2.getRotationMatrix2D((wide / 2, wide / 2), rng.uniform(0, 180), 1), float)
    turn[:, 2] -= (wide - side) / 2
    tint = np.multiply(TINTS[rng.integers(len(TINTS))], rng.uniform(0.9, 1.1, 3))
    light, channels = np.asarray(cv2.warpAffine(light, turn, (side, side))), []
    # A camera's colour filters give a point of light coloured fringes.
    fringes = rng.normal(0, rng.uniform(0, 0.5), (3, 2))
    for level, fringe in zip(tint * log_uniform(rng, 35, 170), fringes, strict=True):
        shine = cv2.warpAffine(white, turn + np.pad(fringe[:, None], ((0, 0), (2, 0))), light.shape)
        channels.append(cv2.addWeighted(light, level, shine, 255 - level, 0, dtype=cv2.CV_8U))
    return np.asarray(cv2.merge(channels))
