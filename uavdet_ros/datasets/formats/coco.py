"""COCO: one JSON file of images, categories and annotations."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from uavdet_ros.datasets.file_names import image_finder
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
    turned,
)
from uavdet_ros.datasets.labelled import LabelledSet

NEEDS = "images with id and file_name, categories with id and name, and annotations"


def read(file: Path, content: dict[str, Any]) -> LabelledSet:
    categories = _classes(content)
    indices = {category["id"]: index for index, category in enumerate(categories)}
    image_ids = {entry["id"] for entry in content["images"]}
    problems: list[str] = []
    rows: dict[Any, list[Row]] = defaultdict(list)
    for number, annotation in enumerate(content["annotations"]):
        try:
            if annotation["image_id"] not in image_ids:
                raise ValueError(f"no image has the id {annotation['image_id']!r}")
            if annotation["category_id"] not in indices:
                raise ValueError(f"no category has the id {annotation['category_id']!r}")
            row = _row(annotation, indices[annotation["category_id"]])
            rows[annotation["image_id"]].append(checked(row))
        except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
            note(problems, f"{file}: annotations[{number}]", error)

    names = [str(entry["file_name"]) for entry in content["images"]]
    finder = image_finder(file, names)
    images = []
    for entry, name in zip(content["images"], names, strict=True):
        check_count(rows[entry["id"]], f"{name} in {file}")
        stated = [entry.get(side) for side in ("width", "height")]
        if found := named_image(finder, file, name, stated, problems):
            images.append(replace(labelled_image(*found, rows[entry["id"]]), coco_id=entry["id"]))
    class_names = tuple(class_name(category["name"]) for category in categories)
    return LabelledSet(file.stem, class_names, tuple(images), tuple(problems), tuple(indices))


def _classes(content: dict[str, Any]) -> list[dict[str, Any]]:
    """Without the parent of all the others that Roboflow lists first, unless a box has it."""
    categories = sorted(content["categories"], key=lambda category: category["id"])
    if len(categories) > 1 and categories[0].get("supercategory") == "none":
        parent, *others = categories
        used = (each.get("category_id") for each in content["annotations"] if type(each) is dict)
        if all(c.get("supercategory") == parent["name"] for c in others) and (
            parent["id"] not in used
        ):
            return others
    return categories


def _row(annotation: dict[str, Any], class_index: int) -> Row:
    attributes = annotation.get("attributes")
    facts = {**attributes, **annotation} if isinstance(attributes, dict) else annotation
    check_unscored(facts)
    outline = annotation.get("segmentation")
    if not annotation.get("bbox") and outline and isinstance(outline, list):
        row = around(numbers([value for polygon in outline for value in polygon]), class_index)
    elif len(annotation["bbox"]) == 5:
        raise ValueError("bbox has a fifth value, a rotation in unknown units; export its corners")
    else:
        x, y, w, h = numbers(annotation["bbox"])
        row = turned(Row(x, y, x + w, y + h, class_index), facts.get("rotation"))
    return row._replace(ignored=bool(int(annotation.get("iscrowd") or 0)))
