"""Writing files so that a kill or a full disk never leaves half of one."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_DIGEST_BYTES = 32
_LONGEST_NAME = 230  # bytes, so that the temporary name fits in 255


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it takes the name `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last because image and video writers choose their format by it.
    name = os.fsencode(path.name)
    stem = path.stem if len(name) <= _LONGEST_NAME else hashlib.sha256(name).hexdigest()
    partial = path.with_name(f".{stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_sealed(path: Path, content: bytes) -> None:
    """Write with a checksum at the end: a runtime can crash on damaged bytes."""
    with atomic_path(path) as partial:
        partial.write_bytes(content + _seal(path, content))


def read_sealed(path: Path) -> bytes | None:
    """Return the content, or None if it is missing, damaged or was written under another key."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[:-_DIGEST_BYTES]
    return content if stored[-_DIGEST_BYTES:] == _seal(path, content) else None


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + content).digest()
