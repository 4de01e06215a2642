"""Pairing one image's detections with its true boxes.

It is in NumPy, not pycocotools, so that one matcher serves all three protocols in little memory.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


class Pairs(NamedTuple):
    detection: Indices
    truth: Indices
    iou: NDArray[np.float64]

    def where(self, kept: NDArray[Any]) -> "Pairs":
        return Pairs(self.detection[kept], self.truth[kept], self.iou[kept])


def areas(xyxy: NDArray[Any]) -> NDArray[np.float64]:
    sides = xyxy[:, 2:].astype(np.float64) - xyxy[:, :2]
    return sides[:, 0] * sides[:, 1]


def overlaps(
    found: NDArray[np.float32], true: NDArray[np.float32]
) -> tuple[Indices, Indices, NDArray[np.float64]]:
    """The indices of each two boxes that overlap, and the area that they share."""
    near = found[:, None, 0] < true[:, 2]
    near &= found[:, None, 2] > true[:, 0]
    near &= found[:, None, 1] < true[:, 3]
    near &= found[:, None, 3] > true[:, 1]
    rows, columns = np.nonzero(near)
    a, b = found[rows], true[columns]
    shared = np.hstack([np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:], b[:, 2:])])
    return rows, columns, areas(shared)


def close_pairs(found: NDArray[np.float32], true: NDArray[np.float32], min_iou: float) -> Pairs:
    """Pairs that reach `min_iou`, in order of preference: by detection, then the closest truth.

    Of truths equally close the last comes first, as in pycocotools and VisDrone's toolkit.
    """
    rows, columns, shared = overlaps(found, true)
    union = areas(found)[rows] + areas(true)[columns] - shared
    pairs = Pairs(rows, columns, shared / np.maximum(union, np.finfo(np.float64).tiny))
    pairs = pairs.where(pairs.iou >= min_iou)
    return pairs.where(np.lexsort((-pairs.truth, -pairs.iou, pairs.detection)))


def greedy(left: Indices, right: Indices) -> Indices:
    """Which pairs are taken by going through them in order and using no end twice.

    A pair that is the first at both of its ends is sure to be taken, so each round takes all
    of those at once. A few rounds finish an image, however many boxes it has.
    """
    taken = [np.zeros(0, np.intp)]
    left_used = np.zeros(left.max(initial=0) + 1, bool)
    right_used = np.zeros(right.max(initial=0) + 1, bool)
    waiting = np.arange(len(left))
    while len(waiting):
        firsts = [np.unique(side[waiting], return_index=True)[1] for side in (left, right)]
        sure = waiting[np.intersect1d(firsts[0], firsts[1], assume_unique=True)]
        taken.append(sure)
        left_used[left[sure]] = right_used[right[sure]] = True
        waiting = waiting[~(left_used[left[waiting]] | right_used[right[waiting]])]
    return np.concatenate(taken)
