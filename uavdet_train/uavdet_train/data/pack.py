"""A compact copy of a data set, for carrying to a GPU machine: AVIF images and one label file."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_train.data.crops import labels_in_view
from uavdet_train.data.store import PACKED_SUFFIX, load_rgb

INDEX = "uavdet-pack.json"
LONG_SIDE = 1440
QUALITY = 52  # about 100 kB for a VisDrone image
TILE_QUALITY = 85
TILE_OVERLAP = 0.2


def write_pack(data: LabelledSet, folder: Path, tile: int | None = None) -> None:
    """Write `data` to a new folder: shrunk, or cut into overlapping tiles at its own scale."""
    if folder.exists():
        raise UavdetError(f"{folder} exists already; name a new folder for the pack")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        (unfinished := Path(scratch, "pack")).mkdir()
        _fill(unfinished, data, tile)
        unfinished.rename(folder)


def _fill(folder: Path, data: LabelledSet, tile: int | None) -> None:
    quality = TILE_QUALITY if tile else QUALITY

    def write(number: int, image: LabelledImage) -> list[dict[str, object]]:
        pixels = load_rgb(image, None if tile else LONG_SIDE)
        height, width = pixels.shape[:2]
        side, scale = tile or LONG_SIDE, (width / image.width, height / image.height)
        rows: list[dict[str, object]] = []
        for y, x in product(_starts(height, side), _starts(width, side)):
            part = Image.fromarray(pixels[y : y + side, x : x + side])
            name = f"{image.path.stem}_{number}-{x}-{y}{PACKED_SUFFIX}"
            part.save(folder / name, quality=quality, speed=9, max_threads=1)
            xyxy, numbers, ignored_xyxy = labels_in_view(image, scale, (-x, -y), part.size)
            rows.append(
                {
                    "file": name,
                    "width": part.width,
                    "height": part.height,
                    "xyxy": xyxy.round(2).tolist(),
                    "classes": image.classes[numbers].tolist(),
                    "ignored_xyxy": ignored_xyxy.round(2).tolist(),
                }
            )
        return rows

    with ThreadPoolExecutor() as pool:
        rows = list(chain(*pool.map(write, range(len(data.images)), data.images)))
    with atomic_path(folder / INDEX) as index:
        index.write_text(
            json.dumps({"name": data.name, "classes": data.class_names, "images": rows})
        )


def _starts(length: int, side: int) -> list[int]:
    last = max(0, length - side)
    return [*range(0, last, round(side * (1 - TILE_OVERLAP))), last]


def read_data(path: Path, split: str) -> LabelledSet:
    """Read a pack, or a split of any data set that `uavdet eval` reads."""
    if not (path / INDEX).is_file():
        return read_labelled(path, split, needs_boxes=False)
    try:
        index = json.loads((path / INDEX).read_bytes())
        images = tuple(
            LabelledImage(
                path / row["file"],
                row["width"],
                row["height"],
                np.array(row["xyxy"], np.float32).reshape(-1, 4),
                np.array(row["classes"], np.int32),
                np.array(row["ignored_xyxy"], np.float32).reshape(-1, 4),
            )
            for row in index["images"]
        )
        return LabelledSet(index["name"], tuple(index["classes"]), images, ())
    except (ValueError, KeyError, TypeError) as error:
        raise UavdetError(f"{path / INDEX} is damaged ({error}); pack the data again") from error
