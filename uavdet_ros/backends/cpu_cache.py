"""Compiled networks and the probe's verdicts. Without them, a start on the CPU takes longer."""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path

from uavdet_ros.files import read_sealed, write_sealed
from uavdet_ros.paths import cache_dir

_MAX_BYTES = 300e6


class Entry:
    """What a runtime keeps about one network, under a name that changes when its results may."""

    def __init__(self, runtime: str, *circumstances: object) -> None:
        # These variables hold oneDNN, and so OpenVINO, to an older instruction set.
        limits = [os.environ.get(f"{prefix}_MAX_CPU_ISA") for prefix in ("ONEDNN", "DNNL")]
        digest = hashlib.sha256(_cpu_and_code() + repr((circumstances, limits)).encode())
        self._stem = cache_dir() / runtime / digest.hexdigest()[:32]

    def read(self, kind: str) -> bytes | None:
        """Return a whole, undamaged file's content, and note that it is in use."""
        path = self._stem.with_suffix(f".{kind}")
        if (content := read_sealed(path)) is not None:
            with suppress(OSError):
                path.touch()
        return content

    def write(self, kind: str, content: bytes) -> None:
        """Keep this if the disk allows, and delete the least recently used files to fit."""
        path = self._stem.with_suffix(f".{kind}")
        with suppress(OSError):
            write_sealed(path, content)
            others = [each for each in path.parent.iterdir() if each != path]
            others.sort(key=lambda each: -each.stat().st_mtime)
            sizes = accumulate(each.stat().st_size for each in others)
            for other, size in zip(others, sizes, strict=True):
                if len(content) + size > _MAX_BYTES:
                    other.unlink()


@cache
def _cpu_and_code() -> bytes:
    """Identify the processor, and the code that rewrites and checks graphs."""
    described = Path("/proc/cpuinfo").read_text()
    cpu = re.findall(r"(?m)^(?:model name|flags|Features|CPU part).*", described)
    digest, package = hashlib.sha256(repr(sorted(set(cpu))).encode()), Path(__file__).parents[1]
    for source in sorted([*package.glob("backends/**/*.py"), *package.glob("model/*.py")]):
        digest.update(source.read_bytes())
    return digest.digest()
