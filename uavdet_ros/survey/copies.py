"""A file that was copied into two folders is one look at the ground, not two."""

import filecmp
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from uavdet_ros.media.listing import Listed
from uavdet_ros.telemetry.dji.subtitles import subtitles_beside


def without_copies(listed: Sequence[Listed], remark: Callable[[str], None]) -> list[Listed]:
    """Leave out each file that has the name and the bytes of an earlier one."""
    originals: dict[tuple[str, int], list[Path]] = defaultdict(list)
    copies: list[Path] = []

    def is_copy(path: Path) -> bool:
        with suppress(OSError):  # which is named when it is read
            alike = originals[path.name, path.stat().st_size]
            if any(filecmp.cmp(path, other, shallow=False) for other in alike):
                copies.append(path)
                return True
            alike.append(path)
        return False

    # Of two copies of a video, the one with subtitles is the one that can be placed.
    videos = [Path(each.text) for each in listed if not each.stills and Path(each.text).is_file()]
    spare = {path for path in sorted(videos, key=_lacks_subtitles) if is_copy(path)}
    kept = []
    for each in listed:
        stills = tuple(path for path in each.stills if not is_copy(path))
        if stills or not (each.stills or Path(each.text) in spare):
            kept.append(replace(each, stills=stills))
    if copies:
        more = f" and {len(copies) - 1:,} more" * (len(copies) > 1)
        remark(f"left out copies of other files: {copies[0]}{more}")
    return kept


def _lacks_subtitles(video: Path) -> bool:
    with suppress(OSError):
        return subtitles_beside(video) is None
    return True
