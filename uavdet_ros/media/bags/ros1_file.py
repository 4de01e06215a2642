"""ROS 1 bags."""

from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from rosbags.interfaces import Connection
from rosbags.rosbag1 import Reader

from uavdet_ros.media.bags.storage import Message, Topic, refusing_damage

MAGIC = b"#ROSBAG V2.0\n"
_REPAIR = "ROS 1's `rosbag reindex FILE`"


def _topic(connection: Connection) -> Topic:
    return Topic("/" + connection.topic.strip("/"), connection.msgtype, connection.msgdef.data)


def counts(path: Path) -> Iterable[tuple[Topic, int]]:
    with refusing_damage(path, _REPAIR), Reader(path) as reader:
        return [(_topic(each), each.msgcount) for each in reader.connections]


def messages(path: Path, topics: Container[str]) -> Iterator[Message]:
    with refusing_damage(path, _REPAIR), Reader(path) as reader:
        wanted = [c for c in reader.connections if _topic(c).name in topics]
        for connection, log_ns, data in reader.messages(wanted) if wanted else ():
            yield Message(_topic(connection), log_ns, data)
