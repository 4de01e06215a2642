"""Telling apart the tools' JSON files, and reading those that hold a set's labels."""

import json
from pathlib import Path

from uavdet_ros.datasets.formats import coco, label_studio
from uavdet_ros.datasets.formats.rows import read_text, scored
from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.errors import UavdetError

JSON = frozenset({".json"})
MAX_JSON_MB = 1024  # COCO's own training labels are 450
_SIGNS = ('"annotations"', '"annotation_id"', '"category_id"', '"imagePath"', '"predictions"')


def has_labels(file: Path) -> bool:
    text = read_text(file, MAX_JSON_MB)
    return any(sign in text for sign in _SIGNS)


def read(file: Path) -> LabelledSet:
    kind, needs = "COCO", coco.NEEDS
    text = read_text(file, MAX_JSON_MB)
    try:
        content = json.loads(text)
        first = content[0] if isinstance(content, list) else content
        if isinstance(content, list) and ("data" in first or "annotation_id" in first):
            kind, needs = "Label Studio", label_studio.NEEDS
            return label_studio.read(file, content)
        if "imagePath" in first:
            raise UavdetError(
                f"{file} is in LabelMe's format, which is not read; convert it to COCO or YOLO"
            )
        if "annotations" not in first and '"score"' in text:
            raise scored(file, "it is a list of results")
        return coco.read(file, content)
    except json.JSONDecodeError as error:
        raise UavdetError(f"{file}:{error.lineno}: not valid JSON ({error.msg})") from error
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise UavdetError(
            f"{file} is not a {kind} label file ({error!r}); it needs {needs}"
        ) from error
