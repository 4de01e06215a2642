"""A bag of any kind: one file or a folder of them, with or without metadata.yaml."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
import zstandard

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags import mcap_file, ros1_file, sqlite_file
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.bags.storage import Message, Storage, Topic
from uavdet_ros.media.bags.types import RANGE, ros1_as_cdr, with_variance

_STORAGES: tuple[Storage, ...] = (mcap_file, sqlite_file, ros1_file)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


class Bag:
    """`problems` gains a line for each file that turns out to be missing, cut off or damaged."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._problems: dict[str, str] = {}
        self._scratch: TemporaryDirectory[str] | None = None
        self._files: list[tuple[Path, Storage]] = []
        for file in map(self._unpacked, bag_files(path)):
            storage = next((s for s in _STORAGES if _starts_with(file, s.MAGIC)), None)
            if storage:
                self._files.append((file, storage))
            else:
                self._problems[file.name] = (
                    f"{file.name} is empty or not a bag file, so it is left out"
                )
        if not self._files:
            raise UavdetError(f"{path} is not a ROS bag; give an mcap, sqlite3 or ROS 1 recording")
        self._note_missing_files()
        self.counts: Counter[Topic] = Counter()
        for file, storage in self._files:
            for topic, count in storage.counts(file):
                self.counts += Counter({topic: count})
        if not self.counts:
            why = "; ".join(self.problems) or "it is empty, cut off at once, or not ROS-encoded"
            raise UavdetError(f"{path} holds no ROS messages ({why}); give a ROS bag")

    @property
    def problems(self) -> list[str]:
        return list(self._problems.values())

    def topics(self, types: Sequence[str]) -> list[str]:
        return sorted({topic.name for topic in self.counts if topic.type_name in types})

    def count(self, name: str) -> int:
        return sum(count for topic, count in self.counts.items() if topic.name == name)

    def choose(self, types: Sequence[str], asked: str, option: str) -> str:
        """The topic asked for, or else the only one of these types. `option` is how to ask."""
        found = self.topics(types)
        kind = " or ".join(name.rpartition("/")[2] for name in types)
        if not found:
            held = ", ".join(sorted({topic.name for topic in self.counts})[:20])
            raise UavdetError(f"{self.path} has no {kind} topic; its topics include {held}")
        listed = ", ".join(found)
        if asked and asked not in found:
            raise UavdetError(f"{self.path} has no {kind} topic {asked}; choose from {listed}")
        if not asked and len(found) > 1:
            raise UavdetError(f"{self.path} has several {kind} topics; give {option}: {listed}")
        return asked or found[0]

    def messages(self, topics: Container[str]) -> Iterator[Message]:
        """These topics' messages, as CDR, in the order recorded."""
        for file, storage in self._files:
            try:
                for message in storage.messages(file, topics):
                    yield message._replace(data=_as_cdr(message))
            except UavdetError:
                raise
            except Exception as error:  # what came before the damage is kept
                why = f"cut off or damaged ({str(error) or type(error).__name__})"
                self._problems[file.name] = f"{file.name} is {why}, so it is read as far as it goes"

    def _unpacked(self, file: Path) -> Path:
        """The file itself, or a temporary copy if rosbag2 compressed it whole."""
        if not _starts_with(file, _ZSTD_MAGIC):
            return file
        self._scratch = self._scratch or TemporaryDirectory(prefix="uavdet-bag-")
        copy = Path(self._scratch.name, file.name)
        # Whatever is lost to damage here is noticed when the copy is read.
        with file.open("rb") as packed, copy.open("wb") as out, suppress(zstandard.ZstdError):
            shutil.copyfileobj(zstandard.ZstdDecompressor().stream_reader(packed), out)
        return copy

    def _note_missing_files(self) -> None:
        with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
            metadata = yaml.safe_load((self.path / "metadata.yaml").read_bytes())
            for listed in metadata["rosbag2_bagfile_information"]["relative_file_paths"]:
                name = Path(listed).name
                if not (self.path / name).exists():
                    self._problems[name] = (
                        f"{name} is in metadata.yaml but missing, so it is left out"
                    )


def _as_cdr(message: Message) -> bytes:
    if message.topic.ros1_definition is not None:
        return ros1_as_cdr(message)
    cdr = message.data
    if cdr.startswith(_ZSTD_MAGIC):  # rosbag2's compression of each message
        cdr = zstandard.ZstdDecompressor().decompressobj().decompress(cdr)
    return with_variance(cdr) if message.topic.type_name == RANGE else cdr
