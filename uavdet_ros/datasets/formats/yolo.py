"""YOLO sets: `labels/NAME.txt` for each image, described by a YAML file or Darknet's `obj.data`."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from uavdet_ros.datasets.file_names import (
    Finder,
    child,
    names_split,
    pair,
    path_parts,
)
from uavdet_ros.datasets.formats.rows import (
    TEXT,
    ParseRow,
    class_name,
    numbered_lines,
    read_images,
    read_text,
)
from uavdet_ros.datasets.formats.yolo_rows import row_parser
from uavdet_ros.datasets.labelled import LabelledSet, NoSuchSplit
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, is_hidden, list_files

DESCRIPTIONS = frozenset({".yaml", ".yml", ".data"})
NAMES_FILE = "classes.txt"
_NAMES_FILES = (NAMES_FILE, "obj.names", "_darknet.labels")
_IMAGE_FOLDERS = ("images", "jpegimages")
_MAX_YAML_MB = 1


class Classes(NamedTuple):
    names: tuple[str, ...]
    parse: ParseRow


def _load(file: Path) -> dict[str, Any]:
    text = read_text(file, _MAX_YAML_MB)
    if file.suffix.lower() == ".data":
        pairs = (line.partition("=") for line in text.splitlines())
        return {key.strip(): value.strip() for key, equals, value in pairs if equals}
    try:
        # BaseLoader leaves all as text, so a class may be called "no" or "01".
        description = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UavdetError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    return description if isinstance(description, dict) else {}


def description_in(folder: Path) -> Path | None:
    """The folder's YAML file that lists class names, or else its `obj.data`."""
    found = [
        file for file in list_files(folder, DESCRIPTIONS - {".data"}) if "names" in _load(file)
    ]
    if len(found) > 1:
        raise UavdetError(f"{folder} describes several sets; give one, such as {found[0]}")
    return next((file for file in (*found, child(folder, "obj.data")) if file.is_file()), None)


def names_file_in(folder: Path) -> Path | None:
    files = (child(folder, name) for name in _NAMES_FILES)
    return next((file for file in files if file.is_file()), None)


def _described_classes(file: Path) -> Classes:
    description = _load(file)
    names, shape = description.get("names"), description.get("kpt_shape", ["0", "0"])
    if isinstance(names, str) and (listed := Finder(file.parent).find(names)) and listed.is_file():
        return _listed_classes(listed)
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not (names and isinstance(names, list) and all(isinstance(n, str) for n in names)):
        raise UavdetError(f"{file} has no usable `names`; list the classes, numbered from 0")
    if not (isinstance(shape, list) and [str(each).isdecimal() for each in shape] == [True] * 2):
        raise UavdetError(f"{file} has no usable `kpt_shape`; give two numbers, such as [17, 3]")
    try:
        names = [class_name(name) for name in names]
    except ValueError as error:
        raise UavdetError(f"{file}: {error}; correct `names`") from error
    return Classes(tuple(names), row_parser(range(len(names)), int(shape[0]) * int(shape[1])))


def _listed_classes(file: Path) -> Classes:
    """Label Studio numbers its classes in `notes.json`, and not always by their lines."""
    names = tuple(class_name(line) for _, line in numbered_lines(file))
    if not names:
        raise UavdetError(f"{file} is empty; list the classes in it, one on each line")
    class_ids: Sequence[int] = range(len(names))
    notes = file.with_name("notes.json")
    if notes.is_file() and '"categories"' in (text := read_text(notes)):
        try:
            noted = [
                (str(each["name"]), int(each["id"])) for each in json.loads(text)["categories"]
            ]
        except (LookupError, TypeError, ValueError) as error:
            raise UavdetError(f"{notes} is damaged ({error!r}); export it again") from error
        if (in_notes := [number for _, number in noted]) != list(range(len(noted))):
            if len(noted) != len(names):
                raise UavdetError(f"{notes} and {file} list different classes; export them again")
            class_ids = in_notes
    return Classes(names, row_parser(class_ids))


def classes(labels: Path) -> Classes:
    """Those of the list of names or the description nearest above a folder of labels."""
    for folder in (labels, *labels.absolute().parents[:2]):
        if file := names_file_in(folder):
            return _listed_classes(file)
        if file := description_in(folder):
            return _described_classes(file)
    raise UavdetError(f"{labels} has no class names; list them in {labels / NAMES_FILE}")


def label_files(files: Iterable[Path]) -> list[Path]:
    """Without the other text files that tools put beside them."""
    return [
        file
        for file in files
        if file.name.lower() != NAMES_FILE and not file.name.lower().startswith("readme")
    ]


def _label_folder(images: Path) -> Path:
    """`labels` in place of the last `images` in the path, or else the folder itself."""
    for folder in (images, *images.parents):
        if folder.name.lower() in _IMAGE_FOLDERS:
            mirror = child(folder.parent, "labels")
            for part in images.relative_to(folder).parts:
                mirror = child(mirror, part)
            return mirror
    return images


