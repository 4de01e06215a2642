"""Saved predictions: a text file for each image, and COCO's list of results."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uavdet_ros.datasets.formats import visdrone, yolo
from uavdet_ros.datasets.formats.rows import TEXT, ParseRow, box_lines, numbers
from uavdet_ros.datasets.formats.yolo_rows import row_parser
from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import list_files
from uavdet_ros.perception.detections import Detections

COCO_FILE = "coco_results.json"


def file_stems(names: Sequence[str]) -> list[str]:
    """What each frame's file is called: an image's own stem, or else the frame's index."""
    numbered = (re.search(r"#([0-9]+)$", name) for name in names)
    stems = [
        n[1].zfill(6) if n else Path(name).stem for name, n in zip(names, numbered, strict=True)
    ]
    for stem, count in Counter(stems).most_common(1):
        if count > 1:
            raise UavdetError(f"{count} images are named {stem!r}; give each a name of its own")
    return stems


def read_predictions(
    folder: Path, data: LabelledSet
) -> tuple[tuple[str, ...], dict[str, Detections]]:
    """Class names, and the detections of each image that has a file, by the image's path.

    Class numbers refer to the folder's classes.txt, or else to the data set's own list.
    """
    if not folder.is_dir():
        raise UavdetError(f"{folder} is not a folder; give one with a .txt file for each image")
    names = yolo.classes(folder).names if yolo.names_file_in(folder) else data.class_names
    files = {file.stem: file for file in list_files(folder, TEXT)}
    stems = file_stems([str(image.path) for image in data.images])
    found = {
        str(image.path): _read_file(files[stem], image, names)
        for image, stem in zip(data.images, stems, strict=True)
        if stem in files
    }
    if not found:
        raise UavdetError(f"no file in {folder} is named after an image; expected {stems[0]}.txt")
    return names, found


def _read_file(file: Path, image: LabelledImage, names: tuple[str, ...]) -> Detections:
    rows, parse = [], row_parser(range(len(names)))
    for number, line in box_lines(file):
        try:
            is_visdrone = visdrone.is_row(line)
            row = _visdrone_row(line, names) if is_visdrone else _yolo_row(line, image, parse)
            if row and (row[2] < row[0] or row[3] < row[1]):
                raise ValueError("the box has a negative size")
        except ValueError as error:
            raise UavdetError(f"{file}:{number}: {error}; correct the row") from error
        if row:
            rows.append(row)
    table = np.array(rows, np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 5], table[:, 4].astype(np.int32))


def _visdrone_row(line: str, names: tuple[str, ...]) -> tuple[float, ...] | None:
    x, y, w, h, score, category = visdrone.split_row(line)
    if category == score == 0 or (names == visdrone.CLASS_NAMES and category == visdrone.OTHERS):
        return None
    if category not in range(1, len(names) + 1):
        raise ValueError(f"class {category:g} is not one of the data set's, 1 to {len(names)}")
    return x, y, x + w, y + h, category - 1, score


def _yolo_row(line: str, image: LabelledImage, parse: ParseRow) -> tuple[float, ...]:
    *box, score = line.split()
    if len(box) != 5:
        raise ValueError(
            f"expected x,y,w,h,score,class or class cx cy w h score, found {line[:60]!r}"
        )
    row = parse(" ".join(box), image.width, image.height)
    assert row is not None
    return *row[:5], *numbers([score])


def write_predictions(
    folder: Path,
    class_names: Sequence[str],
    detections: Mapping[str, Detections],
    data: LabelledSet | None,
) -> None:
    """Write VisDrone's result files and COCO's. The data set's classes lead `class_names`."""
    image_ids = {str(image.path): image.coco_id for image in data.images} if data else {}
    category_ids = (data and data.coco_category_ids) or range(1, len(class_names) + 1)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / COCO_FILE).open("w") as coco:
        coco.write("[")
        separator = ""
        for name, stem in zip(detections, file_stems(list(detections)), strict=True):
            image_id = stem if image_ids.get(name) is None else image_ids[name]
            rows = _rows(detections[name])
            lines = (f"{x},{y},{w},{h},{score},{k + 1},-1,-1\n" for (x, y, w, h), score, k in rows)
            (folder / f"{stem}.txt").write_text("".join(lines))
            for bbox, score, index in rows:
                if index < len(category_ids):
                    result = {"image_id": image_id, "category_id": category_ids[index]}
                    coco.write(separator + json.dumps({**result, "bbox": bbox, "score": score}))
                    separator = ",\n"
        coco.write("]\n")
        listing = "".join(f"{name}\n" for name in class_names)
        (folder / yolo.NAMES_FILE).write_text(listing, encoding="utf-8")


def _rows(found: Detections) -> list[tuple[Any, float, int]]:
    xyxy = found.xyxy.astype(np.float64)
    xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).round(3)
    scores = found.scores.astype(np.float64).round(8)
    return list(zip(xywh.tolist(), scores.tolist(), found.classes.tolist(), strict=True))
