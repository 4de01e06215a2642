"""What the label formats share: checking rows, and noting the bad ones by file and line."""

import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from uavdet_ros.datasets.file_names import Finder, pair
from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files, upright_size

TEXT = frozenset({".txt"})
MAX_BOXES = 100_000  # in one image; DOTA's fullest has about 10,000
MAX_TEXT_MB = 64
_FARTHEST = 1e9
_SCORES = ("score", "confidence", "conf")


class Row(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    class_index: int
    ignored: bool = False


class _Scored(ValueError):
    """A box has a model's score."""


ParseRow = Callable[[str, int, int], Row | None]
"""Takes a line and the image's width and height. Returns None for a line that holds no box."""


def _check_length(path: Path, limit_mb: int) -> None:
    if path.stat().st_size > limit_mb << 20:
        raise UavdetError(f"{path} is over the limit of {limit_mb} MB for such a file; split it")


def read_text(path: Path, limit_mb: int = MAX_TEXT_MB) -> str:
    _check_length(path, limit_mb)
    try:
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))  # as PowerShell and Notepad mark it
    except UnicodeDecodeError as error:
        raise UavdetError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise UavdetError(f"{path} holds NUL bytes, so is not UTF-8 text; save it as UTF-8")
    return text


def read_xml(path: Path, limit_mb: int = MAX_TEXT_MB) -> ElementTree.Element:
    """Raises ValueError if the file is not XML."""
    _check_length(path, limit_mb)
    try:
        return ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(f"not valid XML ({error}); save it as UTF-8") from error


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        if line.strip():
            yield number, line.strip()


def box_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines of a file of one image's boxes."""
    lines = list(islice(numbered_lines(path), MAX_BOXES + 1))
    check_count(lines, path)
    return lines


def _number(field: str | float) -> float:
    if isinstance(field, str) and "," in field:
        if re.fullmatch(r"[1-9],\d{3}", field.strip()):
            raise ValueError(f"the comma in {field!r} may mark decimals or thousands; use a point")
        field = field.replace(",", ".")
    return float(field)


def numbers(fields: Sequence[str | float]) -> list[float]:
    """Raises ValueError unless every field is a number of a sensible size."""
    values = [_number(field) for field in fields]
    if not math.fsum(map(abs, values)) < _FARTHEST:
        raise ValueError("a value is infinite, huge or not a number")
    return values


def class_name(written: object) -> str:
    """On one line, with no spaces around it. Raises ValueError if it is no name."""
    name = "" if written is None else " ".join(str(written).split())
    if not name or "\0" in name:
        raise ValueError(f"a class cannot be named {written!r}")
    return name


def around(points: Sequence[float], class_index: int) -> Row:
    """The upright box around a polygon given as x1, y1, x2, y2, ..."""
    xs, ys = points[0::2], points[1::2]
    return Row(min(xs), min(ys), max(xs), max(ys), class_index)


def turned(
    row: Row, degrees: Any, about: tuple[float, float] | None = None, ellipse: bool = False
) -> Row:
    """The upright box around this one, or its ellipse, turned clockwise `about` its centre."""
    if not degrees or not (angle := math.radians(numbers([degrees])[0])):
        return row
    checked(row)
    cos, sin = math.cos(angle), math.sin(angle)
    a, b = (row.x2 - row.x1) / 2, (row.y2 - row.y1) / 2
    x, y = row.x1 + a, row.y1 + b
    if about:
        dx, dy = x - about[0], y - about[1]
        x, y = about[0] + dx * cos - dy * sin, about[1] + dx * sin + dy * cos
    reaches = (abs(a * cos), abs(b * sin)), (abs(a * sin), abs(b * cos))
    a, b = (math.hypot(*reach) if ellipse else sum(reach) for reach in reaches)
    return row._replace(x1=x - a, y1=y - b, x2=x + a, y2=y + b)


def check_unscored(facts: Mapping[str, Any]) -> None:
    """Some tools give true boxes a score of 0 or 1. Any other is a model's."""
    for name in facts:
        if name.lower() in _SCORES and re.fullmatch(r"[\d.,e-]+", str(facts[name]).strip()):
            (score,) = numbers([facts[name]])
            if score not in (-1, 0, 1):
                raise _Scored(f"a box has the {name} {score:g}")


def scored(where: object, sign: object) -> UavdetError:
    return UavdetError(
        f"{where}: these are a model's scored predictions, not true labels ({sign}); write labels "
        "with `uavdet detect --labels` and correct them, or score these with `eval --predictions`"
    )


def note(problems: list[str], where: object, error: Exception) -> None:
    """Add a bad label to `problems`. A scored one refuses the set: its other boxes are no truer."""
    if isinstance(error, _Scored):
        raise scored(where, error) from error
    problems.append(f"{where}: {f'it has no {error}' if isinstance(error, KeyError) else error}")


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
            note(problems, f"{labels}:{number}", error)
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


def readable_size(
    image: Path, problems: list[str], stated: Sequence[Any] = ()
) -> tuple[int, int] | None:
    """The upright width and height, unless they are not those that the labels state."""
    try:
        size = upright_size(image)
    except OSError as error:
        problems.append(f"{image}: not a readable image ({error.strerror or error})")
        return None
    if fault := size_fault(stated, size):
        problems.append(f"{image}: {fault}")
    return None if fault else size


def size_fault(stated: Sequence[Any], size: tuple[int, int]) -> str | None:
    """Labels that state no size, or 0, fit any image."""
    digits = [re.match(r"\d{1,9}", str(side).strip()) for side in stated]
    sides = tuple(int(found[0]) if found else 0 for found in digits)
    if not (sides and all(sides)) or sides == size:
        return None
    fault = f"is {size[0]}x{size[1]} pixels, but was labelled at {sides[0]}x{sides[1]}"
    if (sides[0] > sides[1]) == (size[0] > size[1]):
        return f"{fault}; give the image that was labelled"
    return (
        f"{fault}, as before an EXIF rotation, so the orientation of its boxes is unknown; "
        "remove the Orientation tag if they fit the image as stored, "
        "or else correct the size in the labels"
    )


def named_image(
    finder: Finder, file: Path, name: str, stated: Sequence[Any], problems: list[str]
) -> tuple[Path, int, int] | None:
    """The path, width and height of an image that a file of labels names."""
    if (path := finder.find(name)) is None:
        problems.append(f"{file}: {name}: has no image")
    elif size := readable_size(path, problems, stated):
        return path, *size
    return None


def paired(images: Path, labels: Path, problems: list[str]) -> list[tuple[Path, Path]]:
    """The images and label files of two folders that share a name, at any depth."""
    image_files = list_files(images, IMAGE_SUFFIXES, recursive=True)
    label_files = list_files(labels, TEXT, recursive=True)
    names = {
        file: str(file.relative_to(folder).with_suffix(""))
        for folder, files in ((images, image_files), (labels, label_files))
        for file in files
    }
    pairs, lonely = pair(image_files, label_files, names.__getitem__)
    problems += [f"{file}: has no label file" for file in image_files if file not in pairs]
    problems += [f"{file}: has no image" for file in lonely]
    return [(file, pairs[file]) for file in image_files if file in pairs]
