"""A bag that is synced often enough for a power cut, and that leaves room on its disk."""

import errno
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uavdet_ros.media.bag_writer import CHUNK_BYTES, BagWriter
from uavdet_ros.nodes.recorder.backlog import Entry

MB = 1_000_000
_SYNC_S = 0.5
_BATCH_S = 0.4
_BATCH_BYTES = (2 * CHUNK_BYTES, 64 * MB)
_SPLIT_BYTES = 2000 * MB  # FAT32 takes it, and its index stays small


class NoRoom(OSError):
    """The disk is down to its reserve. It can still take the end of the bag."""


class Disk:
    def __init__(self, folder: Path, min_free_mb: int) -> None:
        self.folder = folder
        self.free_bytes: int | None = None  # when last checked
        self._reserve_bytes = min_free_mb * MB

    def check_room(self, size: int, for_new_bag: bool = False) -> None:
        """Raise NoRoom unless `size` bytes fit above the reserve."""
        self.free_bytes = None
        folder = self.folder.absolute()
        total, _, free = shutil.disk_usage(next(filter(os.path.exists, (folder, *folder.parents))))
        if not total:  # some network file systems give no figures
            return
        self.free_bytes = free
        reserve = self._reserve_bytes or min(1000 * MB, total // 10)
        # Without a margin, a disk that hovers at its reserve would gather tiny bags.
        margin = min(100 * MB, reserve // 2) if for_new_bag else 0
        if free < reserve + margin + size + CHUNK_BYTES:
            text = f"the disk has {free / MB:.1f} MB free, and {reserve / MB:.1f} MB must stay free"
            raise NoRoom(errno.ENOSPC, text)


class DurableBag(BagWriter):
    """The page cache takes writes at any speed, so only a sync shows how slow a disk is.

    A batch therefore ends after half a second, or sooner at what the disk syncs in `_BATCH_S`.
    """

    def __init__(self, path: Path, types: Callable[[str], Any]) -> None:
        self.opened_s = time.monotonic()
        super().__init__(path, types, _SPLIT_BYTES)
        self.frame_type: str | None = None
        self._latency_s = (time.monotonic() - self.opened_s) / 3  # creating takes three syncs
        self._batch_bytes = _BATCH_BYTES[0]
        self._unsynced_bytes = 0
        self._due_s = 0.0

    def add(self, entry: Entry) -> None:
        self.write(entry.topic, entry.type_name, entry.stamp_ns, entry.cdr)
        self._unsynced_bytes += len(entry.cdr)
        if entry.is_frame:
            self.frame_type = entry.type_name

    def sync_if_due(self) -> bool:
        start_s = time.monotonic()
        if start_s < self._due_s and self._unsynced_bytes < self._batch_bytes:
            return False
        self.sync()
        took_s = max(time.monotonic() - start_s, 1e-6)
        if self._unsynced_bytes:
            self._latency_s = min(self._latency_s, took_s)
        # Where even a small sync is slow, small batches would only waste the disk's time.
        fits = self._unsynced_bytes * max(_BATCH_S, 3 * self._latency_s) / took_s
        self._batch_bytes = min(max(int(fits), _BATCH_BYTES[0]), _BATCH_BYTES[1])
        self._unsynced_bytes = 0
        self._due_s = time.monotonic() + _SYNC_S
        return True
