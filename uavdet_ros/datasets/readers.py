"""Reading a labelled data set, whichever format it is in."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from uavdet_ros.datasets.formats import coco, dota, visdrone, voc, yolo
from uavdet_ros.datasets.formats.rows import TEXT, paired, read_images, read_text
from uavdet_ros.datasets.labelled import LabelledSet, NoSuchSplit
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files
from uavdet_ros.paths import cache_dir

_JSON = frozenset({".json"})
_SPLITS = {"val": ("val", "valid", "validation"), "train": ("train", "training"), "test": ("test",)}


class NotLabelled(UavdetError):
    """The path is in none of the label formats."""


def read_labelled(
    path: Path | str, split: str | None = None, needs_boxes: bool = True
) -> LabelledSet:
    """Read the set at `path`.

    Where it holds several splits, `split` chooses one (by default "val"). Where it is itself a
    single split, that one is read whatever `split` says.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise UavdetError(f"{path} does not exist; give a data set's folder, YAML or JSON file")
    try:
        found = _read(path, split or "val")
    except OSError as error:
        raise UavdetError(f"cannot read the data set {path}: {error}") from error
    if found is None:
        raise NotLabelled(
            f"{path} is not a labelled data set; give a folder with images/ beside annotations/ "
            "(VisDrone), labels/ (YOLO) or labelTxt/ (DOTA), a Pascal VOC folder, a YOLO YAML "
            "file or a COCO JSON file"
        )
    is_sound = found.images and not (needs_boxes or found.problems)
    if not (is_sound or any(len(image.xyxy) for image in found.images)):
        why = found.problems[0] if found.problems else "no image has a label"
        raise UavdetError(f"{path} has no usable box; {why}")
    return found


def _read(path: Path, split: str) -> LabelledSet | None:
    suffix = path.suffix.lower()
    if path.is_dir():
        return _read_folder(path, split) or _read_split(path, split)
    if suffix in yolo.YAML:
        return yolo.read_described(path, split)
    if suffix == ".zip":
        return _read(_unzipped(path), split)
    return coco.read(path) if suffix in _JSON else None


def _read_folder(folder: Path, split: str) -> LabelledSet | None:
    name, images = folder.absolute().name, folder / "images"
    problems: list[str] = []
    if list_files(folder / "annotations", TEXT):
        pairs = paired(images, folder / "annotations", problems)
        found = read_images(pairs, visdrone.parse_row, problems)
        return LabelledSet(name, visdrone.CLASS_NAMES, found, tuple(problems))
    if (folder / "labelTxt").is_dir():
        pairs = paired(images, folder / "labelTxt", problems)
        names = dota.class_names(labels for _, labels in pairs)
        found = read_images(pairs, dota.row_parser(names), problems)
        return LabelledSet(name, names, found, tuple(problems))
    if description := yolo.description_in(folder):
        return yolo.read_described(description, split)
    if voc.is_in(folder):
        return voc.read(folder, _split_of(voc.split_lists(folder), split))
    if (folder / "labels").is_dir():
        files = list_files(_split_of(_children(images), split) or images, IMAGE_SUFFIXES, True)
        return yolo.read(name, files, yolo.class_names(folder / "labels"))
    if (folder / yolo.NAMES_FILE).is_file():
        return yolo.read(name, list_files(folder, IMAGE_SUFFIXES), yolo.class_names(folder))
    files = list_files(folder / "annotations", _JSON) or [
        file for file in list_files(folder, _JSON) if _looks_like_coco(file)
    ]
    files = [file for file in files if file.name.startswith("instances")] or files
    if file := _split_of(files, split):
        return coco.read(file)
    if len(files) > 1:
        raise UavdetError(f"{folder} has several label files; give one, such as {files[0]}")
    return coco.read(files[0]) if files else None


def _looks_like_coco(file: Path) -> bool:
    return '"annotations"' in read_text(file, coco.MAX_JSON_MB)


def _read_split(folder: Path, split: str) -> LabelledSet | None:
    children = _children(folder)
    if len(children) == 1 and children[0].stem == folder.name:  # an archive's own top folder
        return _read(children[0], split)
    chosen = _split_of(children, split)
    return _read(chosen, split) if chosen else None


def _children(folder: Path) -> list[Path]:
    """Sub-folders, and archives that are not unpacked beside themselves."""
    return [
        child
        for child in sorted(folder.glob("[!._]*"))
        if child.is_dir() or (child.suffix.lower() == ".zip" and not child.with_suffix("").is_dir())
    ]


def _split_of(paths: Sequence[Path], split: str) -> Path | None:
    """The one path named for this split, or None if none is named for any split."""

    def named(split: str) -> list[Path]:
        words = set(_SPLITS.get(split, (split,)))
        return [p for p in paths if words.intersection(re.findall("[a-z]+", p.stem.lower()))]

    found = named(split)
    if len(found) == 1:
        return found[0]
    if others := found or [path for other in _SPLITS for path in named(other)]:
        listed = ", ".join(path.name for path in others)
        error = UavdetError if found else NoSuchSplit
        raise error(f"{paths[0].parent} has no single {split} split; give one of {listed}")
    return None


def _unzipped(archive: Path) -> Path:
    """The archive's contents, unpacked into the user's cache on first use."""
    status = archive.stat()
    folder = cache_dir() / "datasets" / f"{status.st_size}-{status.st_mtime_ns}" / archive.stem
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            with TemporaryDirectory(dir=folder.parent) as scratch, zipfile.ZipFile(archive) as file:
                file.extractall(Path(scratch, "contents"))
                Path(scratch, "contents").rename(folder)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise UavdetError(f"{archive} is not a whole zip ({error}); fetch it again") from error
        except OSError:
            if not folder.exists():  # else another process unpacked it at the same time
                raise
    children = _children(folder)
    return children[0] if len(children) == len(list(folder.glob("[!._]*"))) == 1 else folder
