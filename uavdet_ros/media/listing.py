"""The sources that a user's files, nested folders and URLs hold."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.image_files import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    is_hidden,
    is_still,
    natural_key,
    without_raw_twins,
)
from uavdet_ros.media.source import Source, Warn, log_warning
from uavdet_ros.media.sources import ImageSource, is_live, local_path, open_source


@dataclass(frozen=True)
class Listed:
    """One source that is not yet open: a video, a bag, a live source or one folder's images."""

    text: str = field(repr=False)  # its path, its images' folder, or a URL with any credentials
    stills: tuple[Path, ...] = ()
    live: bool = False
    relative: Path = Path("live")  # its path below the folder that holds all the sources
    named: frozenset[str] = frozenset()  # the names of the stills that were given one by one

    @property
    def files(self) -> list[Path]:
        """What is read, for `check_output_file`."""
        path = Path(self.text)
        if self.stills or local_path(self.text) is None:
            return list(self.stills)
        return [*bag_files(path), path / "metadata.yaml"] if path.is_dir() else [path]

    def open(self, warn: Warn = log_warning, topic: str = "", wait_s: float = 10.0) -> Source:
        if self.stills:
            name = self.text if len(self.stills) > 1 else str(self.stills[0])
            return ImageSource(name, self.stills, warn)
        return open_source(self.text, warn, topic, wait_s)


def frames_at_once(listed: Sequence[Listed]) -> int | None:
    """The most frames that one of the sources can give ahead of their turn; None for any number."""
    if any(each.live for each in listed):
        return 1
    counts = [len(each.stills) for each in listed]
    return max(counts) if all(counts) else None


def list_sources(
    given: Sequence[str | Path], outputs: Iterable[Path | None] = (), warn: Warn = log_warning
) -> list[Listed]:
    """List the sources in the order given, and a folder's in natural order, each once.

    Hidden files and folders are left out, as are the command's `outputs` inside a folder.
    Raises UavdetError for a path that does not exist, or a folder that holds nothing to read.
    """
    left_out = {os.path.realpath(path) for path in outputs if path}
    found: list[Listed] = []
    roots: list[Path] = []
    for text in (str(each).removeprefix("file://") for each in given):
        path = local_path(text)
        if is_live(text):
            found.append(Listed(text, live=True))
        elif path is None:
            open_source(text)  # says why there is no such source
        elif path.is_dir():
            inside = list(_walk(path, left_out, set(), warn))
            if not inside:
                raise UavdetError(
                    f"{path} holds no image, video or bag; give the folder that has the files"
                )
            found += inside
            is_bag = inside == [Listed(str(path))]
            roots.append(_absolute(path).parent if is_bag else _absolute(path))
        else:
            alone = Listed(str(path.parent), (path,), named=frozenset({path.name}))
            found.append(alone if is_still(path) else Listed(str(path)))
            roots.append(_absolute(path).parent)
    top = os.path.commonpath(roots) if roots else ""
    return [
        each if each.live else replace(each, relative=_absolute(each.text).relative_to(top))
        for each in _each_once(found)
    ]


def _absolute(path: Path | str) -> Path:
    """With no `..` left, and with links as the user sees them."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _walk(folder: Path, left_out: set[str], seen: set[str], warn: Warn) -> Iterator[Listed]:
    real = Path(os.path.realpath(folder))
    seen.add(str(real))
    try:
        names = [path for path in folder.iterdir() if not is_hidden(path.name)]
    except OSError as error:
        warn(f"skipped {folder}: {error.strerror}")
        return
    bags = bag_files(folder)
    # rosbag2 and rosbag number the files of one recording; a bag that was not closed has no YAML.
    recordings = {re.sub(r"(_[0-9]+)?(\.[a-z3]+)+$", "", file.name.lower()) for file in bags}
    if bags and (folder / "metadata.yaml").exists():
        yield Listed(str(folder))
        return
    if len(recordings) == 1:
        yield Listed(str(folder))
        bags = []
    paths = sorted((p for p in names if os.path.realpath(p) not in left_out), key=natural_key)
    folders = [path for path in paths if path.is_dir()]
    files = without_raw_twins(path for path in paths if path not in folders)
    if stills := tuple(path for path in files if path.suffix.lower() in IMAGE_SUFFIXES):
        yield Listed(str(folder), stills)
    for path in paths:
        if path in folders:
            target = Path(os.path.realpath(path))
            if str(target) not in seen and target not in real.parents:
                yield from _walk(path, left_out, seen, warn)
        elif path in bags or path.suffix.lower() in VIDEO_SUFFIXES:
            yield Listed(str(path))


def _recording(path: Path | str) -> str:
    """rosbag2 unpacks a compressed file beside itself."""
    return os.path.realpath(path).removesuffix(".zstd")


def _each_once(found: list[Listed]) -> list[Listed]:
    """Images of one folder become one source, however they were named."""
    first: dict[tuple[str, bool], Listed] = {}
    stills: dict[tuple[str, bool], dict[str, Path]] = {}
    named: dict[tuple[str, bool], set[str]] = {}
    bags = [Path(each.text) for each in found if not (each.live or each.stills)]
    in_bags = {_recording(file) for bag in bags if bag.is_dir() for file in bag_files(bag)}
    for each in found:
        key = (each.text if each.live else _recording(each.text), bool(each.stills))
        if key[0] in in_bags:
            continue
        first.setdefault(key, each)
        named.setdefault(key, set()).update(each.named)
        for file in each.stills:
            stills.setdefault(key, {}).setdefault(file.name, file)
    return [
        replace(each, stills=(*stills.get(key, {}).values(),), named=frozenset(named[key]))
        for key, each in first.items()
    ]
