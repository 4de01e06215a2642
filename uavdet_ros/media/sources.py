"""Frames from whatever a user names: an image, a folder, a video, a bag, a device or a URL."""

import os
import re
from collections.abc import Iterator, Sequence
from numbers import Real
from pathlib import Path

from uavdet_ros.errors import UavdetError, WrongType
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.image_files import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    is_envi,
    is_hidden,
    is_still,
    list_files,
    read_image,
)
from uavdet_ros.media.source import Source, SourceFrame, Warn, log_warning
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.perception.stills.formats import unsupported

__all__ = ["ImageSource", "Source", "SourceFrame", "open_source", "without_credentials"]

_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*://)(?P<host>[^/?#]*)(?P<rest>.*)", re.DOTALL)


class ImageSource(Source):
    stills = True

    def __init__(self, name: str, files: Sequence[Path], warn: Warn = log_warning) -> None:
        super().__init__(name, warn)
        self._files = files
        self.count = len(files)

    def _frames(self) -> Iterator[SourceFrame]:
        for file in self._files:
            try:
                frame = read_image(file, self.input_size)
            except (BadFrame, OSError) as error:
                self._skip(str(file), error)
            else:
                yield SourceFrame(str(file), frame, None)


def _other_sources(folder: Path) -> list[Path]:
    """The videos and folders beside a folder's images."""
    shown = sorted(path for path in folder.iterdir() if not is_hidden(path.name))
    return [path for path in shown if path.suffix.lower() in VIDEO_SUFFIXES or path.is_dir()]


def _is_path(text: Path | str) -> bool:
    # Path.exists raises on a long URL, and quotes it.
    return os.access(text, os.F_OK)


def without_credentials(text: str) -> str:
    """A source as it may be shown. Cameras take keys in the path and query too, so those go."""
    if url := _URL.fullmatch(text.strip()):
        # An "@" further on means that what looks like the host may be part of a password.
        host = "..." if "@" in url["rest"] else url["host"].rpartition("@")[2]
        return url["scheme"] + host
    if re.search(r":.*[@?=]", text) and not _is_path(text):  # a mistyped URL
        return "..."
    return text


def local_path(text: str) -> Path | None:
    """The file, folder or device that the text names, if there is one."""
    path = Path(text).expanduser() if text.startswith("~/") else Path(text)
    return path if text != "" and _is_path(path) else None


def is_live(text: str) -> bool:
    """Whether the text names a device, a URL or an SDP file."""
    if path := local_path(text):
        return path.is_char_device() or (path.suffix.lower() == ".sdp" and not path.is_dir())
    return text.isdecimal() or bool(_URL.fullmatch(text.strip()))


def open_source(
    text: str | os.PathLike[str], warn: Warn = log_warning, topic: str = "", wait_s: float = 10.0
) -> Source:
    """Open a source. `warn` is told of each bad frame; `topic` chooses among a bag's cameras.

    A live source reconnects by itself, and gives up after `wait_s` with no frame.
    """
    if not isinstance(text, (str, os.PathLike)):
        raise WrongType(
            f"a source cannot be {type(text).__name__}; give a path or a URL, such as '/dev/video0'"
        )
    if not (callable(warn) and isinstance(wait_s, Real)):
        raise WrongType("give the time to wait as a number and by its name, such as wait_s=10")
    text = os.fspath(text)
    name, path = without_credentials(text), local_path(text)
    if path and bag_files(path):
        from uavdet_ros.media.bag_source import BagSource
        from uavdet_ros.media.bags.reader import Bag

        return BagSource(Bag(path), warn, topic)
    if path and path.is_dir():
        files = list_files(path, IMAGE_SUFFIXES)
        if not files:
            raise UavdetError(f"{name} holds no image or bag; give the folder that has the files")
        if others := _other_sources(path):
            more = f" and {len(others) - 1} more" if others[1:] else ""
            warn(f"only the images directly in {name} are read, and not {others[0].name}{more}")
        return ImageSource(name, files, warn)
    if path and is_still(path):
        return ImageSource(name, [path], warn)
    if path and is_envi(path):
        raise UavdetError(f"{name}: {unsupported('ENVI')}")

    from uavdet_ros.media.streams import opening
    from uavdet_ros.media.video_source import VideoSource

    if path and path.suffix.lower() == ".sdp":
        return opening.open_sdp(name, path, warn, wait_s)
    if path and path.is_char_device():
        return opening.open_device(name, path.absolute(), warn, wait_s)
    if path:
        return VideoSource(name, str(path.absolute()), warn)
    if text.isdecimal():
        return open_source(f"/dev/video{text}", warn, wait_s=wait_s)
    if _URL.fullmatch(text.strip()):
        return opening.open_url(name, text.strip(), warn, wait_s)
    if text.startswith(("/dev/video", "/dev/v4l/")):
        present = ", ".join(sorted(map(str, Path("/dev").glob("video*")))) or "none"
        raise UavdetError(
            f"the device {name} does not exist; connect the camera, or give another "
            f"(video devices: {present})"
        )
    raise UavdetError(
        f"the source {name!r} does not exist; give an image, folder, video, bag, device or URL"
    )
