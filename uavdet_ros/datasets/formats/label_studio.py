"""Label Studio's own JSON: a list of tasks, with shapes in percent of the image's size."""

from pathlib import Path
from typing import Any

from uavdet_ros.datasets.file_names import image_finder
from uavdet_ros.datasets.formats.rows import (
    Row,
    around,
    check_count,
    checked,
    class_name,
    labelled_image,
    note,
    numbers,
    readable_size,
    scored,
    size_fault,
    turned,
)
from uavdet_ros.datasets.labelled import EVERY_CLASS, LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES

NEEDS = "tasks with data and annotations"
_LABELS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_UNREAD = ("keypointlabels", "brushlabels", "videorectangle")


def read(file: Path, tasks: list[dict[str, Any]]) -> LabelledSet:
    """Only submitted annotations count: a task's predictions are a model's."""
    if any("annotation_id" in task for task in tasks):
        raise UavdetError(f"{file} is Label Studio's JSON-MIN, which is not read; export as JSON")
    chosen = [_results(task) for task in tasks]
    if all(each is None for each in chosen) and any(task.get("predictions") for task in tasks):
        raise scored(file, "no task has a submitted annotation")
    names = [_image_name(task["data"]) for task in tasks]
    classes = sorted({name for each in chosen for result in each or () for name in _names(result)})
    finder = image_finder(file, names)
    problems: list[str] = []
    images = []
    for name, results in zip(names, chosen, strict=True):
        if results is None:
            problems.append(f"{file}: {name}: has no submitted annotation")
        elif (path := finder.find(name)) is None:
            problems.append(f"{file}: {name}: has no image")
        elif size := readable_size(path, problems):
            check_count(results, f"{name} in {file}")
            if fault := next(filter(None, (_view_fault(each, size) for each in results)), None):
                problems.append(f"{path}: {fault}")
            else:
                rows = _rows(results, classes, size, f"{file}: {name}", problems)
                images.append(labelled_image(path, *size, rows))
    return LabelledSet(file.stem, tuple(classes), tuple(images), tuple(problems))


def _results(task: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Those of the annotation marked as ground truth, or else of the latest that was submitted."""
    done = [each for each in task.get("annotations", ()) if not each.get("was_cancelled")]
    done.sort(key=lambda each: (bool(each.get("ground_truth")), str(each.get("updated_at", ""))))
    return [result for result in done[-1]["result"] if "value" in result] if done else None


def _image_name(data: dict[str, Any]) -> str:
    texts = (value for value in data.values() if isinstance(value, str))
    named = (text for text in texts if Path(text).suffix.lower() in IMAGE_SUFFIXES)
    return str(data.get("image") or next(named, ""))


def _names(result: dict[str, Any]) -> list[str]:
    return [class_name(name) for key in _LABELS for name in result["value"].get(key, ())]


def _view_fault(result: dict[str, Any], size: tuple[int, int]) -> str | None:
    if result.get("image_rotation"):
        return (
            "was labelled with an image_rotation, which is not applied; "
            "label it without rotating it"
        )
    stated = [result.get(side) or 0 for side in ("original_width", "original_height")]
    fault = size_fault(stated, size)
    # Percentages hold for a smaller or larger copy of the image.
    return fault if fault and (stated[0] > stated[1]) != (size[0] > size[1]) else None


def _rows(
    results: list[dict[str, Any]],
    classes: list[str],
    size: tuple[int, int],
    where: str,
    problems: list[str],
) -> list[Row]:
    rows = []
    for number, result in enumerate(results, 1):
        try:
            if result.get("type") in _UNREAD and not result.get("parentID"):
                raise ValueError(f"{result['type']} are not read; draw a rectangle or a polygon")
            for name in _names(result):
                row = _shape(result["value"], size[0] / 100, size[1] / 100)
                rows.append(checked(row._replace(class_index=classes.index(name))))
        except (KeyError, TypeError, ValueError) as error:
            note(problems, f"{where}: region {number}", error)
    return rows


def _shape(value: dict[str, Any], across: float, down: float) -> Row:
    def pixels(x: Any, y: Any) -> list[float]:
        return [each * scale for each, scale in zip(numbers([x, y]), (across, down), strict=True)]

    if "points" in value:
        return around([each for x, y in value["points"] for each in pixels(x, y)], EVERY_CLASS)
    x, y = pixels(value["x"], value["y"])
    if "radiusX" in value:
        rx, ry = pixels(value["radiusX"], value["radiusY"])
        box = Row(x - rx, y - ry, x + rx, y + ry, EVERY_CLASS)
        return turned(box, value.get("rotation"), ellipse=True)
    w, h = pixels(value["width"], value["height"])
    return turned(Row(x, y, x + w, y + h, EVERY_CLASS), value.get("rotation"), about=(x, y))
