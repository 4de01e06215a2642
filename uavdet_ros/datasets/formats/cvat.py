"""CVAT for images: one `annotations.xml` of all the images' shapes."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from uavdet_ros.datasets.file_names import SPLITS, image_finder, names_split
from uavdet_ros.datasets.formats.rows import (
    Row,
    around,
    check_count,
    check_unscored,
    checked,
    class_name,
    labelled_image,
    named_image,
    note,
    numbers,
    read_xml,
    turned,
)
from uavdet_ros.datasets.labelled import LabelledSet, NoSuchSplit
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import list_files

FILE = "annotations.xml"
_MAX_MB = 256


def files_in(folder: Path) -> list[Path]:
    """Datumaro writes a file for each split, such as `val.xml`."""
    names = {name for spellings in SPLITS.values() for name in spellings}
    return [file for file in list_files(folder, frozenset({".xml"})) if file.stem.lower() in names]


def read(file: Path, split: str) -> LabelledSet:
    """Where a project's subsets are named for splits, read the one asked for."""
    try:
        root = read_xml(file, _MAX_MB)
    except ValueError as error:
        raise UavdetError(f"{file}: {error}") from error
    if root.tag != "annotations":
        raise UavdetError(f"{file} is not CVAT's XML; for Pascal VOC, give the set's folder")
    if root.find("track") is not None:
        raise UavdetError(
            f'{file} has tracks, as "CVAT for video" writes; export as "CVAT for images"'
        )
    entries = root.findall("image")
    listed = (name.text or "" for name in root.iterfind("meta/*/labels/label/name"))
    used = (shape.get("label", "") for entry in entries for shape in entry if shape.tag != "tag")
    classes = tuple(dict.fromkeys(class_name(name) for name in (*listed, *used) if name.strip()))

    subsets = list(dict.fromkeys(entry.get("subset", "") for entry in entries))
    wanted = [subset for subset in subsets if names_split(subset, split)]
    if not wanted and len(subsets) > 1 and any(map(names_split, subsets)):
        raise NoSuchSplit(f"{file} has no {split} split; give one of {', '.join(subsets)}")
    problems: list[str] = []
    images = []
    for subset in wanted or subsets:
        own = [entry for entry in entries if entry.get("subset", "") == subset]
        # A video's frames are named without the suffix that they are saved with.
        names = [re.sub(r"^(frame_\d+)$", r"\1.png", entry.get("name", "")) for entry in own]
        finder = image_finder(file, names, subset)
        for entry, name in zip(own, names, strict=True):
            stated = [entry.get(side) for side in ("width", "height")]
            rows = _rows(entry, classes, f"{file}: {name}", problems)
            if found := named_image(finder, file, name, stated, problems):
                images.append(labelled_image(*found, rows))
    return LabelledSet(file.absolute().parent.name, classes, tuple(images), tuple(problems))


def _rows(entry: Element, classes: tuple[str, ...], where: str, problems: list[str]) -> list[Row]:
    shapes, rows = [shape for shape in entry if shape.tag != "tag"], []
    check_count(shapes, where)
    for number, shape in enumerate(shapes, 1):
        try:
            check_unscored({each.get("name", ""): each.text for each in shape.findall("attribute")})
            rows.append(checked(_row(shape, classes.index(class_name(shape.attrib["label"])))))
        except (KeyError, ValueError) as error:
            note(problems, f"{where}: shape {number}", error)
    return rows


def _row(shape: Element, class_index: int) -> Row:
    def values(*names: str) -> list[float]:
        return numbers([shape.attrib[name] for name in names])

    if shape.tag == "box":
        x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
        return turned(Row(x1, y1, x2, y2, class_index), shape.get("rotation"))
    if shape.tag == "ellipse":
        x, y, rx, ry = values("cx", "cy", "rx", "ry")
        box = Row(x - rx, y - ry, x + rx, y + ry, class_index)
        return turned(box, shape.get("rotation"), ellipse=True)
    if shape.tag == "mask":
        x, y, w, h = values("left", "top", "width", "height")
        return Row(x, y, x + w, y + h, class_index)
    if shape.tag == "polygon":
        return around(numbers(re.split("[,;]", shape.attrib["points"])), class_index)
    raise ValueError(f"a shape of type {shape.tag} is not read; draw a box or a polygon")
