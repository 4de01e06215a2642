"""Writing a rosbag2 folder with MCAP storage, with no ROS.

`mcap` writes the files, since `rosbags` can neither flush a chunk on demand nor give it a checksum.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from mcap.writer import CompressionType, Writer

from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.wire.definitions import typestore

CHUNK_BYTES = 256 * 1024  # the most that is held in memory, and what a slow disk gets at once
_METADATA_VERSION = 8  # the last whose QoS field Humble parses
_UNSET = "{sec: 0, nsec: 0}"
_LATCHED = (  # keep the last 100, reliable, transient local
    f"- {{history: 1, depth: 100, reliability: 1, durability: 1, deadline: {_UNSET}, "
    f"lifespan: {_UNSET}, liveliness: 1, liveliness_lease_duration: {_UNSET}, "
    "avoid_ros_namespace_conventions: false}"
)


class _Topic(NamedTuple):
    name: str
    type_name: str
    definition: str
    type_hash: str
    qos: str


class _File:
    """One MCAP file. Its chunks have checksums, as a power cut may leave junk in the last."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stream = path.open("xb")
        self.mcap = Writer(self.stream, CHUNK_BYTES, CompressionType.NONE)
        self.mcap.start("ros2")
        self.size = 0
        self.counts: Counter[_Topic] = Counter()
        self.span_ns: list[int] = []  # the earliest and the latest time
        self._channels: dict[_Topic, int] = {}

    def write(self, topic: _Topic, stamp_ns: int, cdr: bytes) -> None:
        if topic not in self._channels:
            schema = self.mcap.register_schema(
                topic.type_name, "ros2msg", topic.definition.encode()
            )
            details = {"offered_qos_profiles": topic.qos, "topic_type_hash": topic.type_hash}
            self._channels[topic] = self.mcap.register_channel(topic.name, "cdr", schema, details)
        self.mcap.add_message(self._channels[topic], stamp_ns, cdr, stamp_ns)
        self.size += len(cdr)
        self.counts[topic] += 1
        self.span_ns = [min([stamp_ns, *self.span_ns]), max([stamp_ns, *self.span_ns])]

    def sync(self) -> None:
        self.mcap.flush()
        os.fdatasync(self.stream.fileno())
        # Nothing reads it back, and on a Jetson the page cache competes with the GPU for memory.
        os.posix_fadvise(self.stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def close(self) -> None:
        with self.stream:
            self.mcap.add_metadata("rosbag2", {"serialized_metadata": yaml.dump(_describe([self]))})
            self.mcap.finish()
            self.sync()
        del self.mcap  # and with it the index, which grows with the file


class BagWriter:
    """Creates the folder `path`. A kill or a power cut loses only what came after the last sync().

    `types` gives the rosbags type store that defines a type. With `split_bytes`, the files are
    numbered as `ros2 bag reindex` expects, and each holds about that much.
    """

    def __init__(
        self,
        path: Path | str,
        types: Callable[[str], Any] = lambda _: typestore(),
        split_bytes: int | None = None,
    ) -> None:
        self.path = Path(path)
        self.latched: set[str] = set()  # topics that a player should keep for late subscribers
        self._types, self._split_bytes = types, split_bytes
        self._topics: dict[tuple[str, str], _Topic] = {}
        self._files: list[_File] = []
        if os.path.lexists(path):
            raise UavdetError(f"{path} already exists; name a new folder for the bag")
        try:
            self._create()
        except OSError as error:
            raise UavdetError(f"cannot create {path}: {error.strerror}; name another") from error

    def write(self, topic: str, type_name: str, stamp_ns: int, cdr: bytes | memoryview) -> None:
        """Add a message. `stamp_ns` is its time in the bag, which sets the pace of playback."""
        if (topic, type_name) not in self._topics:
            store = self._types(type_name)
            definition, _ = store.generate_msgdef(type_name, ros_version=2)
            qos = _LATCHED if topic in self.latched else ""
            described = _Topic(topic, type_name, definition, store.hash_rihs01(type_name), qos)
            self._topics[topic, type_name] = described
        if self._split_bytes and self._files[-1].size >= self._split_bytes:
            self._files[-1].close()
            self._add_file()
        self._files[-1].write(self._topics[topic, type_name], stamp_ns, bytes(cdr))

    def sync(self) -> None:
        """Wait until all is on the disk. A bag that was deleted or unmounted is an OSError too."""
        self._files[-1].sync()
        self._files[-1].path.stat()

    def close(self) -> None:
        """Write the index and metadata.yaml, which only a whole bag has."""
        if self._files[-1].stream.closed:
            return
        self._files[-1].close()
        self._files[-1].path.stat()
        with atomic_path(self.path / "metadata.yaml") as partial:
            partial.write_text(yaml.dump({"rosbag2_bagfile_information": _describe(self._files)}))
        _sync_folder(self.path)

    def abandon(self) -> None:
        """Let go after a failed write. An index would then point at messages that are not there."""
        with suppress(OSError):
            self._files[-1].stream.close()

    def __enter__(self) -> BagWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _create(self) -> None:
        new = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True)
        try:
            for folder in new:
                _sync_folder(folder.parent)
            self._add_file()
        except OSError:
            for file in self._files:  # it has no message yet
                self.abandon()
                file.path.unlink()
            self.path.rmdir()
            raise

    def _add_file(self) -> None:
        number = f"_{len(self._files)}" if self._split_bytes else ""
        self._files.append(_File(self.path / f"{self.path.name}{number}.mcap"))
        self._files[-1].sync()
        _sync_folder(self.path)


def _sync_folder(path: Path) -> None:
    """Make its new names outlast a power cut, where the file system and the permissions allow."""
    with suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _extent(files: Sequence[_File]) -> dict[str, Any]:
    times_ns = [stamp_ns for file in files for stamp_ns in file.span_ns] or [0]
    return {
        "starting_time": {"nanoseconds_since_epoch": int(min(times_ns))},
        "duration": {"nanoseconds": int(max(times_ns) - min(times_ns))},
        "message_count": sum(file.counts.total() for file in files),
    }


def _describe(files: Sequence[_File]) -> dict[str, Any]:
    """rosbag2's metadata."""
    counts = sum((file.counts for file in files), Counter[_Topic]())
    return {
        **_extent(files),
        "version": _METADATA_VERSION,
        "storage_identifier": "mcap",
        "relative_file_paths": [file.path.name for file in files],
        "files": [{"path": file.path.name, **_extent([file])} for file in files],
        "topics_with_message_count": [
            {
                "message_count": count,
                "topic_metadata": {
                    "name": topic.name,
                    "type": topic.type_name,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": topic.qos,
                    "type_description_hash": topic.type_hash,
                },
            }
            for topic, count in counts.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "custom_data": None,
        "ros_distro": "uavdet",
    }
