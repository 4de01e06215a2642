"""Batches of crops, each a function of the seed and its step, so that a run resumes exactly."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from uavdet_train.clock import UNHURRIED, Phase
from uavdet_train.data.class_names import as_table, matching
from uavdet_train.data.crops import Cropper, pixel_window
from uavdet_train.data.mix import Mix, Part
from uavdet_train.data.store import ImageStore
from uavdet_train.recipes import Recipe

MASK_STRIDE = 4


class Batch(NamedTuple):
    pixels: Tensor  # (N, H, W, 3) uint8 RGB
    ignored: Tensor  # (N, H / MASK_STRIDE, W / MASK_STRIDE) bool
    known: Tensor  # (N, classes) bool, those that the crop's set labels
    xyxy: Tensor  # (G, 4), the boxes of all crops
    targets: Tensor  # (G, classes), as an Example's
    crops: Tensor  # (G,), the crop that each box is in

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device, non_blocking=True) for part in self))


class Batches(Dataset[Batch]):
    """Indexed by (step, closing)."""

    def __init__(
        self, mix: Mix, recipe: Recipe, budget_bytes: int, rank: int = 0, phase: Phase = UNHURRIED
    ) -> None:
        self._parts, self._recipe, self._rank = mix.parts, recipe, rank
        self._bounds = np.cumsum([part.share for part in mix.parts])[:-1]
        long_side = round(recipe.input_size * max(1.0, recipe.zoom[1]))
        stores: dict[Part, ImageStore] = {}
        # Memory goes first to the sets whose images are used most often.
        for part in sorted(mix.parts, key=lambda part: len(part.examples) / part.share):
            stores[part] = ImageStore(
                part.examples, long_side, budget_bytes, phase, len(mix.parts) - len(stores)
            )
            budget_bytes -= stores[part].reserved_bytes
        person = as_table([matching("person", mix.class_names)], mix.class_names)[0]
        self.croppers = [
            Cropper(part, stores[part], recipe, person.astype(np.float32)) for part in mix.parts
        ]

    def __getitem__(self, key: tuple[int, bool]) -> Batch:
        step, closing = key
        recipe = self._recipe
        rng = np.random.default_rng([recipe.seed, self._rank, step])
        # Evenly spaced draws give every batch each set's share, which steadies batch norm.
        start = rng.random() if len(self._parts) > 1 else 0
        sets = np.searchsorted(self._bounds, (start + np.arange(recipe.batch)) / recipe.batch)
        crops = [self.croppers[number].draw(rng, closing) for number in sets]
        cells = recipe.crop // MASK_STRIDE
        ignored = np.zeros((recipe.batch, cells, cells), bool)
        for mask, crop in zip(ignored, crops, strict=True):
            for box in crop.ignored_xyxy:
                mask[pixel_window(box / MASK_STRIDE)] = True
        return Batch(
            torch.from_numpy(np.stack([crop.pixels for crop in crops])),
            torch.from_numpy(ignored),
            torch.from_numpy(np.stack([self._parts[number].known for number in sets])),
            torch.from_numpy(np.concatenate([crop.xyxy for crop in crops])).float(),
            torch.from_numpy(np.concatenate([crop.targets for crop in crops])).float(),
            torch.from_numpy(np.repeat(range(len(crops)), [len(crop.xyxy) for crop in crops])),
        )

    def load(self, keys: Iterable[tuple[int, bool]], workers: int, pin: bool) -> Iterator[Batch]:
        """Yield the batches of `keys`, made ahead in forked workers that share the store."""
        cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork
        context = "fork" if workers else None
        yield from DataLoader(
            self,
            batch_size=None,
            sampler=keys,
            num_workers=workers,
            pin_memory=pin,
            multiprocessing_context=context,
            worker_init_fn=lambda _: os.setpgrp(),  # so that a terminal's signal spares them
        )
