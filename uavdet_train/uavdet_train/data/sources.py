"""From the paths and options of `fit` to a mix."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.datasets.readers import NotLabelled
from uavdet_ros.errors import UavdetError
from uavdet_train.clock import Clock
from uavdet_train.data.class_names import correspond, parse_renames
from uavdet_train.data.frames import read_frames
from uavdet_train.data.mix import Kind, Mix, Part
from uavdet_train.data.splits import train_and_val

_PROBLEMS_SHOWN = 5
_LARGE_IMAGE_PX, _SMALLEST_OBJECT_PX = 2560, 4


def read_mix(
    data: Sequence[Path],
    empty: Sequence[Path] = (),
    val: Path | None = None,
    shares: Sequence[str] = (),
    renames: Sequence[str] = (),
    teacher_classes: Sequence[str] = (),
    clock: Clock | None = None,
) -> Mix:
    """`val` goes with the first set. Unlabelled frames need a teacher, given by its classes."""
    sets: list[tuple[Kind, LabelledSet, LabelledSet | None]] = []
    clock = clock or Clock()
    tell = clock.say
    for path in data:
        clock.begin(f"reading {path}")
        try:
            sets.append(("labelled", *train_and_val(path, None if sets else val)))
        except NotLabelled as error:
            if val and not sets:
                raise
            if not teacher_classes:
                hint = "frames with no labels need --teacher, or --empty if nothing is in them"
                raise UavdetError(f"{error}; {hint}") from error
            sets.append(("unlabelled", read_frames(path), None))
    for path in empty:
        clock.begin(f"reading {path}")
        sets.append(("empty", read_frames(path), None))
    # Sets go by the last part of their path, or by all of it where two end alike.
    paths = [*data, *empty]
    ends = [path.absolute().name for path in paths]
    titles = [end if ends.count(end) == 1 else str(p) for p, end in zip(paths, ends, strict=True)]

    named = [(title, each[1].class_names) for title, each in zip(titles, sets, strict=True)]
    if not any(names for _, names in named):
        named.append(("teacher", tuple(teacher_classes)))
    class_names, meanings = correspond(named, parse_renames(renames))
    parts = [
        Part.of(train, kind, table, held_out)
        for (kind, train, held_out), table in zip(sets, meanings, strict=False)
    ]
    if not teacher_classes and not any(len(e.xyxy) for part in parts for e in part.examples):
        raise UavdetError(f"{data[0]} has no box to learn from; check it with `uavdet-train data`")
    fractions = _fractions(titles, [len(part.examples) for part in parts], shares)

    for title, (kind, train, held_out), part, share in zip(
        titles, sets, parts, fractions, strict=True
    ):
        scored = len(held_out.images) if held_out else 0
        tell(
            f"{title} ({kind}): {len(train.images)} images to train on, {scored} to score on, "
            f"{share:.0%} of the crops"
        )
        for name, row in zip(train.class_names, part.meanings, strict=True):
            if (meant := [n for n, m in zip(class_names, row, strict=True) if m]) != [name]:
                tell(f"  {name} is {' or '.join(meant) or 'ignored'}")
        if problems := list(dict.fromkeys(train.problems + (held_out or train).problems)):
            tell(f"  {len(problems)} bad labels are left out; `uavdet-train data` lists a split's")
            tell("\n".join(f"    {problem}" for problem in problems[:_PROBLEMS_SHOWN]))
    shared = (replace(part, share=share) for part, share in zip(parts, fractions, strict=True))
    return Mix(class_names, tuple(shared))


def check_object_sizes(mix: Mix, input_size: int) -> None:
    """Refuse a set of large images whose usual object would shrink to less than one cell."""
    for part in mix.parts:
        sides = np.concatenate([[max(e.width, e.height)] * len(e.xyxy) for e in part.examples])
        xyxy = np.concatenate([example.xyxy for example in part.examples])
        if not len(sides) or np.median(sides) <= _LARGE_IMAGE_PX:
            continue
        size_px = np.median(np.sqrt((xyxy[:, 2:] - xyxy[:, :2]).prod(1)) * input_size / sides)
        if size_px < _SMALLEST_OBJECT_PX:
            raise UavdetError(
                f"the objects of {part.name} would shrink to {size_px:.1f} px at input size "
                f"{input_size}, which is too small to learn; cut its images into tiles with "
                f"`uavdet-train data DATA --pack FOLDER --tile {input_size}`, and train on those"
            )


def _fractions(titles: list[str], sizes: list[int], texts: Sequence[str]) -> list[float]:
    """Sets with no share given divide the rest by the square roots of their sizes."""
    given = {}
    for item in (item for text in texts for item in text.split(",")):
        title, _, number = item.rpartition("=")
        if title not in titles:
            raise UavdetError(f"cannot share {item!r}; write SET=0.2, SET of {', '.join(titles)}")
        try:
            given[title] = float(number)
        except ValueError:
            given[title] = math.nan
        if not 0 < given[title] <= 1:
            raise UavdetError(f"{title}'s share is {number!r}; give a fraction above 0, up to 1")
    roots = [0 if title in given else size**0.5 for title, size in zip(titles, sizes, strict=True)]
    left = round(1 - sum(given.values()), 6)
    if (left <= 0) if any(roots) else (left != 0):
        wanted = "less than 1, to leave some for the other sets" if any(roots) else "1"
        raise UavdetError(f"the shares add up to {1 - left:g}; make it {wanted}")
    return [
        given.get(title) or left * root / sum(roots)
        for title, root in zip(titles, roots, strict=True)
    ]
