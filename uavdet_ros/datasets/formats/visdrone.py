"""VisDrone-DET: `annotations/NAME.txt` with rows `x,y,w,h,score,class,truncation,occlusion`."""

import re

from uavdet_ros.datasets.formats.rows import Row, check_unscored, numbers
from uavdet_ros.datasets.labelled import EVERY_CLASS

CLASS_NAMES = (
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
)

_IGNORED_REGION = 0
OTHERS = 11


def is_row(line: str) -> bool:
    """A comma follows the first value. In a YOLO row, any comma is a decimal one, and later."""
    return re.match(r"[^\s,]*\s*,", line) is not None


def split_row(line: str) -> list[float]:
    """The first six values of a row of labels or of results."""
    fields = line.rstrip(", \t").split(",")
    if not 6 <= len(fields) <= 8:
        raise ValueError(f"expected x,y,w,h,score,class,truncation,occlusion, found {line[:60]!r}")
    return numbers(fields[:6])


def parse_row(line: str, _width: int, _height: int) -> Row | None:
    x, y, w, h, score, category = split_row(line)
    check_unscored({"score": score})
    if category not in range(OTHERS + 1):
        raise ValueError(f"class {category:g} is not one of VisDrone's, 0 to {OTHERS}")
    if category == OTHERS:
        return None
    if category == _IGNORED_REGION:
        return Row(x, y, x + w, y + h, EVERY_CLASS, ignored=True)
    return Row(x, y, x + w, y + h, int(category) - 1, ignored=score == 0)
