"""Choosing the images that a run trains on and those that it is scored on."""

import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from uavdet_ros.datasets.labelled import EVERY_CLASS, LabelledSet, NoSuchSplit
from uavdet_ros.errors import UavdetError
from uavdet_train.data.pack import read_data

HELD_OUT_SHARE = 0.05


def hold_out(data: LabelledSet) -> tuple[LabelledSet, LabelledSet]:
    """Split off whole clips, since frames of one clip look alike.

    A clip is the files whose names agree up to the first underscore. Where every clip is too
    long, the last images are taken.
    """
    clips = [image.path.stem.partition("_")[0] for image in data.images]
    lengths, room = Counter(clips), round(HELD_OUT_SHARE * len(clips))
    chosen: set[str] = set()
    left = room
    for clip in random.Random(0).sample(sorted(lengths), len(lengths)):
        if lengths[clip] <= min(left, room / 4):
            chosen.add(clip)
            left -= lengths[clip]
    held = [clip in chosen if chosen else i >= len(clips) - room for i, clip in enumerate(clips)]
    parts = [
        replace(data, images=tuple(i for i, h in zip(data.images, held, strict=True) if h == side))
        for side in (False, True)
    ]
    return parts[0], parts[1]


def _in_classes(val: LabelledSet, names: tuple[str, ...]) -> LabelledSet:
    """Some formats list only the classes that a split has. Its others become ignored regions."""
    known = {key(name): i for key in (str.casefold, str) for i, name in enumerate(names)}
    places = [known.get(name, known.get(name.casefold(), EVERY_CLASS)) for name in val.class_names]
    if set(places) == {EVERY_CLASS}:
        raise UavdetError(
            f"the validation classes {val.class_names} are none of the training classes {names}; "
            "give both sets the same names"
        )
    table = np.array([*places, EVERY_CLASS], np.int32)
    images = []
    for image in val.images:
        classes = table[image.classes]
        kept = classes != EVERY_CLASS
        images.append(
            replace(
                image,
                xyxy=image.xyxy[kept],
                classes=classes[kept],
                ignored_xyxy=np.concatenate([image.ignored_xyxy, image.xyxy[~kept]]),
                ignored_classes=np.concatenate([table[image.ignored_classes], classes[~kept]]),
            )
        )
    lacking = [n for n, place in zip(val.class_names, places, strict=True) if place == EVERY_CLASS]
    problems = [f"{val.name}: its class {name} is not one to train on" for name in lacking]
    return LabelledSet(val.name, names, tuple(images), (*val.problems, *problems))


def train_and_val(path: Path, val_path: Path | None) -> tuple[LabelledSet, LabelledSet | None]:
    """Score on `val_path`, or else the set's own validation split, or else held-out clips."""
    train = read_data(path, "train")
    try:
        val = read_data(val_path or path, "val")
    except NoSuchSplit:
        if val_path:
            raise
        val = train
    if not val_path and val.images[0].path in {image.path for image in train.images}:
        train, val = hold_out(train)
    if val.class_names != train.class_names:
        val = _in_classes(val, train.class_names)
    if any(len(image.classes) for image in val.images):
        return train, val
    return replace(train, problems=tuple(dict.fromkeys(train.problems + val.problems))), None
