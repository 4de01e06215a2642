"""The demo's last step: `uavdet survey` on the same source, which writes the review page."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from uavdet_ros.media.listing import list_sources
from uavdet_ros.nodes.common.unique_paths import unique_path

# Enough to follow objects, at a small part of the time that playing them took.
_RATE_HZ = 5


def become_survey(source: str, is_level: bool) -> NoReturn:
    """Replace this process, so that the node's threads and signal handlers go with it."""
    out = unique_path(Path.cwd(), "uavdet-demo")
    print("Merging the sightings into objects, with `uavdet survey`")
    sys.stdout.flush()
    options = ["--out", str(out), "--rate-hz", str(_RATE_HZ), *["--slope", "0"] * is_level]
    os.execvp("uavdet", ["uavdet", "survey", *options, "--", *_what_was_played(source)])


def _what_was_played(source: str) -> list[str]:
    """A survey of a folder would also read its subfolders and videos, such as the demo's own."""
    listed = list_sources([source])
    played = [each for each in listed if Path(each.text) == Path(source)]
    if len(listed) > 1 and played:
        return [str(file) for file in played[0].stills] or [source]
    return [source]
