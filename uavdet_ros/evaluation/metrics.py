"""Average precision of detections against labelled images, under any protocol.

Only a few bytes are kept for each detection, so an hour of flight is scored in modest memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.matching import areas, close_pairs, greedy, overlaps
from uavdet_ros.evaluation.protocols import (
    Floats,
    Protocol,
    find_protocol,
    sampled_envelope,
    selected,
)
from uavdet_ros.perception.detections import Detections

IOUS = np.linspace(0.5, 0.95, 10)
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}  # square pixels
RECALL_LIMITS = (1, 10, 100, 500)

_RANGES = np.array([(0, np.inf), *SIZES.values()])
_IOU_BITS = 1 << np.arange(len(IOUS), dtype=np.uint16)
_IOU_75 = 5
_THRESHOLDS = np.arange(1, 100) / 100
# For each size range, bit t of `hit` says that the detection is right at IOUS[t], and bit t of
# `excused` that it counts neither way there.
_OUTCOME = np.dtype(
    [("score", "f4"), ("rank", "u2"), ("hit", "u2", len(_RANGES)), ("excused", "u2", len(_RANGES))]
)


@dataclass(frozen=True)
class GroupScores:
    ap: float
    ap50: float
    pr_curve: Floats  # the precision envelope at IoU 0.5, from 0 to 1, at 101 recalls


@dataclass(frozen=True)
class Scores:
    """In percent. A class or size with no true box is left out."""

    protocol: str
    ap: float
    ap50: float
    ap75: float
    pr_curve: Floats
    best_threshold: float  # with the best F1 at IoU 0.5, each class weighted by its objects
    average_recall: dict[int, float]  # by how many of an image's best detections are allowed
    per_class: dict[str, GroupScores]
    per_size: dict[str, GroupScores]


def _in_ranges(xyxy: NDArray[np.float32]) -> NDArray[np.bool_]:
    area = areas(xyxy)[:, None]
    return (area >= _RANGES[:, 0]) & (area <= _RANGES[:, 1])


def crowd_share(truth: LabelledImage, found: Detections) -> Floats:
    """The largest share of each detection that lies in one crowd of its class."""
    rows, columns, shared = overlaps(found.xyxy, truth.ignored_xyxy)
    own = (found.classes[rows] == truth.ignored_classes[columns]) & (shared > 0)
    share = np.zeros(len(found))
    np.maximum.at(share, rows[own], shared[own] / areas(found.xyxy)[rows[own]])
    return share


def _outcomes(truth: LabelledImage, found: Detections, protocol: Protocol) -> NDArray[Any]:
    """Match one image at every IoU and for every size range at once."""
    pairs = close_pairs(found.xyxy, truth.xyxy, IOUS[0])
    pairs = pairs.where(found.classes[pairs.detection] == truth.classes[pairs.truth])
    reaches = (pairs.iou >= IOUS[:, None])[None].repeat(len(_RANGES), axis=0)
    size, iou, pair = np.nonzero(reaches)
    detection, true = pairs.detection[pair], pairs.truth[pair]
    in_range = _in_ranges(truth.xyxy)[true, size]
    # A detection takes a truth of another size only when none of this size is left.
    order = np.lexsort((~in_range, detection))
    setting = (size * len(IOUS) + iou)[order]
    left, right = setting * len(found) + detection[order], setting * len(truth.xyxy) + true[order]
    taken = order[greedy(left, right)]

    matched = np.zeros((len(found), len(_RANGES), len(IOUS)), bool)
    hit = matched.copy()
    matched[detection[taken], size[taken], iou[taken]] = True
    hit[detection[taken], size[taken], iou[taken]] = in_range[taken]
    excused = matched | ~_in_ranges(found.xyxy)[:, :, None]
    if protocol.has_crowds:
        excused |= crowd_share(truth, found)[:, None, None] >= IOUS
    outcomes = np.empty(len(found), _OUTCOME)
    outcomes["score"] = found.scores
    outcomes["rank"] = np.minimum(np.arange(len(found)), RECALL_LIMITS[-1])
    outcomes["hit"], outcomes["excused"] = hit @ _IOU_BITS, (excused & ~hit) @ _IOU_BITS
    return outcomes


def _curve(ranked: NDArray[Any], size: int, iou: int, objects: int) -> tuple[Floats, Floats]:
    """Recall and precision after each detection that counts."""
    counted = ranked["excused"][:, size] & _IOU_BITS[iou] == 0
    right = np.cumsum(ranked["hit"][:, size][counted] & _IOU_BITS[iou] != 0)
    return right / objects, right / np.arange(1, len(right) + 1)


def _f1_by_threshold(ranked: NDArray[Any], objects: int) -> Floats:
    counted = ranked[ranked["excused"][:, 0] & 1 == 0]
    kept = np.searchsorted(-counted["score"], -_THRESHOLDS.astype(np.float32), side="right")
    right = np.append(0, np.cumsum(counted["hit"][:, 0] & 1, dtype=np.int64))[kept]
    return 2 * right / (kept + objects)


def _average_recalls(ranked: NDArray[Any], objects: int) -> list[float]:
    hits = ranked[ranked["hit"][:, 0] != 0]
    share = (hits["hit"][:, 0, None] & _IOU_BITS != 0).mean(axis=1)
    return [share[hits["rank"] < limit].sum() / objects for limit in RECALL_LIMITS]


def _over_classes(values: Floats, weights: NDArray[Any]) -> Floats:
    """Rounded, so that the order in which the classes are listed leaves no trace."""
    return np.average(values, axis=0, weights=weights).round(10)


def score(
    truths: Sequence[LabelledImage],
    detections: Sequence[Detections],
    class_names: Sequence[str],
    protocol: str = "coco",
) -> Scores:
    """Score each image's detections, whose classes index `class_names`, against its truth."""
    rules = find_protocol(protocol)
    shape = (len(class_names), len(_RANGES))
    objects, images = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    by_class = [bytearray() for _ in class_names]
    for truth, found in selected(rules, truths, detections):
        counts = np.zeros(shape, np.int64)
        np.add.at(counts, truth.classes, _in_ranges(truth.xyxy))
        objects += counts
        images += counts > 0
        outcomes = _outcomes(truth, found, rules)
        for index in np.unique(found.classes):
            by_class[index] += outcomes[found.classes == index].tobytes()
    if not objects.any():
        raise UavdetError("the truth has no box to find in these frames; check the labels")

    ap, curves = np.zeros((*shape, len(IOUS))), np.zeros((*shape, 101))
    f1, recalls = np.zeros(len(_THRESHOLDS)), np.zeros((shape[0], len(RECALL_LIMITS)))
    present = np.flatnonzero(objects[:, 0]).tolist()
    for index in present:
        ranked = np.frombuffer(by_class[index], _OUTCOME)
        ranked = ranked[np.argsort(-ranked["score"], kind="stable")]
        f1 += objects[index, 0] * _f1_by_threshold(ranked, objects[index, 0])
        recalls[index] = _average_recalls(ranked, objects[index, 0])
        for size in np.flatnonzero(objects[index]).tolist():
            for iou in range(len(IOUS)):
                curve = _curve(ranked, size, iou, objects[index, size])
                ap[index, size, iou] = 100 * rules.area(*curve)
                if iou == 0:
                    curves[index, size] = sampled_envelope(*curve)

    weights = images if rules.weighs_by_images else images > 0

    def group(size: int, weights: NDArray[Any]) -> GroupScores:
        by_iou = _over_classes(ap[:, size], weights)
        curve = _over_classes(curves[:, size], weights)
        return GroupScores(float(by_iou.mean()), float(by_iou[0]), curve)

    # Of boxes that were already cut at a threshold, nothing is known below it.
    lowest = min((found.scores.min() for found in detections if len(found)), default=0)
    f1[: max(0, _THRESHOLDS.searchsorted(lowest, "right") - 1)] = -1
    whole = group(0, weights[:, 0])
    mean_recalls = _over_classes(100 * recalls, weights[:, 0])
    return Scores(
        protocol=rules.name,
        ap=whole.ap,
        ap50=whole.ap50,
        ap75=float(_over_classes(ap[:, 0], weights[:, 0])[_IOU_75]),
        pr_curve=whole.pr_curve,
        best_threshold=float(_THRESHOLDS[f1.argmax()]),
        average_recall=dict(zip(RECALL_LIMITS, mean_recalls.tolist(), strict=True)),
        per_class={class_names[k]: group(0, np.arange(shape[0]) == k) for k in present},
        per_size={
            name: group(size, weights[:, size])
            for size, name in enumerate(SIZES, 1)
            if objects[:, size].any()
        },
    )
