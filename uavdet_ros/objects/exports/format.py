"""A kind of file in pieces, so that the review page can join those of the confirmed objects."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from uavdet_ros.files import atomic_path
from uavdet_ros.objects.exports.fields import Fields, fields_of
from uavdet_ros.objects.record import FoundObject


class Format(NamedTuple):
    label: str
    suffix: str
    head: str
    entry: Callable[[Fields], str]
    separator: str
    tail: str

    def write(self, path: Path, objects: Iterable[FoundObject]) -> None:
        self.write_entries(path, map(self.entry, map(fields_of, objects)))

    def write_entries(self, path: Path, entries: Iterable[str]) -> None:
        text = self.head + self.separator.join(entries) + self.tail
        with atomic_path(path) as partial:
            partial.write_bytes(text.encode())


Export = tuple[Format, list[str]]  # with each object's entry


def exports_of(formats: Iterable[Format], objects: Iterable[FoundObject]) -> list[Export]:
    rows = [*map(fields_of, objects)]
    return [(each, [*map(each.entry, rows)]) for each in formats]