def _strays_near(folders: Collection[Path]) -> Iterator[Path]:
    """The labels with no image in the other sub-folders of these image folders' splits."""
    tops = (
        next(each for each in (folder, *folder.parents) if _is_top(each))
        for folder in folders
        if _label_folder(folder) != folder
    )
    for top in dict.fromkeys(tops):
        mirror = _label_folder(top)
        for labels in dict.fromkeys(f.parent for f in list_files(mirror, TEXT, recursive=True)):
            folder = reduce(child, labels.relative_to(mirror).parts, top)
            if folder not in folders:
                with suppress(UavdetError):  # an ambiguous name matters only where it is read
                    yield from pair(list_files(folder, IMAGE_SUFFIXES), list_files(labels, TEXT))[1]


def _is_top(folder: Path) -> bool:
    return folder.name.lower() in _IMAGE_FOLDERS or bool(names_split(folder.name))


def read(name: str, places: Sequence[Path], known: Classes, problems: list[str]) -> LabelledSet:
    """Read these images and folders. An image with no label file has no objects, by custom."""
    trees = dict.fromkeys(place for place in places if place.is_dir())
    files = [
        file
        for place in places
        for file in (
            list_files(place, IMAGE_SUFFIXES, recursive=True) if place in trees else [place]
        )
    ]
    pairs: dict[Path, Path] = {}
    unmatched = [
        file
        for t in trees
        for file in list_files(_label_folder(t.absolute()), TEXT, recursive=True)
    ]
    unmatched += _strays_near(dict.fromkeys(p.absolute().parent for p in places if p not in trees))
    matched: set[Path] = set()
    for folder in dict.fromkeys(file.absolute().parent for file in files):
        images, mirror = list_files(folder, IMAGE_SUFFIXES), _label_folder(folder)
        for place in dict.fromkeys((folder, mirror)):
            found, lonely = pair(images, label_files(list_files(place, TEXT)))
            pairs |= found
            matched.update(found.values())
            unmatched += lonely if place == mirror else []
    problems += [
        f"{file}: has no image"
        for file in label_files(dict.fromkeys(unmatched))
        if file not in matched and _has_rows(file)
    ]
    labelled = [(file, pairs.get(file.absolute())) for file in dict.fromkeys(files)]
    return LabelledSet(
        name, known.names, read_images(labelled, known.parse, problems), (*problems,)
    )


def _has_rows(file: Path) -> bool:
    """Whether it starts as a label file does, and not as a list of images or a note."""
    with file.open("rb") as stream:
        first = stream.read(80).translate(None, b"\0\xef\xbb\xbf\xfe\xff").split()[:1]
    return bool(first) and first[0].replace(b".", b"").isdigit()


def read_described(file: Path, split: str) -> LabelledSet:
    description, known = _load(file), _described_classes(file)
    # CVAT names the keys after a project's subsets, such as `Train`, `Validation` or `day`.
    subsets = {
        key: value if isinstance(value, list) else [value]
        for key, value in description.items()
        if value
        and key != "names"
        and (key == split or names_split(key) or str(value).endswith(".txt"))
    }
    keys = [split] if split in subsets else [key for key in subsets if names_split(key, split)]
    if not (keys or any(map(names_split, subsets))):
        keys = list(subsets)
    if not keys:
        others = f", or choose the split {' or '.join(subsets)}" if subsets else ""
        raise NoSuchSplit(f"{file} has no `{split}`; name that split's image folder there{others}")
    # Path.expanduser raises if the file was written by a user whom this machine lacks.
    base = os.path.expanduser(str(description.get("path", "")).replace("\\", "/"))  # noqa: PTH111
    roots = (file.parent / base, file.parent)
    finder = Finder(next((root for root in roots if root.is_dir()), file.parent))
    places: list[Path] = []
    problems: list[str] = []
    for key, entry in ((name, str(each)) for name in keys for each in subsets[name]):
        place = _place(entry, roots, finder)
        if place and place.suffix.lower() in TEXT and place.is_file():
            places += _listed_images(place, roots, problems)
        elif place:
            places.append(place)
        elif Path(entry).suffix.lower() in IMAGE_SUFFIXES:
            problems.append(f"{file}: {entry}: has no image")
        else:
            raise UavdetError(
                f"{file}: {roots[0] / entry} does not exist; correct `{key}`, or remove that line"
            )
    return read(f"{file.absolute().parent.name} {split}", places, known, problems)


def _place(entry: str, roots: Sequence[Path], finder: Finder) -> Path | None:
    """The folder, list or image that a split names."""
    entry = entry.replace("\\", "/")
    # Roboflow writes "../train/images" for a folder that lies beside the file.
    places = [root / text for text in (entry.removeprefix("../"), entry) for root in roots]
    if place := next((place for place in places if place.exists()), None):
        return place
    place, parts = finder.find(entry), path_parts(entry)
    # Any `images` folder would do for the end of `valid/images`.
    if place and place.name.lower() == "images" and len(parts) > 1:
        return place if place.absolute().parent.name.lower() == parts[-2].lower() else None
    return place


def _listed_images(listing: Path, roots: Sequence[Path], problems: list[str]) -> list[Path]:
    finders = [Finder(root) for root in dict.fromkeys((listing.parent, *roots))]
    images = []
    for number, line in numbered_lines(listing):
        if any(is_hidden(part) for part in path_parts(line)[-2:] if part != ".."):
            continue
        if image := next(filter(None, (finder.find(line) for finder in finders)), None):
            images.append(image)
        else:
            problems.append(f"{listing}:{number}: {line}: has no image")
    return images
