"""What was found, missed and falsely detected at one score threshold, at IoU 0.5."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.evaluation.matching import Indices, Pairs, areas, close_pairs, greedy
from uavdet_ros.evaluation.metrics import IOUS, SIZES, crowd_share
from uavdet_ros.perception.detections import Detections

NOTHING = -1  # in the confusion matrix: no object, or no detection


class FrameMatches(NamedTuple):
    truth: LabelledImage
    found: Detections
    right: Pairs  # the same class
    confused: Pairs  # among the rest, another class
    missed: NDArray[np.bool_]  # for each truth
    false: NDArray[np.bool_]  # for each detection; one that is neither right nor false is excused

    @property
    def mistakes(self) -> int:
        return int(self.missed.sum() + self.false.sum())


def match_frame(
    truth: LabelledImage, found: Detections, scored: NDArray[np.bool_], has_crowds: bool
) -> FrameMatches:
    """`scored` marks the classes that the truth labels. No other can be called a false alarm."""
    pairs = close_pairs(found.xyxy, truth.xyxy, IOUS[0])
    right = _matched(pairs.where(found.classes[pairs.detection] == truth.classes[pairs.truth]))
    missed, spare = _all_but(len(truth.xyxy), right.truth), _all_but(len(found), right.detection)
    if has_crowds:
        spare &= crowd_share(truth, found) < IOUS[0]
    confused = _matched(pairs.where(missed[pairs.truth] & spare[pairs.detection]))
    return FrameMatches(truth, found, right, confused, missed, spare & scored[found.classes])


def _matched(pairs: Pairs) -> Pairs:
    return pairs.where(greedy(pairs.detection, pairs.truth))


def _all_but(count: int, indices: Indices) -> NDArray[np.bool_]:
    mask = np.ones(count, bool)
    mask[indices] = False
    return mask


def _size_of(xyxy: NDArray[np.float32]) -> Indices:
    return np.searchsorted([high for _, high in SIZES.values()], areas(xyxy), side="right")


class Tally:
    """Right, missed and false, by class and by size. A right pair has the size of its truth."""

    def __init__(self, class_count: int) -> None:
        self.counts = np.zeros((3, class_count, len(SIZES)), np.int64)
        self.confusion: Counter[tuple[int, int]] = Counter()  # (true class, detected class)

    def add(self, matches: FrameMatches) -> None:
        truth, found, right, confused, missed, false = matches
        np.add.at(self.counts, (missed.astype(int), truth.classes, _size_of(truth.xyxy)), 1)
        np.add.at(self.counts[2], (found.classes[false], _size_of(found.xyxy[false])), 1)
        for pairs in (right, confused):
            true, said = truth.classes[pairs.truth], found.classes[pairs.detection]
            self.confusion.update(zip(true.tolist(), said.tolist(), strict=True))
        unseen = truth.classes[missed & _all_but(len(missed), confused.truth)]
        spurious = found.classes[false & _all_but(len(false), confused.detection)]
        self.confusion.update((index, NOTHING) for index in unseen.tolist())
        self.confusion.update((NOTHING, index) for index in spurious.tolist())

    def figures(self, of_class: Any = slice(None), of_size: Any = slice(None)) -> dict[str, Any]:
        """Precision and recall are in percent, and None where there is nothing to divide by."""
        right, missed, false = self.counts[:, of_class, of_size].reshape(3, -1).sum(1).tolist()
        return {
            "objects": right + missed,
            "missed": missed,
            "false_alarms": false,
            "precision": 100 * right / (right + false) if right + false else None,
            "recall": 100 * right / (right + missed) if right + missed else None,
        }
