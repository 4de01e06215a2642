"""Messages name their classes. This gives each name one number, from frame to frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uavdet_ros.perception.detections import Detections


def class_names(label_info: Any) -> list[str]:
    return [each.class_name for each in label_info.class_map]


def renumbered(detections: Detections, names: Sequence[str], known: list[str]) -> Detections:
    """Return the boxes with classes that index `known`, which gains the names that it lacks."""
    known += [name for name in names if name not in known]
    numbers = np.array([known.index(name) for name in names], np.int32)
    return replace(detections, classes=numbers[detections.classes])
