"""The training images, decoded once and held in memory as far as they fit."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import read_image
from uavdet_ros.perception.frame import BadFrame

PACKED_SUFFIX = ".avif"


def load_rgb(image: LabelledImage, long_side: int | None = None) -> NDArray[np.uint8]:
    """Decode an image to the 8 bits that the detector sees, shrunk if longer than `long_side`."""
    try:
        frame = read_image(image.path, long_side and 2 * long_side)
    except (OSError, BadFrame) as error:
        raise UavdetError(f"cannot read {image.path} ({error}); replace or remove it") from error
    pixels = np.empty((*frame.pixels.shape[:2], 3), np.uint8)
    frame.resize_into(pixels)
    scale = long_side / max(pixels.shape[:2]) if long_side else 1
    if scale >= 1:
        return pixels
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def is_grey(rgb: NDArray[np.uint8]) -> bool:
    sample = rgb[::7, ::7]
    return bool((sample == sample[..., :1]).all())


class ImageStore:
    """Pixels by image number: (H, W) if grey, or else RGB.

    Images past the memory budget are decoded on every use.
    """

    def __init__(self, images: Sequence[LabelledImage], long_side: int, budget_bytes: int) -> None:
        self._images, self._long_side = images, long_side
        self._held: list[NDArray[np.uint8]] = []
        self.held_bytes = 0
        with ThreadPoolExecutor() as pool:
            for pixels in pool.map(self._load, range(len(images) if budget_bytes else 0)):
                if self.held_bytes + pixels.nbytes > budget_bytes:
                    pool.shutdown(cancel_futures=True)
                    break
                self._held.append(pixels)
                self.held_bytes += pixels.nbytes

    def _load(self, number: int) -> NDArray[np.uint8]:
        pixels = load_rgb(self._images[number], self._long_side)
        return pixels[..., 0].copy() if is_grey(pixels) else pixels

    def pixels(self, number: int) -> NDArray[np.uint8]:
        return self._held[number] if number < len(self._held) else self._load(number)
