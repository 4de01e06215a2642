"""Where OpenVINO's compiled networks are kept. Without them, a start only takes longer."""

import hashlib
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from uavdet_ros.files import read_sealed, write_sealed
from uavdet_ros.paths import cache_dir

_MAX_BYTES = 300e6


def path_for(graph: bytes, *circumstances: object) -> Path:
    """Name a file after a graph, all else that bears on it, and the code that rewrites it."""
    digest = hashlib.sha256(graph)
    digest.update(repr(circumstances).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return cache_dir() / "openvino" / f"{digest.hexdigest()[:32]}.blob"


def read(path: Path) -> bytes | None:
    """Return a whole, undamaged file's content, and note that it is in use."""
    if content := read_sealed(path):
        with suppress(OSError):
            path.touch()
    return content


def write(path: Path, content: bytes) -> None:
    """Keep this if the disk allows, and delete the least recently used of the others to fit."""
    with suppress(OSError):
        write_sealed(path, content)
        others = [each for each in path.parent.iterdir() if each != path]
        others.sort(key=lambda each: -each.stat().st_mtime)
        for other, size in zip(others, accumulate(e.stat().st_size for e in others), strict=True):
            if len(content) + size > _MAX_BYTES:
                other.unlink()
