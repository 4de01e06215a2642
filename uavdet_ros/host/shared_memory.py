"""Frees the shared memory that Fast DDS leaves behind when a process is killed."""

import fcntl
import re
from contextlib import suppress
from pathlib import Path

# Ports are left alone: they are small, and the next participant in the domain takes them over.
_SEGMENT = re.compile(r"fast(rtps|dds)_[0-9a-f]+")


def remove_dead_segments(folder: Path = Path("/dev/shm")) -> None:
    """Remove each segment whose lock nobody holds. Its owner takes the lock before creating it."""
    for segment in folder.glob("fast*"):
        if _SEGMENT.fullmatch(segment.name):
            lock = segment.with_name(f"{segment.name}_el")
            with suppress(OSError):  # in use, another user's, or just removed by another node
                # A surviving subscriber removes a dead owner's lock file, but not the segment.
                with suppress(FileNotFoundError), lock.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    lock.unlink()
                segment.unlink()
