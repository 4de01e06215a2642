"""Dividing a run's `--minutes` among its phases, on a machine whose speed may change."""

import math
import random
from dataclasses import replace

from uavdet_train.data.mix import Mix, Part

# The most that each phase takes, of the time left when it starts
TEACHING_SHARE = 0.3
DECODING_SHARE = 0.15
# and, with all its turns together, of the whole run.
MINING_SHARE = 0.08
SCORING_SHARE = 0.15

ENOUGH_IMAGES = 20  # scores on fewer say too little to choose weights or a threshold by
_MARGIN = 1.2


class Pace:
    """What scoring and saving cost, counted in steps, since a load slows all three alike."""

    def __init__(self) -> None:
        self.step_s = 0.0
        self._image_steps = 0.0
        self._saving_steps = 1.0

    @property
    def knows_scoring(self) -> bool:
        return self._image_steps > 0

    @property
    def image_s(self) -> float:
        return self._image_steps * self.step_s

    def stepped(self, seconds: float) -> None:
        self.step_s += (seconds - self.step_s) * (0.25 if self.step_s else 1)

    def scored(self, images: int, seconds: float) -> None:
        if images and self.step_s:
            self._image_steps = seconds / images / self.step_s

    def saved(self, seconds: float) -> None:
        if self.step_s:
            self._saving_steps = seconds / self.step_s

    def ending_s(self, images: int) -> float:
        """The time to keep for scoring so many images and then saving."""
        return _MARGIN * (images * self.image_s + self._saving_steps * self.step_s)

    def images_in(self, seconds: float, mix: Mix) -> int:
        """How many images of each set can be scored in this time; at least one."""
        sizes = sorted(len(part.val.images) for part in mix.parts if part.val)
        room = int(seconds / self.image_s) if self.image_s else 0
        for done, size in enumerate(sizes):
            if size * (len(sizes) - done) > room:
                return max(1, room // (len(sizes) - done))
            room -= size
        return max(sizes, default=1)


def held_out_images(mix: Mix, count: float = math.inf) -> int:
    """How many there are, with at most `count` from each set."""
    return sum(int(min(len(part.val.images), count)) for part in mix.parts if part.val)


def sampled(mix: Mix, count: int | None) -> Mix:
    """The mix with at most `count` held-out images in each set, the same ones every time."""

    def cut(part: Part) -> Part:
        if count is None or not part.val or len(part.val.images) <= count:
            return part
        images = random.Random(0).sample(part.val.images, len(part.val.images))
        first = max(images, key=lambda image: bool(part.meanings[image.classes].any()))
        images.sort(key=lambda image: image is not first)  # so that there is a box to find
        return replace(part, val=replace(part.val, images=tuple(images[:count])))

    return replace(mix, parts=tuple(map(cut, mix.parts)))
