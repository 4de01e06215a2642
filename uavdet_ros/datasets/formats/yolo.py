"""YOLO: `labels/NAME.txt` with rows `class cx cy w h`, or a polygon, as fractions of the image."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from uavdet_ros.datasets.formats.rows import (
    ParseRow,
    Row,
    around,
    numbered_lines,
    numbers,
    read_images,
    read_text,
)
from uavdet_ros.datasets.labelled import LabelledSet, NoSuchSplit
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files

YAML = frozenset({".yaml", ".yml"})
NAMES_FILE = "classes.txt"
_MAX_YAML_MB = 1
_LARGEST_FRACTION = 2  # boxes overhang a little; more than this is pixels


def row_parser(names: Sequence[str]) -> ParseRow:
    def parse(line: str, width: int, height: int) -> Row:
        fields = line.split()
        if len(fields) < 5 or len(fields) % 2 == 0:
            raise ValueError(f"expected class cx cy w h, found {line[:60]!r}")
        index, *values = numbers(fields)
        if index not in range(len(names)):
            raise ValueError(f"class {index:g} is not one of the set's, 0 to {len(names) - 1}")
        if max(map(abs, values)) > _LARGEST_FRACTION:
            raise ValueError("the values are not fractions of the image's size")
        values = [value * (width, height)[i % 2] for i, value in enumerate(values)]
        if len(values) > 4:
            return around(values, int(index))
        x, y, w, h = values
        return Row(x - w / 2, y - h / 2, x + w / 2, y + h / 2, int(index))

    return parse


def _load(file: Path) -> dict[str, Any]:
    try:
        # BaseLoader leaves all as text, so a class may be called "no" or "01".
        description = yaml.load(read_text(file, _MAX_YAML_MB), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UavdetError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    return description if isinstance(description, dict) else {}


def description_in(folder: Path) -> Path | None:
    """The folder's YAML file that lists class names."""
    found = [file for file in list_files(folder, YAML) if "names" in _load(file)]
    if len(found) > 1:
        raise UavdetError(f"{folder} describes several sets; give one, such as {found[0]}")
    return found[0] if found else None


def _described_names(file: Path) -> tuple[str, ...]:
    names = _load(file).get("names")
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not (names and isinstance(names, list) and all(isinstance(n, str) for n in names)):
        raise UavdetError(f"{file} has no usable `names`; list the classes, numbered from 0")
    return tuple(names)


def class_names(labels: Path) -> tuple[str, ...]:
    """The names in the classes.txt or YAML file nearest above a folder of labels."""
    for folder in (labels, *labels.absolute().parents[:2]):
        if (folder / NAMES_FILE).is_file():
            return tuple(line for _, line in numbered_lines(folder / NAMES_FILE))
        if file := description_in(folder):
            return _described_names(file)
    raise UavdetError(f"{labels} has no class names; list them in {labels / NAMES_FILE}")


def _label_file(image: Path) -> Path | None:
    folders = list(image.parent.parts)
    if "images" in folders:
        folders[-1 - folders[::-1].index("images")] = "labels"
    candidates = (
        folder / f"{image.stem}{suffix}"
        for folder in (Path(*folders), image.parent)
        for suffix in (".txt", ".TXT")
    )
    return next((file for file in candidates if file.is_file()), None)


def read(name: str, files: Sequence[Path], names: tuple[str, ...]) -> LabelledSet:
    """An image with no label file has no objects, as is YOLO's custom."""
    problems: list[str] = []
    pairs = [(file, _label_file(file.absolute())) for file in files]
    return LabelledSet(name, names, read_images(pairs, row_parser(names), problems), (*problems,))


def read_described(file: Path, split: str) -> LabelledSet:
    description = _load(file)
    names = _described_names(file)
    entries = description.get(split)
    if not entries:
        raise NoSuchSplit(f"{file} has no `{split}`; name that split's image folder there")
    # Path.expanduser raises if the file was written by a user whom this machine lacks.
    base = os.path.expanduser(str(description.get("path", "")))  # noqa: PTH111
    roots = (file.parent / base, file.parent)
    files: list[Path] = []
    for entry in map(str, entries if isinstance(entries, list) else [entries]):
        # Roboflow writes "../train/images" for a folder that lies beside the file.
        places = [root / text for text in (entry.removeprefix("../"), entry) for root in roots]
        place = next((place for place in places if place.exists()), None)
        if place is None:
            raise UavdetError(f"{file}: {roots[0] / entry} does not exist; correct `{split}`")
        if place.is_dir():
            files += list_files(place, IMAGE_SUFFIXES, recursive=True)
        else:
            files += [place.parent / line for _, line in numbered_lines(place)]
    return read(f"{file.absolute().parent.name} {split}", files, names)
