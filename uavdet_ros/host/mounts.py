"""Whether a folder is on the disk that its path suggests."""

import os
from contextlib import suppress
from pathlib import Path

_FSTAB = Path("/etc/fstab")
_REMOVABLE = (Path("/media"), Path("/run/media"))  # desktops mount cards and sticks under these


def missing_disk(folder: Path) -> Path | None:
    """Return where a disk that `folder` belongs on should be mounted, if none is."""
    folder = Path(os.path.realpath(folder))
    expected = list(_REMOVABLE)
    with suppress(OSError):
        rows = (line.split() for line in _FSTAB.read_text(errors="replace").splitlines())
        expected += [Path(r[1].replace(r"\040", " ")) for r in rows if r[1:] and r[0][0] != "#"]
    for each in (folder, *folder.parents):
        if os.path.ismount(each):
            break
        if each in expected:
            return each
    return None
