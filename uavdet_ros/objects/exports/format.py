"""A kind of file in pieces, so that the review page can join those of the confirmed objects."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from uavdet_ros.files import atomic_path
from uavdet_ros.objects.record import FoundObject


class Format(NamedTuple):
    label: str
    suffix: str
    head: str
    entry: Callable[[FoundObject], str]
    separator: str
    tail: str

    def write(self, path: Path, objects: Iterable[FoundObject]) -> None:
        text = self.head + self.separator.join(map(self.entry, objects)) + self.tail
        with atomic_path(path) as partial:
            partial.write_bytes(text.encode())
