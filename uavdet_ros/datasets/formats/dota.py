"""DOTA: `labelTxt/NAME.txt` with rows `x1 y1 ... x4 y4 class difficult`, as upright boxes."""

from collections.abc import Iterable
from pathlib import Path

from uavdet_ros.datasets.formats.rows import (
    ParseRow,
    Row,
    around,
    box_lines,
    check_unscored,
    numbers,
)

_V1_CLASS_NAMES = (
    "plane",
    "ship",
    "storage-tank",
    "baseball-diamond",
    "tennis-court",
    "basketball-court",
    "ground-track-field",
    "harbor",
    "bridge",
    "large-vehicle",
    "small-vehicle",
    "helicopter",
    "roundabout",
    "soccer-ball-field",
    "swimming-pool",
)
HEADINGS = ("imagesource:", "gsd:", "acquisition")


def class_names(label_files: Iterable[Path]) -> tuple[str, ...]:
    """DOTA 1.0's classes if any of them occurs, then the other names that occur."""
    rows = (line.split() for file in label_files for _, line in box_lines(file))
    found = {row[8] for row in rows if len(row) in (9, 10) and row[0][-1].isdigit()}
    known = _V1_CLASS_NAMES if found.intersection(_V1_CLASS_NAMES) else ()
    return (*known, *sorted(found.difference(known)))


def row_parser(names: tuple[str, ...]) -> ParseRow:
    def parse(line: str, _width: int, _height: int) -> Row | None:
        if line.startswith(HEADINGS):
            return None
        fields = line.split()
        if len(fields) not in (9, 10):
            raise ValueError(f"expected four corners, class and difficulty, found {line[:60]!r}")
        if len(fields) == 10 and not fields[9].isdecimal():
            check_unscored({"score": fields[9]})
        return around(numbers(fields[:8]), names.index(fields[8]))

    return parse
