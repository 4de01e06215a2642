"""Hard negatives: the places in the training images where the model sees what is not there."""

import numpy as np

from uavdet_ros.evaluation.matching import overlaps
from uavdet_ros.perception.detector import Settings
from uavdet_ros.perception.frame import Frame
from uavdet_train.clock import UNHURRIED, Phase
from uavdet_train.data.aims import FalseAlarm
from uavdet_train.data.mix import Mix
from uavdet_train.data.store import load_rgb
from uavdet_train.models.network import Network
from uavdet_train.training.validation import detector_of
from uavdet_train.weights import Description

IMAGES = 200  # at each mining, divided evenly among the sets
PER_IMAGE = 8
SUSPICIOUS = Settings(score_threshold=0.2)


def false_alarms(
    network: Network, description: Description, mix: Mix, seed: int, phase: Phase = UNHURRIED
) -> list[list[FalseAlarm]]:
    """For each set, the surest boxes that touch no label, in a random sample of its images.

    Where only a teacher has labelled, such a box may be right, so those sets have none.
    """
    detector, rng = detector_of(network, description), np.random.default_rng(seed)
    alarms: list[list[FalseAlarm]] = [[] for _ in mix.parts]
    for done, (part, places) in enumerate(zip(mix.parts, alarms, strict=True)):
        if part.kind == "unlabelled":
            continue
        numbers = rng.permutation(len(part.examples))[: -(-IMAGES // len(mix.parts))].tolist()
        for number in phase.over(numbers, len(mix.parts) - done):
            image = part.examples[number]
            pixels = load_rgb(image, description.input_size)
            found = detector.detect(Frame(pixels, "rgb"), SUSPICIOUS).detections
            xyxy = found.xyxy[part.known[found.classes]] * (image.width / pixels.shape[1])
            touching = overlaps(xyxy, np.concatenate([image.xyxy, image.ignored_xyxy]))[0]
            xyxy = np.delete(xyxy, touching, axis=0)[:PER_IMAGE]
            places += [(number, x, y) for x, y in ((xyxy[:, :2] + xyxy[:, 2:]) // 2).tolist()]
    return alarms
