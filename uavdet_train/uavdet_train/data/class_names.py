"""Which of the model's classes each class of a set means."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.class_kinds import VISDRONE_PEOPLE, VISDRONE_VEHICLES

Renames = Mapping[str, tuple[str, ...]]

# Common names for what VisDrone's list splits up.
COARSE = {"person": VISDRONE_PEOPLE, "vehicle": VISDRONE_VEHICLES}


def parse_renames(texts: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """From `OLD=NEW`, `OLD=NEW+OTHER` and `OLD=`. OLD may be `SET:OLD`, for one set."""
    renames = {}
    for item in (item for text in texts for item in text.split(",")):
        old, equals, new = item.partition("=")
        if not (old.strip() and equals):
            raise UavdetError(f"cannot rename {item!r}; write OLD=NEW, OLD=NEW+OTHER or OLD=")
        renames[old.strip()] = tuple(name.strip() for name in new.split("+") if name.strip())
    return renames


def matching(name: str, known: Sequence[str]) -> list[str]:
    """The known classes that a name means: itself in either case, or its finer or coarser kind."""
    if name in known:
        return [name]
    lower = name.lower()
    coarser = [coarse for coarse, finer in COARSE.items() if lower in finer]
    for wanted in ([lower], COARSE.get(lower, ()), coarser):
        if found := [other for other in known if other.lower() in wanted]:
            return found
    return []


def correspond(
    sets: Sequence[tuple[str, Sequence[str]]], renames: Renames
) -> tuple[tuple[str, ...], list[NDArray[np.bool_]]]:
    """Return the model's classes and each set's meanings, given each set's name and classes.

    The model has the first set's classes, then those of later sets that match no earlier one.
    """
    keys = {key for title, names in sets for name in names for key in (name, f"{title}:{name}")}
    # A name that is written exactly as a class's means that one alone.
    loose = {old.casefold(): new for old, new in renames.items() if old not in keys}
    meant_by = {
        **{key: loose[key.casefold()] for key in keys if key.casefold() in loose},
        **renames,
    }
    if unknown := [old for old in renames if old.casefold() not in map(str.casefold, keys)]:
        listed = ", ".join(dict.fromkeys(name for _, names in sets for name in names))
        raise UavdetError(f"no set has a class {unknown[0]!r} to rename; choose from {listed}")
    model: list[str] = []
    meant = []
    for title, names in sets:
        renamed = [meant_by.get(f"{title}:{name}", meant_by.get(name, (name,))) for name in names]
        # A new name takes the spelling of a class of the set that keeps its own.
        kept = {n.casefold(): n for n, row in zip(names, renamed, strict=True) if row == (n,)}
        renamed = [
            tuple(new if new in kept.values() else kept.get(new.casefold(), new) for new in row)
            for row in renamed
        ]
        rows = [[m for new in row for m in matching(new, model) or [new]] for row in renamed]
        model = list(dict.fromkeys([*model, *(name for row in rows for name in row)]))
        meant.append(rows)
    return tuple(model), [as_table(rows, model) for rows in meant]


def as_table(rows: Sequence[Sequence[str]], model: Sequence[str]) -> NDArray[np.bool_]:
    table = [[name in row for name in model] for row in rows]
    return np.array(table, bool).reshape(len(rows), len(model))
