"""The kernel's limits that decide whether DDS can carry camera frames."""

import shutil
from pathlib import Path

from uavdet_ros.host.system import read_system_file

WANTED_RECEIVE_BUFFER_BYTES = 4 * 2**20  # carries 1080p at 30 Hz
WANTED_SHARED_MEMORY_BYTES = 128 * 2**20  # twice the camera profile's segment


def receive_buffer_bytes(root: Path = Path("/")) -> int | None:
    """Return net.core.rmem_max, or None where the kernel does not state it."""
    limit = read_system_file(root / "proc/sys/net/core/rmem_max").strip()
    return int(limit) if limit.isdecimal() else None


def free_shared_memory_bytes(root: Path = Path("/")) -> int | None:
    """Return the room in /dev/shm, or None where there is no such folder."""
    folder = root / "dev/shm"
    return shutil.disk_usage(folder).free if folder.is_dir() else None
