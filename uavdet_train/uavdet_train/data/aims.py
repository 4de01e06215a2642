"""Where in a set each crop is cut, and at what scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from uavdet_train.data.appearance import happens, log_uniform
from uavdet_train.data.mix import Example
from uavdet_train.recipes import Recipe

CLOSE_UP_SHARE = (0.15, 0.8)  # of the crop's side, that the object's long side takes
MAX_ENLARGEMENT = 5.0  # beyond it there is only blur to learn
FAR_ZOOM = (0.22, 0.55)  # of the input size

FalseAlarm = tuple[int, float, float]  # an image's number, and x and y in it


class Aim(NamedTuple):
    image: int
    focus: NDArray[np.floating]  # a point of the image to keep in view
    scale: float  # crop pixels per image pixel
    margin: float = 0.1  # the least share of the window between the focus and its edge


def _draw(rng: Generator, cumulative: NDArray[np.float64]) -> int:
    return int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))


class Aimer:
    def __init__(self, examples: Sequence[Example], recipe: Recipe) -> None:
        self.false_alarms: Sequence[FalseAlarm] = ()
        self._examples, self._recipe = examples, recipe
        classes = np.concatenate([image.classes for image in examples])
        self._xyxy = np.concatenate([image.xyxy for image in examples])
        self._image_of = np.repeat(range(len(examples)), [len(e.classes) for e in examples])
        self._sides = (self._xyxy[:, 2:] - self._xyxy[:, :2]).max(1).astype(float)
        counts = np.bincount(classes)[classes]
        self._rarity = np.cumsum(counts**-0.5)
        # Only a class's largest objects have the detail that a true close-up shows.
        detail = self._sides**3
        self._detail = np.cumsum(detail / np.bincount(classes, detail)[classes] * counts**0.5)

    def usual(self, rng: Generator) -> Aim:
        """At about the scale that the model will fly at."""
        number, focus = self._place(rng)
        return Aim(number, focus, self._scale(number, log_uniform(rng, *self._recipe.zoom)))

    def other_scale(self, rng: Generator) -> Aim | None:
        """Now and then, one object that fills much of the crop, or a frame made small."""
        if len(self._xyxy) and happens(rng, self._recipe.close_up):
            index = _draw(rng, self._detail)
            share = log_uniform(rng, *CLOSE_UP_SHARE)
            scale = min(share * self._recipe.crop / self._sides[index], MAX_ENLARGEMENT)
            return Aim(*self._object(index), scale, margin=0.1 + share / 2)
        if happens(rng, self._recipe.far):
            number, focus = self._place(rng)
            return Aim(number, focus, self._scale(number, log_uniform(rng, *FAR_ZOOM)))
        return None

    def _scale(self, number: int, zoom: float) -> float:
        image = self._examples[number]
        return zoom * self._recipe.input_size / max(image.width, image.height)

    def _object(self, index: int) -> tuple[int, NDArray[np.floating]]:
        return int(self._image_of[index]), (self._xyxy[index, :2] + self._xyxy[index, 2:]) / 2

    def _place(self, rng: Generator) -> tuple[int, NDArray[np.floating]]:
        recipe = self._recipe
        # Where there is no object, the false alarms get the objects' turns too.
        chance = recipe.hard_negatives if len(self._xyxy) else recipe.balance
        if self.false_alarms and happens(rng, chance):
            number, x, y = self.false_alarms[int(rng.integers(len(self.false_alarms)))]
            return number, np.array([x, y])
        if rng.random() < recipe.balance and len(self._xyxy):
            return self._object(_draw(rng, self._rarity))
        number = int(rng.integers(len(self._examples)))
        image = self._examples[number]
        if len(image.xyxy) == 0 or rng.random() < 0.3:
            return number, rng.random(2) * (image.width, image.height)
        box = image.xyxy[rng.integers(len(image.xyxy))]
        return number, (box[:2] + box[2:]) / 2
