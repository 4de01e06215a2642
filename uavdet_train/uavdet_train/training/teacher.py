"""Distillation: what a stronger model sees in the training images, computed once and cached."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.matching import areas, overlaps
from uavdet_ros.files import atomic_path
from uavdet_ros.paths import cache_dir
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Settings
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.nms import suppress
from uavdet_train.clock import UNHURRIED, Phase
from uavdet_train.data.class_names import as_table, matching
from uavdet_train.data.mix import Example, Mix, Part
from uavdet_train.data.store import load_rgb
from uavdet_train.training.machine import Machine
from uavdet_train.training.validation import NMS_IOU, detector_of
from uavdet_train.weights import load_weights

VIEWS = ((1.25, False), (1.0, True))  # the zoom of each, and whether it is mirrored
FAINT = Settings(score_threshold=0.05)
# Times the teacher's own threshold. What lies between is neither object nor background.
SURE, UNSURE = 1.3, 0.5

Floats = NDArray[np.float32]


def _iou(a: Floats, b: Floats) -> NDArray[np.float64]:
    rows, columns, shared = overlaps(a, b)
    table = np.zeros((len(a), len(b)))
    table[rows, columns] = shared / (areas(a)[rows] + areas(b)[columns] - shared)
    return table


def fuse_views(views: Sequence[Detections], class_count: int) -> Floats:
    """Return a row for each object: its mean box, then each class's score averaged over views."""
    xyxy, scores, classes = (
        np.concatenate([getattr(view, name) for view in views])
        for name in ("xyxy", "scores", "classes")
    )
    view_of = np.repeat(range(len(views)), [len(view) for view in views])
    if not len(scores):
        return np.zeros((0, 4 + class_count), np.float32)
    order = np.argsort(-scores, kind="stable")
    leaders = order[suppress(xyxy[order], np.zeros_like(classes), NMS_IOU)]
    owner = _iou(xyxy, xyxy[leaders]).argmax(1)
    table = np.zeros((len(leaders), class_count, len(views)), np.float32)
    np.maximum.at(table, (owner, classes, view_of), scores)
    boxes = np.zeros((len(leaders), 4))
    np.add.at(boxes, owner, xyxy * scores[:, None] ** 2)
    boxes /= np.bincount(owner, scores**2, len(leaders))[:, None]
    return np.hstack([boxes, table.mean(2)], dtype=np.float32)


def taught(
    image: Example, objects: Floats, known: NDArray[np.bool_], threshold: float, distil: float
) -> Example:
    """Add a teacher's objects, scored in the model's classes, to an image that labels `known`.

    A label always wins. The teacher only chooses among the classes that it allows, and adds
    its scores for the others.
    """
    xyxy, scores = objects[:, :4], objects[:, 4:]
    best = scores.max(1, initial=0)
    soft = distil * (scores / best[:, None].clip(1e-6)).clip(max=0.99) ** 2
    overlap, targets = _iou(image.xyxy, xyxy), image.targets.copy()
    for label in np.flatnonzero(overlap.max(1, initial=0) > NMS_IOU):
        match, allowed = overlap[label].argmax(), targets[label] == 1
        if (choice := scores[match] * allowed).any():
            targets[label] = soft[match]
            targets[label, choice.argmax()] = 1

    new, classes = overlap.max(0, initial=0) <= NMS_IOU, scores.argmax(1)
    sure = new & (best >= SURE * threshold)
    added = sure & ~known[classes]
    # A sure object that the labels lack is more often their omission than the teacher's error.
    ignored = ~added & np.where(known[classes], sure, new & (best >= UNSURE * threshold))
    rows = np.where(scores == best[:, None], 1, soft)[added]
    return image.relabelled(
        np.concatenate([image.xyxy, xyxy[added]]),
        np.concatenate([targets, rows], dtype=np.float32),
        np.concatenate([image.ignored_xyxy, xyxy[ignored]]),
    )


