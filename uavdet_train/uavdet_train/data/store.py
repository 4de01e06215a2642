"""The training images, decoded once and held in memory as far as they fit."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import read_image
from uavdet_ros.perception.frame import BadFrame
from uavdet_train.clock import UNHURRIED, Phase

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

    Images past the memory budget are decoded on every use. Those that `phase` has no time for
    are kept from their first use.
    """

    def __init__(
        self,
        images: Sequence[LabelledImage],
        long_side: int,
        budget_bytes: int,
        phase: Phase = UNHURRIED,
        parts_left: int = 1,
    ) -> None:
        self._images, self._long_side = images, long_side
        self._held: dict[int, NDArray[np.uint8]] = {}
        self._free_bytes, self._owner = budget_bytes, os.getpid()
        numbers = range(len(images) if budget_bytes > 0 else 0)
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            decoded = pool.map(self._load, numbers)
            for number in phase.over(numbers, parts_left):
                if not self._hold(number, next(decoded)):
                    break
        finally:
            pool.shutdown(cancel_futures=True)
        used = budget_bytes - self._free_bytes
        self.reserved_bytes = min(budget_bytes, used * len(images) // max(1, len(self._held)))
        self._free_bytes = self.reserved_bytes - used

    def _hold(self, number: int, pixels: NDArray[np.uint8]) -> bool:
        # What a forked worker kept would not be shared with the others.
        if pixels.nbytes > self._free_bytes or os.getpid() != self._owner:
            return False
        self._held[number] = pixels
        self._free_bytes -= pixels.nbytes
        return True

    def _load(self, number: int) -> NDArray[np.uint8]:
        pixels = load_rgb(self._images[number], self._long_side)
        return pixels[..., 0].copy() if is_grey(pixels) else pixels

    def pixels(self, number: int) -> NDArray[np.uint8]:
        if (pixels := self._held.get(number)) is None:
            self._hold(number, pixels := self._load(number))
        return pixels
