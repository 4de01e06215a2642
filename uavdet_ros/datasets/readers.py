"""Reading a labelled data set, whichever format it is in."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from uavdet_ros.datasets.file_names import SPLITS, child, names_split
from uavdet_ros.datasets.formats import cvat, dota, json_files, visdrone, voc, yolo
from uavdet_ros.datasets.formats.rows import TEXT, paired, read_images
from uavdet_ros.datasets.labelled import LabelledSet, NoSuchSplit
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files
from uavdet_ros.paths import cache_dir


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
            "file, a COCO or Label Studio JSON file, or CVAT's annotations.xml"
        )
    is_sound = found.images and not (needs_boxes or found.problems)
    if not (is_sound or any(len(image.xyxy) for image in found.images)):
        why = found.problems[0] if found.problems else "no image has a label"
        why = why if found.images or found.problems else "it has no image in that split"
        raise UavdetError(f"{path} has no usable box; {why}")
    return found


def _read(path: Path, split: str) -> LabelledSet | None:
    suffix = path.suffix.lower()
    if path.is_dir():
        return _read_folder(path, split) or _read_split(path, split)
    if suffix in yolo.DESCRIPTIONS:
        return yolo.read_described(path, split)
    if suffix == ".zip":
        return _read(_unzipped(path), split)
    if suffix == ".xml":
        return cvat.read(path, split)
    return json_files.read(path) if suffix in json_files.JSON else None


def _read_folder(folder: Path, split: str) -> LabelledSet | None:
    name = folder.absolute().name
    images, annotations, labels, corners = (
        child(folder, inner) for inner in ("images", "annotations", "labels", "labelTxt")
    )
    problems: list[str] = []
    if list_files(annotations, TEXT):
        found = read_images(paired(images, annotations, problems), visdrone.parse_row, problems)
        return LabelledSet(name, visdrone.CLASS_NAMES, found, tuple(problems))
    if corners.is_dir():
        pairs = paired(images, corners, problems)
        names = dota.class_names(file for _, file in pairs)
        found = read_images(pairs, dota.row_parser(names), problems)
        return LabelledSet(name, names, found, tuple(problems))
    if description := yolo.description_in(folder):
        return yolo.read_described(description, split)
    if voc.is_in(folder):
        return voc.read(folder, _split_of(voc.split_lists(folder), split))
    if (xml := child(folder, cvat.FILE)).is_file():
        return cvat.read(xml, split)
    if labels.is_dir():
        place = _split_of(_children(images), split) or images
        if not list_files(place, IMAGE_SUFFIXES, recursive=True):
            raise UavdetError(f"{labels} has no images; export them too, or put them in {place}")
        return yolo.read(name, [place], yolo.classes(labels), problems)
    if yolo.names_file_in(folder) and (stills := list_files(folder, IMAGE_SUFFIXES)):
        return yolo.read(name, stills, yolo.classes(folder), problems)
    files = list_files(annotations, json_files.JSON) or [
        file for file in list_files(folder, json_files.JSON) if json_files.has_labels(file)
    ]
    files = [file for file in files if file.name.startswith("instances")] or files
    if file := _split_of(files, split):
        return json_files.read(file)
    if len(files) > 1:
        json_files.read(files[0])  # says so if they are of a kind that is not read
        raise UavdetError(f"{folder} has several label files; give one, such as {files[0]}")
    if files:
        return json_files.read(files[0])
    split_xml = _split_of(cvat.files_in(folder), split)
    return cvat.read(split_xml, split) if split_xml else None


def _read_split(folder: Path, split: str) -> LabelledSet | None:
    children = _children(folder)
    if len(children) == 1 and children[0].stem == folder.name:  # an archive's own top folder
        return _read(children[0], split)
    chosen = _split_of(children, split)
    return _read(chosen, split) if chosen else None


def _children(folder: Path) -> list[Path]:
    """Sub-folders, and archives that are not unpacked beside themselves."""
    return [
        path
        for path in sorted(folder.glob("[!._]*"))
        if path.is_dir() or (path.suffix.lower() == ".zip" and not path.with_suffix("").is_dir())
    ]


def _split_of(paths: Sequence[Path], split: str) -> Path | None:
    """The one path named for this split, or None if none is named for any split."""

    def named(split: str) -> list[Path]:
        return [path for path in paths if names_split(path.stem, split)]

    found = named(split)
    if len(found) == 1:
        return found[0]
    if others := found or [path for other in SPLITS for path in named(other)]:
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
                for member in file.infolist():  # some Windows archivers write their own separator
                    member.filename = member.filename.replace("\\", "/")
                file.extractall(Path(scratch, "contents"), file.infolist())
                Path(scratch, "contents").rename(folder)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise UavdetError(
                f"{archive} is not a whole zip file ({error}); download or copy it again"
            ) from error
        except RuntimeError as error:  # a password, or the Deflate64 of Windows' large archives
            raise UavdetError(
                f"{archive} is encrypted, or compressed in a way that is not read; unpack it, "
                "and give the folder"
            ) from error
        except OSError:
            if not folder.exists():  # else another process unpacked it at the same time
                raise
    children = _children(folder)
    return children[0] if len(children) == len(list(folder.glob("[!._]*"))) == 1 else folder
