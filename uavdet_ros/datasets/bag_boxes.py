"""Boxes on a bag's Detection2DArray topics: a detector's recorded predictions, or the truth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uavdet_ros.datasets.labelled import EVERY_CLASS, LabelledImage, LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.bags.types import DETECTIONS
from uavdet_ros.media.source import FrameFacts
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.wire.detections import read_detections

IGNORED = "ignored-region"  # as a class_id; "ignored-region:person" is a crowd of that class


class BoxLog:
    """Detection2DArray messages by stamp, their classes numbered in one growing list."""

    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.by_stamp: dict[int, Detections] = {}
        self.arrival_ns: dict[int, int] = {}
        self.problems: list[str] = []
        self._indices: dict[str, int] = {}

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self._indices)

    def add(self, cdr: bytes, arrival_ns: int) -> None:
        try:
            header, found, names = read_detections(cdr)
        except BadFrame as error:
            self.problems.append(f"a message on {self.topic} was left out: {error}")
            return
        indices = [self._indices.setdefault(name, len(self._indices)) for name in names]
        found = Detections(found.xyxy, found.scores, np.array(indices, np.int32)[found.classes])
        if self.by_stamp.setdefault(header.stamp_ns, found) != found:
            raise UavdetError(
                f"{self.topic} has different boxes under one stamp, {header.stamp_ns / 1e9:.9f}; "
                "each message needs the stamp of its own frame"
            )
        self.arrival_ns.setdefault(header.stamp_ns, arrival_ns)

    def for_frames(self, frames: Sequence[FrameFacts]) -> dict[FrameFacts, Detections]:
        """The boxes of each frame whose stamp has any message."""
        found = {f: self.by_stamp[f.stamp_ns] for f in frames if f.stamp_ns in self.by_stamp}
        if not self.by_stamp:
            raise UavdetError(f"{self.topic} cannot be read: {self.problems[0]}")
        if not found:
            raise UavdetError(
                f"no stamp on {self.topic} is a frame's (its first is "
                f"{next(iter(self.by_stamp))} ns, the frames' {frames[0].stamp_ns} ns); "
                "each message needs the header of its image"
            )
        return found


def read_box_topic(bag: Bag, topic: str) -> BoxLog:
    log = BoxLog(topic)
    for message in bag.messages({topic}):
        log.add(message.data, message.log_ns)
    return log


def sort_box_topics(bag: Bag) -> tuple[list[str], list[str]]:
    """The topics that look like truth, and those that look like a detector's predictions.

    A detector is unsure: its scores lie between 0 and 1. Going by that keeps a model from being
    scored against its own recording.
    """
    truth: list[str] = []
    predicted: list[str] = []
    for topic in bag.topics([DETECTIONS]):
        log = BoxLog(topic)
        scores = np.zeros(0, np.float32)
        for message in bag.messages({topic}):
            log.by_stamp.clear()
            log.add(message.data, 0)
            scores = next(iter(log.by_stamp.values()), Detections.empty()).scores
            if len(scores):
                break
        is_truth = (len(scores) or log.problems) and np.isin(scores, (0, 1)).all()
        (truth if is_truth else predicted).append(topic)
    return truth, predicted


def as_truth(log: BoxLog, frames: Sequence[FrameFacts], name: str) -> LabelledSet:
    """The frames that have a message, as labelled images whose paths are the frames' names."""
    ignored = np.array([n.partition(":")[0] == IGNORED for n in log.class_names], bool)
    meant = [n.partition(":")[2] if i else n for n, i in zip(log.class_names, ignored, strict=True)]
    regions = [n == IGNORED for n in log.class_names]
    names = sorted({n for n, region in zip(meant, regions, strict=True) if not region})
    indices = np.array(
        [
            EVERY_CLASS if region else names.index(n)
            for n, region in zip(meant, regions, strict=True)
        ],
        np.int32,
    )
    images = []
    problems = list(log.problems)
    for frame, boxes in log.for_frames(frames).items():
        solid = (boxes.xyxy[:, 2:] > boxes.xyxy[:, :2]).all(axis=1)
        if not solid.all():
            problems.append(f"{frame.name}: {(~solid).sum()} true boxes have no area")
        true, left = boxes[solid & ~ignored[boxes.classes]], boxes[solid & ignored[boxes.classes]]
        parts = true.xyxy, indices[true.classes], left.xyxy, indices[left.classes]
        images.append(LabelledImage(Path(frame.name), frame.width, frame.height, *parts))
    return LabelledSet(name, tuple(names), tuple(images), tuple(problems))


def truth_names(class_names: Sequence[str]) -> list[str]:
    """The class_ids of a truth topic, which `truth_boxes` indexes."""
    return [*class_names, IGNORED, *(f"{IGNORED}:{name}" for name in class_names)]


def truth_boxes(image: LabelledImage, class_count: int) -> Detections:
    classes = np.concatenate([image.classes, class_count + image.ignored_classes - EVERY_CLASS])
    xyxy = np.vstack([image.xyxy, image.ignored_xyxy])
    return Detections(xyxy, np.ones(len(classes), np.float32), classes)
