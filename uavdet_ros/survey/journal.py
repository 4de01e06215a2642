"""The survey's slow work, kept frame by frame so that no interruption loses it.

Only what the pixels gave is kept: boxes, image motion and crops, under the identity of the file and
of the detector. Tracks and objects are worked out from them again in each run. So a resumed survey
ends exactly as an unbroken one does, and the work of other files or settings cannot mix in.
"""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from uavdet_ros.errors import UavdetError

JOURNAL_FILE = "survey.sqlite"
_VERSION = 1
_HEAD_BYTES = 2**16
_PAGE = 256
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS frames (
    key TEXT, number INT, stamp_ns INT, width INT, height INT, data BLOB, PRIMARY KEY (key, number)
);
CREATE TABLE IF NOT EXISTS images (key TEXT PRIMARY KEY, about TEXT, jpeg BLOB);
PRAGMA user_version = {_VERSION};
COMMIT;
"""

Image = tuple[str, bytes, object]  # its key, its JPEG, and how that was made of the frame


class Entry(NamedTuple):
    number: int
    stamp_ns: int
    width: int
    height: int
    data: bytes

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


def key_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def identity(files: Iterable[Path]) -> str:
    """It outlasts a move, as when a memory card is mounted elsewhere, but not an edit."""
    parts = []
    for path in files:
        try:
            with path.open("rb") as file:
                status, head = path.stat(), hashlib.sha256(file.read(_HEAD_BYTES)).hexdigest()
            parts.append((path.name, status.st_size, status.st_mtime_ns, head))
        except OSError:  # which is named when it is read
            parts.append((path.name, 0, 0, ""))
    return key_of(*parts)


class Journal:
    """Each change is committed at once. Methods raise sqlite3.Error for a full or failing disk."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, timeout=0, isolation_level=None)
        try:
            self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if self._database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                raise sqlite3.DatabaseError("a newer uavdet wrote it")
            self._database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            self.close()
            if "locked" in str(error):
                raise UavdetError(
                    f"another survey is writing to {path.parent}; wait for it"
                ) from None
            raise

    def fact(self, key: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else default

    def set_fact(self, key: str, value: object) -> None:
        self._database.execute("REPLACE INTO facts VALUES (?, ?)", (key, json.dumps(value)))

    def entries(self, key: str) -> Iterator[Entry]:
        query = "SELECT * FROM frames WHERE key = ? AND number > ? ORDER BY number LIMIT ?"
        last = -1
        while rows := self._database.execute(query, (key, last, _PAGE)).fetchall():
            yield from (Entry(*row[1:]) for row in rows)
            last = rows[-1][1]

    def count(self, key: str) -> int:
        query = "SELECT count(*) FROM frames WHERE key = ?"
        return int(self._database.execute(query, (key,)).fetchone()[0])

    def add(self, key: str, entry: Entry) -> None:
        self._database.execute("REPLACE INTO frames VALUES (?, ?, ?, ?, ?, ?)", (key, *entry))

    def has_image(self, key: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM images WHERE key = ?", (key,)).fetchone())

    def image(self, key: str) -> tuple[bytes, Any] | None:
        query = "SELECT jpeg, about FROM images WHERE key = ?"
        row = self._database.execute(query, (key,)).fetchone()
        return (row[0], json.loads(row[1])) if row else None

    def image_facts(self, key: str) -> Any:
        row = self._database.execute("SELECT about FROM images WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def add_images(self, images: Iterable[Image]) -> None:
        rows = [(key, json.dumps(about), jpeg) for key, jpeg, about in images]
        self._in_one_step("REPLACE INTO images VALUES (?, ?, ?)", rows)

    def keep_images(self, keys: Collection[str]) -> None:
        held = self._database.execute("SELECT key FROM images").fetchall()
        self._in_one_step("DELETE FROM images WHERE key = ?", [r for r in held if r[0] not in keys])

    def _in_one_step(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self._database:
            self._database.execute("BEGIN")
            self._database.executemany(statement, rows)

    def close(self) -> None:
        self._database.close()