class Teacher:
    def __init__(self, weights: Path, machine: Machine) -> None:
        network, self.description = load_weights(weights)
        network.to(machine.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._machine = machine
        self._detectors = [detector_of(network, self.description, zoom) for zoom, _ in VIEWS]
        self._key = hashlib.sha256(weights.read_bytes() + repr((VIEWS, FAINT)).encode())

    def teach(
        self,
        mix: Mix,
        distil: float,
        phase: Phase = UNHURRIED,
        tell: Callable[[str], None] = lambda _: None,
    ) -> Mix:
        """Sets with nothing in them need no teacher, nor, if `distil` is 0, do labelled ones."""
        own = self.description.class_names
        meanings = as_table([matching(name, mix.class_names) for name in own], mix.class_names)
        if not meanings.any():
            raise UavdetError(
                f"the teacher's classes ({', '.join(own)}) match none of the data's "
                f"({', '.join(mix.class_names)}); pair them with --rename, or give another teacher"
            )
        kinds = ("unlabelled", "labelled") if distil else ("unlabelled",)
        parts = list(mix.parts)
        # Unlabelled sets go last, and so get the time that the others leave.
        numbers = [n for kind in kinds[::-1] for n, p in enumerate(parts) if p.kind == kind]
        for done, number in enumerate(numbers):
            part = parts[number]
            seen = self._see(part, meanings, phase, len(numbers) - done)
            if len(seen) < len(part.examples):
                tell(f"{part.name}: time to teach only {len(seen)} of {len(part.examples)} images")
            parts[number] = self._taught(part, seen, meanings.any(0), distil)
        return Mix(mix.class_names, tuple(parts), self.description.variant)

    def _see(
        self, part: Part, meanings: NDArray[np.bool_], phase: Phase, parts_left: int
    ) -> dict[int, Floats]:
        """By image number, its objects scored in the model's classes."""
        # Processes start at different images, and find each other's work in the cache.
        first = self._machine.rank * len(part.examples) // self._machine.processes
        order = np.roll(np.random.default_rng(0).permutation(len(part.examples)), -first)
        seen = {}
        for number in phase.over(order.tolist(), parts_left):
            objects = self._objects(part.examples[number])
            seen[number] = np.hstack([objects[:, :4], (objects[:, 4:, None] * meanings).max(1)])
        return seen

    def _taught(
        self, part: Part, seen: dict[int, Floats], classes: NDArray[np.bool_], distil: float
    ) -> Part:
        """An image that the teacher had no time for must not pass for one with nothing in it."""
        examples, threshold = list(part.examples), self.description.score_threshold
        adds_classes = part.kind == "unlabelled" or len(seen) == len(examples)
        labelled = part.known if adds_classes else np.ones_like(part.known)
        for number, objects in seen.items():
            examples[number] = taught(examples[number], objects, labelled, threshold, distil)
        if part.kind == "unlabelled":
            others = cycle(seen)
            examples = [examples[n if n in seen else next(others)] for n in range(len(examples))]
        known = part.known | classes if adds_classes else part.known
        return replace(part, examples=tuple(examples), known=known)

    def _objects(self, image: Example) -> Floats:
        key = self._key.copy()
        key.update(image.path.read_bytes())
        file = cache_dir() / "teacher" / f"{key.hexdigest()[:32]}.npy"
        if not file.exists():
            pixels, views = load_rgb(image), []
            for detector, (_, mirrored) in zip(self._detectors, VIEWS, strict=True):
                shown = np.ascontiguousarray(pixels[:, ::-1]) if mirrored else pixels
                found = detector.detect(Frame(shown, "rgb"), FAINT).detections
                if mirrored:
                    found.xyxy[:, ::2] = image.width - found.xyxy[:, 2::-2]
                views.append(found)
            with atomic_path(file) as partial:
                np.save(partial, fuse_views(views, len(self.description.class_names)))
        return np.asarray(np.load(file))
