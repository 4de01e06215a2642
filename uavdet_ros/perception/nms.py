"""Class-aware greedy non-maximum suppression, by sort and sweep.

Small boxes overlap few others. A sweep along x lists the pairs that could overlap enough, and
the greedy choice is then made on all of those pairs at once.
"""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Boxes = NDArray[np.float64]  # x1, y1, x2, y2 along the first axis

# Past this many pairs it is quicker, and bounds the memory, to take the classes apart, and then to
# thin out one class's piles of boxes.
_MAX_PAIRS = 200_000
_THINNING_BATCH = 64
_STRIP_BOXES = 128  # compared at once with all that reach into their stretch of the x axis
# Each class gets its own stretch of the x axis, so that one sweep serves them all.
_CLASS_SPACING = 2.0**22
_ROUNDING_MARGIN = 1e-6


def suppress(xyxy: NDArray[np.floating], classes: NDArray[np.int32], iou: float) -> Indices:
    """Return the indices, ascending, of the boxes to keep.

    A box is dropped if its IoU with an earlier kept box of its class is above `iou`. The boxes
    must be best first and finite, with positive width and height.
    """
    return _suppress(np.ascontiguousarray(xyxy.T, np.float64), classes, iou)


def suppress_across(boxes: Boxes, views: Indices, iou: float) -> Indices:
    """As `suppress`, but a box's rivals are those from other views, of whatever class."""
    better, worse = intersecting(boxes, boxes)
    rivals = np.flatnonzero((better < worse) & (views[better] != views[worse]))
    better, worse = better[rivals], worse[rivals]
    close = box_iou(boxes.take(better, axis=1), boxes.take(worse, axis=1)) > iou
    return _choose(len(views), better[close], worse[close])


def intersecting(a: Boxes, b: Boxes) -> tuple[Indices, Indices]:
    """Return the index in `a` and in `b` of each pair that shares some area."""
    pairs = [np.empty((2, 0), np.intp)]
    order = a[0].argsort()
    for start in range(0, len(order), _STRIP_BOXES):
        rows = order[start : start + _STRIP_BOXES]
        x1, y1, x2, y2 = a.take(rows, axis=1)[:, :, None]
        columns = np.flatnonzero((b[0] < x2.max()) & (b[2] > x1[0]))
        left, top, right, bottom = b.take(columns, axis=1)
        row, column = np.nonzero((left < x2) & (x1 < right) & (top < y2) & (y1 < bottom))
        pairs.append(np.stack([rows[row], columns[column]]))
    first, second = np.hstack(pairs)
    return first, second


def _suppress(boxes: Boxes, classes: NDArray[np.int32], iou: float) -> Indices:
    pairs = _overlapping_pairs(boxes, classes, iou)
    if pairs is not None:
        return _choose(len(classes), *pairs)
    lower = classes <= (classes.min() + classes.max()) // 2
    if not lower.all():
        halves = np.flatnonzero(lower), np.flatnonzero(~lower)
        kept = [half[_suppress(boxes.take(half, axis=1), classes[half], iou)] for half in halves]
        return np.sort(np.concatenate(kept))
    leaders = _suppress(boxes[:, :_THINNING_BATCH], classes[:_THINNING_BATCH], iou)
    beaten = box_iou(boxes[:, leaders, None], boxes[:, None]) > iou
    rest = _THINNING_BATCH + np.flatnonzero(~beaten.any(axis=0)[_THINNING_BATCH:])
    return np.concatenate([leaders, rest[_suppress(boxes.take(rest, axis=1), classes[rest], iou)]])


def _overlapping_pairs(
    boxes: Boxes, classes: NDArray[np.int32], iou: float
) -> tuple[Indices, Indices] | None:
    """Return the better and the worse box of each pair in conflict, or None if too many may be."""
    # IoU is at most the share of a box's width that is overlapped, and likewise of its height.
    # So a rival that starts later must start before the box's reach.
    reach = boxes[:2] + (boxes[2:] - boxes[:2]) * (1 - iou + _ROUNDING_MARGIN)
    bound = _CLASS_SPACING / 4
    starts, ends = (
        np.minimum(np.maximum([boxes[0], reach[0]], -bound), bound) + classes * _CLASS_SPACING
    )
    order = starts.argsort()
    following = np.arange(1, len(order) + 1)
    counts = starts[order].searchsorted(ends[order], side="right") - following
    total = counts.sum()
    if total > _MAX_PAIRS:
        return None
    first = (following - 1).repeat(counts)
    second = (following + counts - counts.cumsum()).repeat(counts)
    second += np.arange(total)

    tops, bottoms = boxes[1][order], reach[1][order]
    near = np.flatnonzero((tops[second] <= bottoms[first]) & (tops[first] <= bottoms[second]))
    first, second = order[first[near]], order[second[near]]
    rivals = np.flatnonzero(box_iou(boxes.take(first, axis=1), boxes.take(second, axis=1)) > iou)
    first, second = first[rivals], second[rivals]
    return np.minimum(first, second), np.maximum(first, second)


def box_iou(a: Boxes, b: Boxes) -> NDArray[np.float64]:
    sides = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    size_a, size_b = a[2:] - a[:2], b[2:] - b[:2]
    shared = sides[0] * sides[1]
    iou: NDArray[np.float64] = shared / (size_a[0] * size_a[1] + size_b[0] * size_b[1] - shared)
    return iou


def _choose(count: int, better: Indices, worse: Indices) -> Indices:
    """Settle the conflicts in rounds: a box with no better rival left drops all its rivals."""
    keep = np.ones(count, bool)
    while len(better):
        safe = np.ones(count, bool)
        safe[worse] = False
        keep[worse[safe[better]]] = False
        unsettled = np.flatnonzero(keep[better] & keep[worse])
        better, worse = better[unsettled], worse[unsettled]
    return np.flatnonzero(keep)
