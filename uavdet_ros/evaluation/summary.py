"""Everything that an evaluation finds, as the JSON that is saved, printed and drawn."""

import heapq
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.classes import ClassMap
from uavdet_ros.evaluation.confusion import NOTHING, FrameMatches, Tally, match_frame
from uavdet_ros.evaluation.eval_set import EvalSet
from uavdet_ros.evaluation.metrics import SIZES, GroupScores, Scores, score
from uavdet_ros.evaluation.predictions import Predictions
from uavdet_ros.evaluation.protocols import Protocol, selected
from uavdet_ros.perception.detections import Detections

Summary = dict[str, Any]
_WORST_FRAMES = 6


class Evaluation(NamedTuple):
    summary: Summary
    class_names: tuple[str, ...]
    worst: list[FrameMatches]


def paired(
    eval_set: EvalSet, by_frame: dict[str, Detections], classes: ClassMap
) -> tuple[list[LabelledImage], list[Detections]]:
    """The frames that have both truth and predictions, in the one list of classes."""
    assert eval_set.truth
    images = [image for image in eval_set.truth.images if str(image.path) in by_frame]
    if not images:
        raise UavdetError(
            f"no frame of {eval_set.name} has both truth and a detector's result; "
            "check that the labels and results are of the same frames"
        )
    found = [classes.detections(by_frame[str(image.path)]) for image in images]
    return [classes.truth(image) for image in images], found


def evaluate(
    eval_set: EvalSet, predictions: Predictions, classes: ClassMap, rules: Protocol
) -> Evaluation:
    summary: Summary = {"ap": None, "ap50": None, "images": len(predictions.by_frame)}
    threshold, worst = predictions.threshold or 0, []
    if eval_set.truth:
        truths, found = paired(eval_set, predictions.by_frame, classes)
        scores = score(truths, found, classes.names, rules.name)
        threshold = scores.best_threshold if predictions.threshold is None else threshold
        tally = Tally(len(classes.names))
        scored = np.isin(classes.names, list(scores.per_class))

        def with_mistakes() -> Iterator[FrameMatches]:
            for truth, boxes in selected(rules, truths, found):
                matches = match_frame(truth, _above(boxes, threshold), scored, rules.has_crowds)
                tally.add(matches)
                if matches.mistakes:
                    yield matches

        worst = heapq.nlargest(_WORST_FRAMES, with_mistakes(), key=lambda matches: matches.mistakes)
        summary |= {"images": len(truths), **_accuracy(scores, tally, classes.names)}
    counts = np.zeros(len(classes.names), np.int64)
    for boxes in predictions.by_frame.values():
        np.add.at(counts, classes.detections(_above(boxes, threshold)).classes, 1)
    summary |= {
        "protocol": rules.name,
        "protocol_title": rules.title,
        "data": eval_set.name,
        "detector": predictions.origin,
        "threshold": threshold,
        "frames": len(predictions.by_frame),
        "detections": {classes.names[k]: int(counts[k]) for k in np.flatnonzero(counts)},
        "latency_ms": predictions.latency_ms,
        "notes": list(eval_set.notes),
    }
    return Evaluation(summary, classes.names, worst)


def _above(boxes: Detections, threshold: float) -> Detections:
    return boxes[boxes.scores >= np.float32(threshold)]


def _group(scores: GroupScores | Scores, figures: Summary) -> Summary:
    curve = scores.pr_curve.round(4).tolist()
    return {"ap": scores.ap, "ap50": scores.ap50, **figures, "pr_curve": curve}


def _accuracy(scores: Scores, tally: Tally, names: tuple[str, ...]) -> Summary:
    sizes = scores.per_size
    involved = sorted({index for pair in tally.confusion for index in pair} - {NOTHING})
    axis = [*involved, NOTHING]
    return {
        **_group(scores, tally.figures()),
        "ap75": scores.ap75,
        **{f"ap_{size}": sizes[size].ap if size in sizes else None for size in SIZES},
        **{f"ar{limit}": recall for limit, recall in scores.average_recall.items()},
        "best_threshold": scores.best_threshold,
        "per_class": {
            name: _group(group, tally.figures(of_class=names.index(name)))
            for name, group in scores.per_class.items()
        },
        "per_size": {
            size: _group(group, tally.figures(of_size=list(SIZES).index(size)))
            for size, group in sizes.items()
        },
        "confusion": {
            "classes": [names[index] for index in involved],
            "counts": [[tally.confusion[true, said] for said in axis] for true in axis],
        },
    }
