"""From a head's maps to boxes, for every backend and head. Only what passes is decoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.backend import Level
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.nms import Indices

MAX_CANDIDATES = 8000  # of one image; it bounds the time that a very low threshold takes
# A cell's other classes stay candidates, which finds the vans that look like cars. This much off
# their logits keeps most of them under the score threshold, so that an object has one box.
RUNNER_UP_PENALTY = 1.0
MAX_LOG_SIZE = 6

_LOWEST_LOGIT = -80.0  # its exponential still fits in a float32
_SCORE_ROUNDING = 1e-4


@dataclass(frozen=True)
class Head:
    """How to read a head's maps."""

    # centre-size: the centre's offset from the cell's, and the logarithm of a quarter of the size.
    # sides: the distance to each side, or a distribution over it (Li et al., Generalized Focal
    # Loss). All are in strides.
    box_code: Literal["centre-size", "sides"] = "centre-size"
    peaks_only: bool = True  # an object excites several cells; keep each class's local maxima
    runner_up_penalty: float = RUNNER_UP_PENALTY  # infinite: a cell has one class

    @classmethod
    def of_uavdet(cls, box_channels: int, needs_nms: bool) -> "Head":
        return cls("centre-size" if box_channels == 4 else "sides", peaks_only=needs_nms)


def decode(
    levels: Sequence[Level], image: int, input_height: int, head: Head, min_score: float
) -> Detections:
    """Return one image's candidates from about `min_score` up, best first, in input pixels."""
    lowest = logit(min_score * (1 - _SCORE_ROUNDING))
    # Each step of NumPy's has a fixed cost, so the levels' cells are numbered on and go together.
    starts = [0, *accumulate(level.best[image].size for level in levels)]
    parts = [
        (passing[0] + start, *passing[1:])
        for level, start in zip(levels, starts, strict=False)
        if (passing := _passing(level, image, head, lowest))
    ]
    if not parts:
        return Detections.empty()
    cells, classes, logits = map(np.concatenate, zip(*parts, strict=True))
    _lower_runners_up(cells, logits, head.runner_up_penalty)
    chosen = (logits >= lowest).nonzero()[0]
    if not len(chosen):
        return Detections.empty()
    if len(chosen) > MAX_CANDIDATES:
        chosen = np.sort(chosen[logits[chosen].argpartition(-MAX_CANDIDATES)[-MAX_CANDIDATES:]])
    cells = cells[chosen]
    ends = cells.searchsorted(starts).tolist()
    places = [
        (level, cells[first:last] - start)
        for level, start, first, last in zip(levels, starts, ends, ends[1:], strict=False)
        if first < last
    ]
    xyxy = boxes_at(places, image, input_height, head)
    order = (-logits[chosen]).argsort(kind="stable")
    chosen = chosen[order]
    return Detections(xyxy[order], 1 / (1 + np.exp(-logits[chosen])), classes[chosen])


def logit(score: float) -> float:
    return max(math.log(score / (1 - score)), _LOWEST_LOGIT) if score > 0 else _LOWEST_LOGIT


def boxes_at(
    places: Sequence[tuple[Level, Indices]], image: int, input_height: int, head: Head
) -> NDArray[np.float32]:
    """Return the xyxy, in input pixels, that these cells of each level of one image predict."""
    parts = [level.box_codes(own + image * level.best[image].size) for level, own in places]
    codes = np.concatenate(parts).T
    shapes = np.array([level.best.shape[1:] for level, _ in places])
    heights, widths = shapes.T.repeat([len(own) for _, own in places], axis=1)
    y, x = np.divmod(np.concatenate([own for _, own in places]), widths)
    centres = np.array([x, y], np.float32) + 0.5
    strides = input_height / heights.astype(np.float32)
    with np.errstate(invalid="ignore", over="ignore"):  # the detector drops what is not finite
        if head.box_code == "centre-size":
            centres += codes[:2]
            before = after = 2 * np.exp(np.minimum(codes[2:], MAX_LOG_SIZE))
        else:
            distances = codes if len(codes) == 4 else _means(codes.reshape(4, -1, len(x)))
            before, after = distances[:2], distances[2:]
        return (np.concatenate([centres - before, centres + after]) * strides).T


def _means(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the mean bin of each of (4, bins, cells) distributions."""
    weights = np.ascontiguousarray(logits)  # NumPy reduces slowly along a short last axis
    weights = np.exp(weights - weights.max(axis=1, keepdims=True))
    bins = np.arange(weights.shape[1], dtype=np.float32)[:, None]
    return np.asarray((weights * bins).sum(axis=1) / weights.sum(axis=1), np.float32)


def _passing(level: Level, image: int, head: Head, lowest: float) -> list[NDArray[Any]]:
    """Return the cell, class and logit of each of a level's candidates, if any, by their cells."""
    cells = (level.best[image].ravel() >= lowest).nonzero()[0]
    if not len(cells):
        return []
    height, width, count = level.channels.shape[1:]
    table = level.channels[image].reshape(-1, count)
    passed = table.take(cells, axis=0)[:, : level.classes] >= lowest
    rows, classes = np.divmod(passed.ravel().nonzero()[0], level.classes)
    cells = cells[rows]
    found = [cells, classes, table.take(cells * count + classes)]
    if not head.peaks_only:
        return found
    y, x = np.divmod(cells, width)
    down, across = _beside(height, width * count), _beside(width, count)
    around = down.take(y[None], axis=1) + (across.take(x, axis=1) + classes)
    peaks = (found[2] >= table.take(around.reshape(9, -1)).max(axis=0)).nonzero()[0]
    return [each[peaks] for each in found]


@lru_cache(maxsize=64)
def _beside(count: int, step: int) -> Indices:
    """Return, for each row or column, where the one before it, itself and the next one start."""
    return np.asarray(np.add.outer([-1, 0, 1], np.arange(count)).clip(0, count - 1) * step)


def _lower_runners_up(cells: Indices, logits: NDArray[np.float32], penalty: float) -> None:
    is_first = np.ones(len(cells), bool)
    is_first[1:] = cells[1:] != cells[:-1]
    if not is_first.all():
        best = np.maximum.reduceat(logits, is_first.nonzero()[0])[is_first.cumsum() - 1]
        logits[logits < best] -= penalty
