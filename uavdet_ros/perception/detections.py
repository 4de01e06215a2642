"""Boxes as parallel arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import WrongType


class Box(NamedTuple):
    """One of the detections, in Python's own types."""

    xyxy: tuple[float, ...]
    score: float
    class_index: int
    class_name: str  # the index as text, if the detections have no names


@dataclass(frozen=True, eq=False)
class Detections:
    """N boxes, in pixels from the image's top-left corner. Other number types are converted."""

    xyxy: NDArray[np.float32]  # (N, 4)
    scores: NDArray[np.float32]  # (N,)
    classes: NDArray[np.int32]  # (N,)
    class_names: tuple[str, ...] = ()  # of all the model's classes, where they are known

    def __post_init__(self) -> None:
        for name, dtype in (("xyxy", np.float32), ("scores", np.float32), ("classes", np.int32)):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype))
        count = self.scores.size
        shapes = (self.xyxy.shape, self.scores.shape, self.classes.shape)
        if shapes != ((count, 4), (count,), (count,)):
            raise ValueError(f"xyxy, scores and classes must be (N, 4), (N,), (N,), not {shapes}")

    @classmethod
    def empty(cls) -> Detections:
        return cls(np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.int32))

    @classmethod
    def concatenate(cls, parts: Sequence[Detections]) -> Detections:
        columns = zip(*((part.xyxy, part.scores, part.classes) for part in parts), strict=True)
        xyxy, scores, classes = map(np.concatenate, columns)
        return cls(xyxy, scores, classes, parts[0].class_names)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def names(self) -> NDArray[np.str_]:
        """Each box's class name."""
        if not self.class_names:
            return self.classes.astype(str)
        return np.array(self.class_names)[self.classes]

    def __iter__(self) -> Iterator[Box]:
        corners = map(tuple, self.xyxy.tolist())
        return map(Box, corners, self.scores.tolist(), self.classes.tolist(), self.names.tolist())

    @overload
    def __getitem__(self, selection: int) -> Box: ...

    @overload
    def __getitem__(self, selection: NDArray[Any] | list[int] | slice) -> Detections: ...

    def __getitem__(self, selection: Any) -> Box | Detections:
        """Take one box by its index, or select by mask, indices or slice."""
        if isinstance(selection, (np.ndarray, list, slice)):
            xyxy, scores = self.xyxy[selection], self.scores[selection]
            return Detections(xyxy, scores, self.classes[selection], self.class_names)
        if isinstance(selection, (int, np.integer)) and not isinstance(selection, bool):
            return next(iter(self[[int(selection)]]))
        raise WrongType(
            f"detections cannot be indexed by {selection!r}; give a whole number, a slice, "
            "or a mask such as found.names == 'car'"
        )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Detections)
            and np.array_equal(self.xyxy, other.xyxy)
            and np.array_equal(self.scores, other.scores)
            and np.array_equal(self.classes, other.classes)
        )
