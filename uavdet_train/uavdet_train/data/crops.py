"""Augmented training crops, cut at the scale that the model will fly at."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.perception.pixels import resize
from uavdet_train.data import figures
from uavdet_train.data.aims import Aim, Aimer
from uavdet_train.data.appearance import degraded, happens, log_uniform, recoloured, retoned
from uavdet_train.data.mix import Part
from uavdet_train.data.store import ImageStore, is_grey
from uavdet_train.data.water import water
from uavdet_train.recipes import Recipe

PAD_VALUE = 114
MIN_VISIBLE = 0.4  # of a box's area; a smaller remnant is neither object nor background
MIN_SIDE_PX = 1.5
PASTED_OBJECTS = 8
QUARTER_TURNS = (1, 1, 2, 3, 3)
# A smaller figure is only a blob, and would teach that every stone or lamp is a person.
SMALLEST_FIGURE_PX, SMALLEST_WARM_FIGURE_PX = 32, 44
STONE_PX, MAX_STONES = (7, 34), 8
SWIMMER_PX, MAX_SWIMMERS = (10, 48), 4


@dataclass(frozen=True)
class Crop:
    pixels: NDArray[np.uint8]  # (H, W, 3) RGB
    xyxy: NDArray[np.float64]
    targets: NDArray[np.float32]  # as an Example's
    ignored_xyxy: NDArray[np.float64]


class Window(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def _joined(pixels: NDArray[np.uint8], parts: list[Crop]) -> Crop:
    return Crop(
        pixels,
        np.concatenate([part.xyxy for part in parts]),
        np.concatenate([part.targets for part in parts]),
        np.concatenate([part.ignored_xyxy for part in parts]),
    )


def _with_box(crop: Crop, box: NDArray[np.float64], targets: NDArray[np.float32]) -> Crop:
    return _joined(
        crop.pixels, [crop, Crop(crop.pixels, box[None], targets[None], np.empty((0, 4)))]
    )


def labels_in_view(
    image: LabelledImage, scale: ArrayLike, shift: ArrayLike, room: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.float64]]:
    """Return the boxes that a scaled, shifted image has in `room`, their numbers, and the rest."""
    corners = np.concatenate([image.xyxy, image.ignored_xyxy]).reshape(-1, 2, 2)
    whole = np.sort(corners * np.asarray(scale, float) + np.asarray(shift), axis=1)
    seen = np.clip(whole, 0, np.asarray(room))
    sides = seen[:, 1] - seen[:, 0]
    kept = sides.prod(1) >= MIN_VISIBLE * (whole[:, 1] - whole[:, 0]).prod(1)
    kept &= sides.min(1) >= MIN_SIDE_PX
    kept[len(image.xyxy) :] = False
    xyxy = seen.reshape(-1, 4)
    return xyxy[kept], np.flatnonzero(kept), xyxy[~kept & (sides.min(1) > 0)]


class Cropper:
    """Draws crops from one set. A crop depends on nothing but the generator it is given.

    `person` is the row of targets for the people who are drawn in.
    """

    def __init__(
        self, part: Part, store: ImageStore, recipe: Recipe, person: NDArray[np.float32]
    ) -> None:
        self._examples, self._store, self._recipe = part.examples, store, recipe
        self._person = person * part.known
        self.aimer = Aimer(part.examples, recipe)

    def draw(self, rng: Generator, closing: bool) -> Crop:
        """`closing` turns off the augmentations that make images no camera would take."""
        recipe, mixing = self._recipe, not closing
        if self._person.any() and happens(rng, recipe.water):
            crop = self._swimmers(rng)
            return replace(crop, pixels=degraded(rng, crop.pixels, recipe.degrade))
        if aim := self.aimer.other_scale(rng):
            canvas = np.empty((recipe.crop, recipe.crop, 3), np.uint8)
            crop = self._fill(rng, canvas, Window(0, 0, recipe.crop, recipe.crop), aim)
        else:
            crop = self._scene(rng, mosaic=mixing and rng.random() < recipe.mosaic)
        if mixing and rng.random() < recipe.copy_paste:
            crop = self._paste(rng, crop)
        if mixing and rng.random() < recipe.mixup:
            other, share = self._scene(rng, rng.random() < recipe.mosaic), rng.beta(32, 32)
            cv2.addWeighted(crop.pixels, share, other.pixels, 1 - share, 0, dst=crop.pixels)
            crop = _joined(crop.pixels, [crop, other])
        chance = recipe.figures if len(crop.xyxy) else recipe.figures_alone
        if self._person.any() and happens(rng, chance):
            crop = self._add_figures(rng, crop)
        elif happens(rng, recipe.stones if len(crop.xyxy) else recipe.stones_alone):
            view = figures.View.random(rng, heat=False)
            for sprite in _stones(rng, view, is_grey(crop.pixels)):
                _place(rng, crop, sprite, heat=False)
        if happens(rng, recipe.turn):
            crop = _turned(crop, int(rng.choice(QUARTER_TURNS)))
        return replace(crop, pixels=degraded(rng, crop.pixels, recipe.degrade))

    def _scene(self, rng: Generator, mosaic: bool) -> Crop:
        side = self._recipe.crop
        canvas = np.empty((side, side, 3), np.uint8)
        windows = [(0, 0, side, side)]
        if mosaic:
            x, y = rng.integers(side // 4, 3 * side // 4, 2).tolist()
            windows = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        parts = [self._fill(rng, canvas, Window(*w), self.aimer.usual(rng)) for w in windows]
        return _joined(canvas, parts)

    def _fill(self, rng: Generator, canvas: NDArray[np.uint8], window: Window, aim: Aim) -> Crop:
        """Paint a window of the canvas from one image, and return the labels that fall in it."""
        recipe, image, source = (
            self._recipe,
            self._examples[aim.image],
            self._store.pixels(aim.image),
        )
        left, top, right, bottom = window
        room, size = np.array([right - left, bottom - top]), np.array([image.width, image.height])
        scale = aim.scale * np.exp(rng.uniform(-0.5, 0.5, 2) * recipe.stretch)
        slack = room - size * scale
        shift = rng.uniform(aim.margin, 1 - aim.margin, 2) * room - aim.focus * scale
        shift = np.clip(shift, np.minimum(slack, 0), np.maximum(slack, 0))
        if (scale * size).max() < 0.3 * max(source.shape):  # bilinear sampling would skip pixels
            columns, rows = np.ceil(scale * size).astype(int).tolist()
            source = resize(source, (rows, columns), antialias=True)
        if rng.random() < 0.5:
            scale[0], shift[0] = -scale[0], room[0] - shift[0]

        # Labels measure from pixel corners, OpenCV from pixel centres.
        zoom = scale * size / source.shape[1::-1]
        matrix = np.column_stack([np.diag(zoom), shift + (zoom - 1) / 2])
        pixels: NDArray[np.uint8] = np.asarray(
            cv2.warpAffine(source, matrix, room.tolist(), borderValue=(PAD_VALUE,) * 3)
        )
        if pixels.ndim == 3 and happens(rng, recipe.grey):
            pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        canvas[top:bottom, left:right] = (
            recoloured(rng, pixels) if pixels.ndim == 3 else retoned(rng, pixels, recipe.invert)
        )

        xyxy, numbers, ignored_xyxy = labels_in_view(image, scale, shift, room)
        corner = (left, top, left, top)
        return Crop(canvas, xyxy + corner, image.targets[numbers], ignored_xyxy + corner)

    def _paste(self, rng: Generator, crop: Crop) -> Crop:
        """Copy the boxes of some objects from another scene to where they cover no label."""
        donor = self._scene(rng, mosaic=True)
        for index in rng.permutation(len(donor.xyxy))[:PASTED_OBJECTS]:
            box = donor.xyxy[index]
            taken = np.concatenate([crop.xyxy, crop.ignored_xyxy])
            if not _touches(box, taken).any() and _touches(box, donor.xyxy).sum() == 1:
                window = pixel_window(box)
                crop.pixels[window] = donor.pixels[window]
                crop = _with_box(crop, box, donor.targets[index])
        return crop

    def _add_figures(self, rng: Generator, crop: Crop) -> Crop:
        """Draw people and rocks of about one size, and some stones, where they cover no label."""
        side, heat = self._recipe.crop, is_grey(crop.pixels)
        view = figures.View.random(rng, heat)
        least_px = min(SMALLEST_WARM_FIGURE_PX if heat else SMALLEST_FIGURE_PX, side / 2)
        usual_px = least_px * (0.65 * side / least_px) ** rng.random() ** 1.5
        room_for = int(np.clip(side / usual_px / 1.5, 1, 4))
        people, lumps = rng.integers(1, room_for + 1), rng.integers(room_for + 2)
        for sprite in _stones(rng, view, heat):
            _place(rng, crop, sprite, heat)
        for _ in range(lumps):
            _place(rng, crop, figures.lump(rng, usual_px * log_uniform(rng, 0.5, 1.25), view), heat)
        sizes_px = [usual_px * log_uniform(rng, 0.8, 1.25) for _ in range(people)]
        return self._with_people(rng, crop, [figures.person(rng, n, view) for n in sizes_px], heat)

    def _swimmers(self, rng: Generator) -> Crop:
        no_boxes, no_targets = np.empty((0, 4)), self._person[None][:0]
        crop = Crop(water(rng, self._recipe.crop), no_boxes, no_targets, no_boxes)
        view, usual_px = figures.View.random(rng, heat=False), log_uniform(rng, *SWIMMER_PX)
        sprites = [
            figures.person(rng, usual_px * log_uniform(rng, 0.8, 1.25), view, swims=True)
            for _ in range(rng.integers(MAX_SWIMMERS + 1))
        ]
        # Water is dark in full daylight, and takes hardly any shadow.
        gain = max(1, rng.uniform(70, 150) / crop.pixels.mean())
        lit = [s._replace(colours=gain * s.colours, shadow=0.2 * s.shadow) for s in sprites]
        return self._with_people(rng, crop, lit, heat=False)

    def _with_people(
        self, rng: Generator, crop: Crop, sprites: list[figures.Sprite], heat: bool
    ) -> Crop:
        for sprite in sprites:
            if (box := _place(rng, crop, sprite, heat)) is not None:
                crop = _with_box(crop, box, self._person)
        return crop


def _stones(rng: Generator, view: figures.View, heat: bool) -> list[figures.Sprite]:
    """Without colour, a stone cannot be told from a distant person, so heat has none."""
    count = 0 if heat else rng.integers(MAX_STONES + 1)
    return [figures.lump(rng, log_uniform(rng, *STONE_PX), view) for _ in range(count)]


def _place(
    rng: Generator, crop: Crop, sprite: figures.Sprite, heat: bool
) -> NDArray[np.float64] | None:
    """Paint a sprite where it covers no label, and return its box, if a few tries find room."""
    corners = rng.uniform(-sprite.xyxy[:2] + 1, len(crop.pixels) - sprite.xyxy[2:], (6, 2))
    taken = np.concatenate([crop.xyxy, crop.ignored_xyxy])
    for corner in np.floor(corners).astype(np.int64):
        if not _touches(box := sprite.xyxy + np.tile(corner, 2), taken).any():
            figures.paint(rng, crop.pixels, sprite, corner, heat)
            return box
    return None


def _turned(crop: Crop, quarters: int) -> Crop:
    """Turn a square crop anticlockwise. Any other angle would leave its boxes loose."""
    side, boxes = len(crop.pixels), [crop.xyxy, crop.ignored_xyxy]
    for _ in range(quarters):
        boxes = [part[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, side, 0, side) for part in boxes]
    codes = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
    return Crop(
        np.asarray(cv2.rotate(crop.pixels, codes[quarters - 1])), boxes[0], crop.targets, boxes[1]
    )


def _touches(box: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.bool_]:
    apart = (others[:, :2] >= box[2:]) | (others[:, 2:] <= box[:2])
    return ~apart.any(1)


def pixel_window(box: NDArray[np.float64]) -> tuple[slice, slice]:
    """The rows and columns that a box touches."""
    (left, top), (right, bottom) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    return slice(top, bottom), slice(left, right)
