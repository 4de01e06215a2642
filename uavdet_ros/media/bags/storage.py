"""What the three kinds of bag file have in common."""

from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol


class Topic(NamedTuple):
    name: str
    type_name: str
    ros1_definition: str | None = None  # None: the messages are CDR


class Message(NamedTuple):
    topic: Topic
    log_ns: int
    data: bytes


class Storage(Protocol):
    """A module that reads one kind of file. Its functions raise anything on reaching damage."""

    MAGIC: bytes

    def counts(self, path: Path) -> dict[Topic, int]:
        """Each topic's number of messages, from the file's index."""

    def messages(self, path: Path, topics: Container[str] | None) -> Iterator[Message]:
        """The messages of these topics (None: all) in the order written, using no index."""
