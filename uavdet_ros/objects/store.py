"""The objects file: an SQLite database, so that saving writes only what has changed, in one step.

Its application id is `uavo`, and its user version is the format's. It has three tables:

- `state` holds JSON values by name. `origins` is the latitude and longitude of each space.
- `objects` has an `id` of 0 for an object that was never listed, and the fields of TALLY as JSON.
  Places are metres east and north of the space's origin, or in a world frame if it has none.
- `best` holds each object's best sighting as JSON, and its crop as a JPEG.
"""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.files import atomic_path
from uavdet_ros.objects.record import Sighting
from uavdet_ros.objects.tally import TALLY
from uavdet_ros.tracking.state import Table

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"uavo", "big")
_FIELDS = [name for name in TALLY.names or () if name != "best"]
_STATE = {"frames", "last_id", "classes", "origins", "notes"}
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE objects (number INTEGER PRIMARY KEY, id INTEGER NOT NULL, listed INTEGER NOT NULL,
    space INTEGER NOT NULL, tally TEXT NOT NULL);
CREATE TABLE best (number INTEGER PRIMARY KEY, sighting TEXT NOT NULL, crop BLOB);
"""


class Contents(NamedTuple):
    """All of a file, or what is to change in one. A tally with no sightings is deleted."""

    state: dict[str, Any]
    numbers: Sequence[int]
    ids: Sequence[int]
    listed: Sequence[bool]
    spaces: Sequence[int]
    tallies: Table
    best: dict[int, Sighting]  # by number


def write(path: Path, contents: Contents, is_whole: bool) -> None:
    try:
        if is_whole:
            with atomic_path(path) as partial:
                _write(partial, contents, _SCHEMA)
                # A journal that a killed run left would be played back into the new file.
                path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        else:
            _write(path, contents, "")
    except (OSError, sqlite3.Error) as error:
        raise UavdetError(
            f"cannot save the objects to {path}: {one_line(error)}; check the disk and the folder"
        ) from None


def read(path: Path) -> Contents:
    try:
        path.stat()
        with closing(sqlite3.connect(path)) as database:
            return _read(database)
    except (OSError, sqlite3.Error, ValueError, KeyError, TypeError, OverflowError) as error:
        raise UavdetError(
            f"cannot read the objects in {path}: {one_line(error)}; move it away to start afresh"
        ) from None


def _write(path: Path, contents: Contents, schema: str) -> None:
    columns = zip(*(contents.tallies[name].tolist() for name in _FIELDS), strict=True)
    tallies = (json.dumps(dict(zip(_FIELDS, values, strict=True))) for values in columns)
    rows = zip(*contents[1:5], tallies, strict=True)
    spent = np.reshape(contents.numbers, (-1, 1))[contents.tallies["sightings"] == 0].tolist()
    best = (
        (number, json.dumps({**asdict(each), "crop": None}), each.crop)
        for number, each in contents.best.items()
    )
    state = [(name, json.dumps(value)) for name, value in contents.state.items()]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(schema)
        database.executemany("REPLACE INTO state VALUES (?, ?)", state)
        database.executemany("REPLACE INTO objects VALUES (?, ?, ?, ?, ?)", rows)
        database.executemany("REPLACE INTO best VALUES (?, ?, ?)", best)
        for table in ("objects", "best"):
            database.executemany(f"DELETE FROM {table} WHERE number = ?", spent)


def _read(database: sqlite3.Connection) -> Contents:
    [(application,)] = database.execute("PRAGMA application_id")
    [(version,)] = database.execute("PRAGMA user_version")
    if application != _APPLICATION_ID:
        raise ValueError("it is not a uavdet objects file")
    if version > VERSION:
        raise ValueError(f"its version is {version}, which needs a later uavdet")
    state = {name: json.loads(value) for name, value in database.execute("SELECT * FROM state")}
    rows = database.execute("SELECT * FROM objects ORDER BY number").fetchall()
    numbers, ids, listed, spaces, texts = zip(*rows, strict=True) if rows else [()] * 5
    tallies, values = np.zeros(len(rows), TALLY), [json.loads(text) for text in texts]
    for name in _FIELDS if rows else ():
        tallies[name] = [each[name] for each in values]
    best = {}
    for number, text, crop in database.execute("SELECT * FROM best"):
        fields = json.loads(text).items()
        frozen = {name: tuple(each) if isinstance(each, list) else each for name, each in fields}
        best[number] = Sighting(**{**frozen, "crop": crop})
    is_whole = set(state) >= _STATE and set(best) == set(numbers)
    if not is_whole or not set(tallies["class"]) <= set(range(len(state["classes"]))):
        raise ValueError("its tables do not agree")
    return Contents(state, numbers, ids, listed, spaces, tallies, best)
