"""Pascal VOC: one XML file for each image, as in `Annotations/` beside `JPEGImages/`."""

from pathlib import Path
from xml.etree import ElementTree

from uavdet_ros.datasets.formats.rows import (
    MAX_TEXT_MB,
    TEXT,
    Row,
    check_count,
    checked,
    labelled_image,
    numbered_lines,
    numbers,
    readable_size,
)
from uavdet_ros.datasets.labelled import EVERY_CLASS, LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files

_XML = frozenset({".xml"})
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IGNORED_REGION = "dontcare"


def _files(folder: Path, places: tuple[str, ...], suffixes: frozenset[str]) -> dict[str, Path]:
    """By stem, the files of the first of these sub-folders that has any, or of the folder."""
    for place in (*places, ""):
        if files := list_files(folder / place, suffixes):
            return {file.stem: file for file in files}
    return {}


def _images_and_labels(folder: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    images = _files(folder, ("JPEGImages", "images"), IMAGE_SUFFIXES)
    return images, _files(folder, ("Annotations", "annotations", "labels"), _XML)


def is_in(folder: Path) -> bool:
    """A folder with YOLO's text files too is left to that reader."""
    images, labels = _images_and_labels(folder)
    texts = _files(folder, ("labels",), TEXT)
    return bool(images.keys() & labels.keys()) and not images.keys() & texts.keys()


def split_lists(folder: Path) -> list[Path]:
    """The files that list each split's images. VOC's own `car_train.txt` are for classifiers."""
    return [file for file in list_files(folder / "ImageSets/Main", TEXT) if "_" not in file.stem]


def read(folder: Path, split_list: Path | None) -> LabelledSet:
    """Read the listed images, or all of them."""
    images, labels = _images_and_labels(folder)
    problems: list[str] = []
    # Every split is parsed, so that each has the same classes.
    parsed = {stem: _objects(file, problems) for stem, file in labels.items()}
    found = {name for objects in parsed.values() for name, _ in objects or ()}
    names = tuple(sorted(name for name in found if name.lower() != _IGNORED_REGION))
    stems = [line for _, line in numbered_lines(split_list)] if split_list else images | labels
    labelled = []
    for stem in stems:
        if stem not in images:
            problems.append(f"{labels.get(stem, f'{split_list}: {stem}')}: has no image")
        elif stem not in labels:
            problems.append(f"{images[stem]}: has no label file")
        elif (objects := parsed[stem]) is not None and (
            size := readable_size(images[stem], problems)
        ):
            rows = [
                row._replace(class_index=names.index(name))
                if name in names
                else row._replace(ignored=True)
                for name, row in objects
            ]
            labelled.append(labelled_image(images[stem], *size, rows))
    return LabelledSet(folder.absolute().name, names, tuple(labelled), tuple(problems))


def _objects(file: Path, problems: list[str]) -> list[tuple[str, Row]] | None:
    """Each object's class name and box, or None if the file cannot be used."""
    if file.stat().st_size > MAX_TEXT_MB << 20:
        raise UavdetError(f"{file} is over the limit of {MAX_TEXT_MB} MB for such a file; split it")
    try:
        root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        problems.append(f"{file}: not valid XML ({error}); save it as UTF-8")
        return None
    if root.tag != "annotation":
        problems.append(f"{file}: starts with <{root.tag}>, not Pascal VOC's <annotation>")
        return None
    elements, objects = root.findall("object"), []
    check_count(elements, file)
    for number, element in enumerate(elements, 1):
        name = element.findtext("name", "").strip()
        corners = [element.findtext(f"bndbox/{corner}", "") for corner in _CORNERS]
        # VOC's protocol counts a difficult object neither way.
        difficult = element.findtext("difficult", "").strip() == "1"
        try:
            if not (name and all(corners)):
                raise ValueError(f"expected a name and a bndbox with {', '.join(_CORNERS)}")
            x1, y1, x2, y2 = numbers(corners)
            objects.append((name, checked(Row(x1, y1, x2, y2, EVERY_CLASS, difficult))))
        except ValueError as error:
            problems.append(f"{file}: object {number}: {error}")
    return objects
