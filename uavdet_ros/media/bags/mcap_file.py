"""MCAP files, read front to back so that one with no end is still of use."""

import io
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader

from uavdet_ros.media.bags.storage import Message, Topic

MAGIC = b"\x89MCAP0\r\n"


class _WholeReads(io.BufferedReader):
    """The mcap package takes a short read as a whole one, and would pass on half an image."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size is not None and len(data) < size:
            raise EOFError("the file ends in the middle of a record")
        return data


def _topic(channel: records.Channel, schemas: dict[int, records.Schema]) -> Topic | None:
    schema = schemas.get(channel.schema_id)
    if schema is None or channel.message_encoding not in ("cdr", "ros1"):
        return None
    definition = schema.data.decode() if channel.message_encoding == "ros1" else None
    name = schema.name.replace("/", "/msg/") if schema.name.count("/") == 1 else schema.name
    return Topic(channel.topic, name, definition)


def counts(path: Path) -> Iterable[tuple[Topic, int]]:
    with suppress(Exception), path.open("rb") as file:
        index = SeekingReader(file).get_summary()
        if index and index.statistics and index.channels and index.schemas:
            counted = index.statistics.channel_message_counts.items()
            return [
                (t, n) for key, n in counted if (t := _topic(index.channels[key], index.schemas))
            ]
    found: Counter[Topic] = Counter()
    with suppress(Exception):  # the damage is reported when the messages are read
        found.update(message.topic for message in messages(path, None))
    return found.items()


def messages(path: Path, topics: Container[str] | None) -> Iterator[Message]:
    schemas: dict[int, records.Schema] = {}
    channels: dict[int, Topic | None] = {}
    with _WholeReads(io.FileIO(path)) as file:
        for record in StreamReader(file, validate_crcs=True).records:
            if isinstance(record, records.Schema):
                schemas[record.id] = record
            elif isinstance(record, records.Channel):
                channels[record.id] = _topic(record, schemas)
            elif isinstance(record, records.Message):
                topic = channels[record.channel_id]
                if topic and (topics is None or topic.name in topics):
                    yield Message(topic, record.log_time, record.data)
