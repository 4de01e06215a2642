"""Pascal VOC: one XML file for each image, as in `Annotations/` beside `JPEGImages/`."""

import math
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree.ElementTree import Element

from uavdet_ros.datasets.file_names import child, pair, path_parts
from uavdet_ros.datasets.formats.rows import (
    TEXT,
    Row,
    check_count,
    check_unscored,
    checked,
    class_name,
    labelled_image,
    note,
    numbered_lines,
    numbers,
    read_xml,
    readable_size,
    turned,
)
from uavdet_ros.datasets.labelled import EVERY_CLASS, LabelledSet
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files

_XML = frozenset({".xml"})
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_TURNED = ("cx", "cy", "w", "h", "angle")  # roLabelImg's, in radians
_IGNORED_REGION = "dontcare"


class _Parsed(NamedTuple):
    size: list[str | None]
    objects: list[tuple[str, Row]]  # each class name and box


def _files(folder: Path, places: tuple[str, ...], suffixes: frozenset[str]) -> dict[Path, str]:
    """The files of the first of these sub-folders that has any, or of the folder, with names."""
    for place in (child(folder, place) for place in places):
        if files := list_files(place, suffixes, recursive=True):
            return {file: str(file.relative_to(place).with_suffix("")) for file in files}
    return {file: file.stem for file in list_files(folder, suffixes)}


def _images_and_labels(folder: Path) -> tuple[dict[Path, str], dict[Path, str]]:
    labels = _files(folder, ("Annotations", "labels"), _XML)
    return _files(folder, ("JPEGImages", "images"), IMAGE_SUFFIXES) if labels else {}, labels


def is_in(folder: Path) -> bool:
    """A folder with YOLO's text files too is left to that reader."""
    images, labels = _images_and_labels(folder)
    if not pair(images, labels, (images | labels).__getitem__)[0]:
        return False
    return not set(images.values()) & set(_files(folder, ("labels",), TEXT).values())


def split_lists(folder: Path) -> list[Path]:
    """The files that list each split's images. VOC's own `car_train.txt` are for classifiers."""
    main = child(child(folder, "ImageSets"), "Main")
    return [file for file in list_files(main, TEXT) if "_" not in file.stem]


def read(folder: Path, split_list: Path | None) -> LabelledSet:
    """Read the listed images, or all of them."""
    images, labels = _images_and_labels(folder)
    pairs, lonely = pair(images, labels, (images | labels).__getitem__)
    problems: list[str] = []
    # Every split is parsed, so that each has the same classes.
    parsed = {file: _parse(file, problems) for file in labels}
    found = {name for each in parsed.values() if each for name, _ in each.objects}
    names = tuple(sorted(name for name in found if name.lower() != _IGNORED_REGION))
    chosen, missing = _listed(split_list, images) if split_list else (list(images), [])
    # Datumaro, which writes this file, lists an image with no objects and gives it no XML.
    lists_empty = split_list and child(folder, "labelmap.txt").is_file()
    labelled = []
    for image in chosen:
        each = parsed[pairs[image]] if image in pairs else _Parsed([], [])
        if image not in pairs and not lists_empty:
            problems.append(f"{image}: has no label file")
        elif each and (size := readable_size(image, problems, each.size)):
            rows = [
                row._replace(class_index=names.index(name))
                if name in names
                else row._replace(ignored=True)
                for name, row in each.objects
            ]
            labelled.append(labelled_image(image, *size, rows))
    unmatched = [f"{split_list}: {name}" for name in missing] if split_list else lonely
    problems += [f"{where}: has no image" for where in unmatched]
    return LabelledSet(folder.absolute().name, names, tuple(labelled), tuple(problems))


def _listed(split_list: Path, images: dict[Path, str]) -> tuple[list[Path], list[Path]]:
    """The images that a split lists, and the names in it that have none."""
    lines = (PurePosixPath(*path_parts(line)) for _, line in numbered_lines(split_list))
    bare = (
        line.with_suffix("") if line.suffix.lower() in IMAGE_SUFFIXES else line for line in lines
    )
    pairs, missing = pair(images, dict.fromkeys(map(Path, bare)), lambda p: images.get(p, str(p)))
    return list(pairs), missing


def _parse(file: Path, problems: list[str]) -> _Parsed | None:
    try:
        root = read_xml(file)
        if root.tag != "annotation":
            raise ValueError(f"starts with <{root.tag}>, not Pascal VOC's <annotation>")
    except ValueError as error:
        note(problems, file, error)
        return None
    elements, objects = root.findall("object"), []
    check_count(elements, file)
    for number, element in enumerate(elements, 1):
        try:
            objects.append(_object(element))
        except ValueError as error:
            note(problems, f"{file}: object {number}", error)
    return _Parsed([root.findtext(f"size/{side}") for side in ("width", "height")], objects)


def _object(element: Element) -> tuple[str, Row]:
    facts = {each.tag: (each.text or "").strip() for each in element}
    for attribute in element.iterfind("attributes/attribute"):  # CVAT's
        facts.setdefault(attribute.findtext("name", ""), attribute.findtext("value", ""))
    check_unscored(facts)
    corners = [element.findtext(f"bndbox/{corner}", "") for corner in _CORNERS]
    if facts.get("name") and "robndbox" in facts:
        x, y, w, h, angle = numbers([element.findtext(f"robndbox/{n}", "") for n in _TURNED])
        box = Row(x - w / 2, y - h / 2, x + w / 2, y + h / 2, EVERY_CLASS)
        row = turned(box, math.degrees(angle))
    elif facts.get("name") and all(corners):
        x1, y1, x2, y2 = numbers(corners)
        row = turned(Row(x1, y1, x2, y2, EVERY_CLASS), facts.get("rotation"))
    else:
        raise ValueError(f"expected a name and a bndbox with {', '.join(_CORNERS)}")
    # VOC's protocol counts a difficult object neither way.
    difficult = facts.get("difficult", "").lower() in ("1", "true")
    return class_name(facts["name"]), checked(row._replace(ignored=difficult))
