"""What the label formats share: checking rows, and noting the bad ones by file and line."""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files, upright_size

TEXT = frozenset({".txt"})
MAX_BOXES = 100_000  # in one image; DOTA's fullest has about 10,000
MAX_TEXT_MB = 64
_FARTHEST = 1e9


class Row(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    class_index: int
    ignored: bool = False


ParseRow = Callable[[str, int, int], Row | None]
"""Takes a line and the image's width and height. Returns None for a line that holds no box."""


def read_text(path: Path, limit_mb: int = MAX_TEXT_MB) -> str:
    if path.stat().st_size > limit_mb << 20:
        raise UavdetError(f"{path} is over the limit of {limit_mb} MB for such a file; split it")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UavdetError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise UavdetError(f"{path} holds NUL bytes, so is not UTF-8 text; save it as UTF-8")
    return text


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.StringIO(read_text(path)), 1):
        if line.strip():
            yield number, line.strip()


def box_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines of a file of one image's boxes."""
    lines = list(islice(numbered_lines(path), MAX_BOXES + 1))
    check_count(lines, path)
    return lines


def numbers(fields: Sequence[str | float]) -> list[float]:
    """Raises ValueError unless every field is a number of a sensible size."""
    values = [float(field) for field in fields]
    if not math.fsum(map(abs, values)) < _FARTHEST:
        raise ValueError("a value is infinite, huge or not a number")
    return values


def around(points: Sequence[float], class_index: int) -> Row:
    """The upright box around a polygon given as x1, y1, x2, y2, ..."""
    xs, ys = points[0::2], points[1::2]
    return Row(min(xs), min(ys), max(xs), max(ys), class_index)


def checked(row: Row) -> Row:
    if row.x2 <= row.x1 or row.y2 <= row.y1:
        raise ValueError(f"the box has no area ({row.x2 - row.x1:g} x {row.y2 - row.y1:g} px)")
    return row


def check_count(rows: Sized, where: object) -> None:
    if len(rows) > MAX_BOXES:
        raise UavdetError(f"{where} is over the limit of {MAX_BOXES} boxes for one image; tile it")


def labelled_image(path: Path, width: int, height: int, rows: Sequence[Row]) -> LabelledImage:
    table = np.array(rows, np.float32).reshape(-1, 6)
    xyxy, classes, ignored = table[:, :4], table[:, 4].astype(np.int32), table[:, 5] != 0
    return LabelledImage(
        path, width, height, xyxy[~ignored], classes[~ignored], xyxy[ignored], classes[ignored]
    )


def read_rows(
    labels: Path, parse: ParseRow, size: tuple[int, int], problems: list[str]
) -> list[Row]:
    rows = []
    for number, line in box_lines(labels):
        try:
            if (row := parse(line, *size)) is not None:
                rows.append(checked(row))
        except ValueError as error:
            problems.append(f"{labels}:{number}: {error}")
    return rows


def read_images(
    pairs: Iterable[tuple[Path, Path | None]], parse: ParseRow, problems: list[str]
) -> tuple[LabelledImage, ...]:
    """Each readable image with the rows of its label file (None: it has no objects)."""
    images = []
    for image, labels in pairs:
        if size := readable_size(image, problems):
            rows = read_rows(labels, parse, size, problems) if labels else []
            images.append(labelled_image(image, *size, rows))
    return tuple(images)


def readable_size(image: Path, problems: list[str]) -> tuple[int, int] | None:
    try:
        return upright_size(image)
    except OSError as error:
        problems.append(f"{image}: not a readable image ({error.strerror or error})")
        return None


def paired(images: Path, labels: Path, problems: list[str]) -> list[tuple[Path, Path]]:
    """The images and label files of two folders that share a name."""
    label_files = {file.stem: file for file in list_files(labels, TEXT)}
    image_files = list_files(images, IMAGE_SUFFIXES)
    stems = {file.stem for file in image_files}
    problems += [f"{f}: has no label file" for f in image_files if f.stem not in label_files]
    problems += [f"{f}: has no image" for stem, f in label_files.items() if stem not in stems]
    return [(file, label_files[file.stem]) for file in image_files if file.stem in label_files]
