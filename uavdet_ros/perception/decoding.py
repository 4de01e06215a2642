"""From a head's maps to boxes, for every backend and head. Only what passes is decoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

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
# Steps in y and x to the eight neighbours. The first two rule most cells out, cheaply.
_NEIGHBOURS = (
    np.array([[0, 0], [-1, 1]])[..., None],
    np.array([[-1, -1, -1, 1, 1, 1], [-1, 0, 1, -1, 0, 1]])[..., None],
)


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
    cells, classes, logits = zip(
        *(_passing(level, image, head, lowest) for level in levels), strict=True
    )
    joined = np.concatenate(logits)
    chosen = np.arange(len(joined))
    if len(joined) > MAX_CANDIDATES:
        chosen = np.sort(joined.argpartition(-MAX_CANDIDATES)[-MAX_CANDIDATES:])
        starts = np.cumsum([0, *map(len, cells)])
        parts = np.split(chosen, chosen.searchsorted(starts[1:-1]))
        cells = tuple(c[part - start] for c, part, start in zip(cells, parts, starts, strict=False))
    xyxy = [
        boxes_at(level, image, own, input_height, head)
        for level, own in zip(levels, cells, strict=True)
        if len(own)
    ]
    if not xyxy:
        return Detections.empty()
    order = np.argsort(-joined[chosen], kind="stable")
    chosen = chosen[order]
    scores = 1 / (1 + np.exp(-joined[chosen]))
    return Detections(np.concatenate(xyxy)[order], scores, np.concatenate(classes)[chosen])


def logit(score: float) -> float:
    return max(math.log(score / (1 - score)), _LOWEST_LOGIT) if score > 0 else _LOWEST_LOGIT


def boxes_at(
    level: Level, image: int, cells: Indices, input_height: int, head: Head
) -> NDArray[np.float32]:
    """Return the xyxy, in input pixels, that these cells of one image predict."""
    _, height, width = level.best.shape
    codes = level.box_codes(cells + image * height * width).T
    y, x = np.divmod(cells, width)
    centres = np.array([x, y], np.float32) + 0.5
    with np.errstate(invalid="ignore", over="ignore"):  # the detector drops what is not finite
        if head.box_code == "centre-size":
            centres += codes[:2]
            before = after = 2 * np.exp(np.minimum(codes[2:], MAX_LOG_SIZE))
        else:
            distances = codes if len(codes) == 4 else _means(codes.reshape(4, -1, len(cells)))
            before, after = distances[:2], distances[2:]
        return (np.concatenate([centres - before, centres + after]) * (input_height / height)).T


def _means(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the mean bin of each of (4, bins, cells) distributions."""
    weights = np.ascontiguousarray(logits)  # NumPy reduces slowly along a short last axis
    weights = np.exp(weights - weights.max(axis=1, keepdims=True))
    bins = np.arange(weights.shape[1], dtype=np.float32)[:, None]
    return np.asarray((weights * bins).sum(axis=1) / weights.sum(axis=1), np.float32)


def _passing(
    level: Level, image: int, head: Head, lowest: float
) -> tuple[Indices, Indices, NDArray[np.float32]]:
    """Return the cell, class and logit of each of a level's candidates, in the cells' order."""
    height, width, count = level.logits.shape[1:]
    table = level.logits[image].reshape(-1, count)
    cells = np.flatnonzero(level.best[image] >= lowest)
    rows, classes = np.divmod(np.flatnonzero(table.take(cells, axis=0) >= lowest), count)
    cells = cells[rows]
    logits = table.take(cells * count + classes)
    for down, across in _NEIGHBOURS if head.peaks_only and len(cells) else ():
        y, x = np.divmod(cells, width)
        y = np.minimum(np.maximum(y + down, 0), height - 1)
        x = np.minimum(np.maximum(x + across, 0), width - 1)
        peaks = np.flatnonzero(logits >= table.take((y * width + x) * count + classes).max(axis=0))
        cells, classes, logits = cells[peaks], classes[peaks], logits[peaks]
    is_first = np.ones(len(cells), bool)
    is_first[1:] = cells[1:] != cells[:-1]
    if not is_first.all():
        best = np.maximum.reduceat(logits, np.flatnonzero(is_first))[is_first.cumsum() - 1]
        logits[logits < best] -= head.runner_up_penalty
        kept = np.flatnonzero(logits >= lowest)
        cells, classes, logits = cells[kept], classes[kept], logits[kept]
    return cells, classes, logits
