"""Labelled images, as every reader returns them and as the trainer and the evaluator take them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import UavdetError

EVERY_CLASS = -1


class NoSuchSplit(UavdetError):
    """The set has other splits, but not the one asked for."""


def _no_boxes() -> NDArray[np.float32]:
    return np.zeros((0, 4), np.float32)


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """One image's true boxes, in pixels of the upright image. Boxes may overhang its edge.

    An ignored region was left unlabelled: for every class, or, as a COCO crowd is, for one.
    """

    path: Path
    width: int
    height: int
    xyxy: NDArray[np.float32]  # (N, 4)
    classes: NDArray[np.int32]  # (N,), indices into the set's class names
    ignored_xyxy: NDArray[np.float32] = field(default_factory=_no_boxes)  # (M, 4)
    ignored_classes: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    coco_id: int | str | None = None

    def __post_init__(self) -> None:
        if not len(self.ignored_classes):
            every = np.full(len(self.ignored_xyxy), EVERY_CLASS, np.int32)
            object.__setattr__(self, "ignored_classes", every)


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """A data set. Each of `problems` names a file or a line that was left out, and why."""

    name: str
    class_names: tuple[str, ...]
    images: tuple[LabelledImage, ...]
    problems: tuple[str, ...] = ()
    coco_category_ids: tuple[int, ...] = ()  # one for each class, if the set is in COCO format
