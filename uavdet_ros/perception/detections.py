"""Boxes as parallel arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Detections:
    """N boxes, in pixels from the image's top-left corner. Other number types are converted."""

    xyxy: NDArray[np.float32]  # (N, 4)
    scores: NDArray[np.float32]  # (N,)
    classes: NDArray[np.int32]  # (N,)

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
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, selection: NDArray[Any] | list[int] | slice) -> Detections:
        """Select by mask, indices or slice."""
        return Detections(self.xyxy[selection], self.scores[selection], self.classes[selection])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Detections)
            and np.array_equal(self.xyxy, other.xyxy)
            and np.array_equal(self.scores, other.scores)
            and np.array_equal(self.classes, other.classes)
        )
