"""ROS 1 bags, read front to back: rosbags refuses one whose index was never written."""

import io
from collections.abc import Container, Iterator
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1 import Reader
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from uavdet_ros.media.bags.storage import Message, Topic

MAGIC = b"#ROSBAG V2.0\n"


def counts(path: Path) -> dict[Topic, int]:
    with Reader(path) as reader:
        found: dict[Topic, int] = {}
        for each in reader.connections:
            topic = Topic(_absolute(each.topic), each.msgtype, each.msgdef.data)
            found[topic] = found.get(topic, 0) + each.msgcount
        return found


def _absolute(topic: str) -> str:
    return "/" + topic.strip("/")


def _records(file: BinaryIO, size: int) -> Iterator[tuple[Header, bytes]]:
    while file.tell() < size:
        header = Header.read(file)
        data = read_bytes(file, read_uint32(file))
        if header.get_uint8("op") != RecordType.CHUNK:
            yield header, data
        elif data:  # an unfinished chunk has size 0, and its records follow it
            chunk = decompressors[header.get_string("compression")](data)
            yield from _records(io.BytesIO(chunk), len(chunk))


def messages(path: Path, topics: Container[str] | None) -> Iterator[Message]:
    connections: dict[int, Topic] = {}
    finished = False
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        for header, data in _records(file, path.stat().st_size):
            kind = header.get_uint8("op")
            if kind == RecordType.CONNECTION:
                fields = Header.read(io.BytesIO(len(data).to_bytes(4, "little") + data))
                connections[header.get_uint32("conn")] = Topic(
                    _absolute(header.get_string("topic")),
                    normalize_msgtype(fields.get_string("type")),
                    fields.get_string("message_definition"),
                )
            elif kind == RecordType.MSGDATA:
                topic = connections[header.get_uint32("conn")]
                if topics is None or topic.name in topics:
                    yield Message(topic, header.get_time("time"), data)
            finished = kind == RecordType.CHUNK_INFO
    if not finished:
        raise EOFError("the file has no index")
