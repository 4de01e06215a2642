"""The sets that a run trains on, with their labels put in terms of the model's classes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet

Kind = Literal["labelled", "empty", "unlabelled"]


@dataclass(frozen=True, eq=False)
class Example(LabelledImage):
    """An image whose `classes` are the model's, with a row of `targets` for each box.

    In a row, 1 marks the classes that the box may be, of which the model learns the one that it
    likes best. A smaller value is the score that a teacher gave another class.
    """

    targets: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    def relabelled(
        self, xyxy: NDArray[np.float32], targets: NDArray[np.float32], ignored: NDArray[np.float32]
    ) -> "Example":
        return _example(self, xyxy, targets, ignored)


def _example(
    image: LabelledImage,
    xyxy: NDArray[np.float32],
    targets: NDArray[np.float32],
    ignored: NDArray[np.float32],
) -> Example:
    classes = targets.argmax(1).astype(np.int32)
    return Example(image.path, image.width, image.height, xyxy, classes, ignored, targets=targets)


@dataclass(frozen=True, eq=False)
class Part:
    """One set of a mix."""

    name: str
    kind: Kind
    examples: tuple[Example, ...]
    meanings: NDArray[np.bool_]  # (the set's classes, the model's): what each label may be
    known: NDArray[np.bool_]  # (the model's classes,): those that give a loss here
    val: LabelledSet | None = None  # in the set's own classes
    share: float = 1.0  # of the crops

    @classmethod
    def of(
        cls, data: LabelledSet, kind: Kind, meanings: NDArray[np.bool_], val: LabelledSet | None
    ) -> "Part":
        """Boxes of a class that means nothing to the model become ignored regions."""
        examples = []
        for image in data.images:
            targets = meanings[image.classes].astype(np.float32)
            used = targets.any(1)
            ignored = np.concatenate([image.ignored_xyxy, image.xyxy[~used]])
            examples.append(_example(image, image.xyxy[used], targets[used], ignored))
        known = meanings.any(0) | (kind == "empty")
        return cls(data.name, kind, tuple(examples), meanings, known, val)


@dataclass(frozen=True, eq=False)
class Mix:
    class_names: tuple[str, ...]
    parts: tuple[Part, ...]
    teacher: str | None = None

    @classmethod
    def of(cls, data: LabelledSet, val: LabelledSet | None = None) -> "Mix":
        """One set, in its own classes."""
        same = np.eye(len(data.class_names), dtype=bool)
        return cls(data.class_names, (Part.of(data, "labelled", same, val),))

    def __len__(self) -> int:
        return sum(len(part.examples) for part in self.parts)

    def files(self) -> list[Path]:
        sets = [part.examples + (part.val.images if part.val else ()) for part in self.parts]
        return [image.path for images in sets for image in images]

    def describe(self) -> str:
        """What the model file records as its training data."""
        notes = {"labelled": "", "empty": " with nothing in them", "unlabelled": ", model-labelled"}
        sets = [f"{p.name}, {len(p.examples)} images{notes[p.kind]}" for p in self.parts]
        return "; ".join(sets + [f"taught by {self.teacher}"] * bool(self.teacher))
