"""Scoring a network on the images held out of each set of a mix."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_ros.evaluation.metrics import Scores, score
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.nms import suppress
from uavdet_train.clock import UNHURRIED, Phase
from uavdet_train.data.mix import Mix
from uavdet_train.data.store import load_rgb
from uavdet_train.models.network import Network
from uavdet_train.training.validation import NMS_IOU, SCORING, detector_of, validate
from uavdet_train.weights import Description


def score_mix(
    network: Network, description: Description, mix: Mix, phase: Phase = UNHURRIED
) -> tuple[dict[str, float], Description]:
    """Return AP50 and AP, weighted by the sets' shares, and the first scored set's threshold."""
    scored = {
        part: _score(network, description, part.val, part.meanings, phase)
        for part in mix.parts
        if part.val and any(part.meanings[image.classes].any() for image in part.val.images)
    }
    if not scored:
        return {}, description
    shares = [part.share for part in scored]
    ap50, ap = np.average([(s.ap50, s.ap) for s in scored.values()], 0, shares).tolist()
    each = {f"ap50/{part.name}": s.ap50 for part, s in scored.items() if len(scored) > 1}
    threshold = next(iter(scored.values())).best_threshold
    return {"ap50": ap50, "ap": ap, **each}, replace(description, score_threshold=threshold)


def _score(
    network: Network,
    description: Description,
    data: LabelledSet,
    meanings: NDArray[np.bool_],
    phase: Phase,
) -> Scores:
    """Classes that the set or the model does not tell apart are scored as one."""
    if np.array_equal(meanings, np.eye(len(description.class_names))):
        return validate(network, description, data, phase)
    # Each group goes by the first of the model's classes in it; -1 is a class left out.
    found_as = np.where(meanings.any(0), np.arange(meanings.shape[1]), -1)
    for row in meanings[meanings.any(1)]:
        found_as[np.isin(found_as, found_as[row])] = found_as[row].min()
    true_as = np.where(meanings.any(1), found_as[meanings.argmax(1)], -1).astype(np.int32)

    detector, truths, detections = detector_of(network, description), [], []
    for image in phase.over(data.images):
        classes = true_as[image.classes]
        kept = classes >= 0
        truths.append(
            LabelledImage(image.path, image.width, image.height, image.xyxy[kept], classes[kept])
        )
        found = detector.detect(Frame(load_rgb(image), "rgb"), SCORING).detections
        found = Detections(found.xyxy, found.scores, found_as[found.classes])
        found = found[found.classes >= 0]
        detections.append(found[suppress(found.xyxy, found.classes, NMS_IOU)])
    return score(truths, detections, description.class_names)
