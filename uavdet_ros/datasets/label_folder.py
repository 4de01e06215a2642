"""A folder of label files as the truth for frames that are not files: a bag's or a video's."""

from collections.abc import Sequence
from pathlib import Path

from uavdet_ros.datasets.file_names import child
from uavdet_ros.datasets.formats import dota, visdrone, yolo
from uavdet_ros.datasets.formats.rows import (
    TEXT,
    ParseRow,
    labelled_image,
    numbered_lines,
    read_rows,
)
from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import list_files
from uavdet_ros.media.source import FrameFacts


def read_label_folder(
    folder: Path, frames: Sequence[FrameFacts], frame_count: int, name: str
) -> LabelledSet:
    """Files are matched by stamp, or in order if there are as many as `frame_count`.

    That count includes the frames that could not be read.
    """
    places = (
        child(folder, name) for name in ("annotations", "labels", "labelTxt", "obj_train_data")
    )
    folder = next((place for place in places if list_files(place, TEXT)), folder)
    files = yolo.label_files(list_files(folder, TEXT))
    if not files:
        raise UavdetError(f"{folder} has no .txt label file; give the folder that has them")
    names, parse = _format(folder, files)
    problems: list[str] = []
    images = []
    for frame, file in _matched(frames, frame_count, files).items():
        size = frame.width, frame.height
        rows = read_rows(file, parse, size, problems)
        images.append(labelled_image(Path(frame.name), *size, rows))
    return LabelledSet(name, names, tuple(images), tuple(problems))


def _matched(
    frames: Sequence[FrameFacts], frame_count: int, files: list[Path]
) -> dict[FrameFacts, Path]:
    stamps = {_stamp_ns(file.stem): file for file in files}
    by_stamp = {frame: stamps[frame.stamp_ns] for frame in frames if frame.stamp_ns in stamps}
    # A file numbered 0 is also, by chance, the stamp of a video's first frame.
    if any(frame.stamp_ns for frame in by_stamp):
        return by_stamp
    if len(files) != frame_count:
        raise UavdetError(
            f"the {len(files)} label files in {files[0].parent} match none of the {frame_count} "
            f"frames; give one for each frame, or name them by stamp, as {frames[-1].stamp_ns}.txt"
        )
    return {frame: files[frame.position] for frame in frames}


def _stamp_ns(stem: str) -> int:
    """`1700000000100000000` or `1700000000.1`; -1 for any other name."""
    whole, dot, fraction = stem.partition(".")
    digits = whole + fraction.ljust(9, "0") if dot else whole
    return int(digits) if digits.isdecimal() else -1


def _format(folder: Path, files: list[Path]) -> tuple[tuple[str, ...], ParseRow]:
    first = next((line for file in files for _, line in numbered_lines(file)), ",")
    fields = first.split()
    if first.startswith(dota.HEADINGS) or (len(fields) in (9, 10) and fields[8][0].isalpha()):
        names = dota.class_names(files)
        return names, dota.row_parser(names)
    if visdrone.is_row(first):
        return visdrone.CLASS_NAMES, visdrone.parse_row
    return yolo.classes(folder)
