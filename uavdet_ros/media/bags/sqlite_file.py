"""rosbag2's sqlite3 files."""

import sqlite3
from collections.abc import Container, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from uavdet_ros.media.bags.storage import Message, Topic, refusing_damage

MAGIC = b"SQLite format 3\0"
_REPAIR = "`sqlite3 FILE 'PRAGMA writable_schema=ON' '.clone repaired.db3'`"


def _connect(path: Path) -> closing[sqlite3.Connection]:
    # A recorder that lost power leaves its last messages in the write-ahead log, which
    # `immutable` disregards. With no log, `immutable` keeps SQLite from writing beside the bag.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    uri = f"{path.resolve().as_uri()}?{mode}"
    return closing(sqlite3.connect(uri, uri=True, check_same_thread=False))


def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
    rows = database.execute("SELECT id, name, type FROM topics WHERE serialization_format = 'cdr'")
    return {key: Topic(name, type_name) for key, name, type_name in rows}


def counts(path: Path) -> Iterable[tuple[Topic, int]]:
    with refusing_damage(path, _REPAIR), _connect(path) as database:
        topics = _topics(database)
        rows = database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id")
        return [(topics[key], count) for key, count in rows if key in topics]


def messages(path: Path, topics: Container[str]) -> Iterator[Message]:
    with refusing_damage(path, _REPAIR), _connect(path) as database:
        wanted = {k: t for k, t in _topics(database).items() if t.name in topics}
        query = "SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({}) ORDER BY id"
        rows = database.execute(query.format(",".join("?" * len(wanted))), list(wanted))
        for key, log_ns, data in rows:
            yield Message(wanted[key], log_ns, data)
