"""What the three kinds of bag file have in common."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from uavdet_ros.errors import UavdetError


class Topic(NamedTuple):
    name: str
    type_name: str
    ros1_definition: str | None = None  # None: the messages are CDR


class Message(NamedTuple):
    topic: Topic
    log_ns: int
    data: bytes


class Storage(Protocol):
    """A module that reads one kind of file. On damage, UavdetError refuses the whole bag."""

    MAGIC: bytes

    def counts(self, path: Path) -> Iterable[tuple[Topic, int]]:
        """Each topic's number of messages, in parts that add up."""

    def messages(self, path: Path, topics: Container[str]) -> Iterator[Message]:
        """The messages of these topics in the order recorded."""


@contextmanager
def refusing_damage(path: Path, repair: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each parser and decompressor fails in ways of its own
        raise UavdetError(
            f"{path.name} is cut off or damaged ({error}); repair it with {repair}"
        ) from error
