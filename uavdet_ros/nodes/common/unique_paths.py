"""Names for results that never replace an earlier one."""

import itertools
import os
import time
from pathlib import Path


def unique_path(folder: Path, prefix: str, suffix: str = "") -> Path:
    """Return a path named after the local time, which nothing has yet."""
    stem = f"{prefix}-{time.strftime('%Y%m%d-%H%M%S')}"
    # An aircraft with no clock battery starts at the same time on every boot.
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    paths = (folder / f"{stem}{suffix}" for stem in stems)
    return next(path for path in paths if not os.path.lexists(path))
