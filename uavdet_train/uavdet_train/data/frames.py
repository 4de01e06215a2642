"""Frames that have no labels: an image, a folder of them, a video or a bag."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from uavdet_ros.datasets.formats.rows import labelled_image, readable_size
from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, is_still, list_files
from uavdet_ros.media.sources import open_source
from uavdet_ros.paths import cache_dir

SPACING_NS = 500_000_000  # closer frames of a recording are too alike to be worth their memory
_DECODING = 2  # raise it when a recording's frames come out differently, so that none is reused


def read_frames(path: Path) -> LabelledSet:
    """Return the frames as a set with no class and no box."""
    if not path.exists():
        raise UavdetError(f"{path} does not exist; give a folder of images, a video or a bag")
    if is_still(path):
        files = [path]
    else:
        folder = path if path.is_dir() and not bag_files(path) else _extracted(path)
        files = list_files(folder, IMAGE_SUFFIXES, recursive=True)
    problems: list[str] = []
    sizes = {file: readable_size(file, problems) for file in files}
    images = tuple(labelled_image(file, *size, []) for file, size in sizes.items() if size)
    if not images:
        raise UavdetError(f"{path} holds no image; give a data set, images, a video or a bag")
    return LabelledSet(path.absolute().name, (), images, tuple(problems))


def _extracted(recording: Path) -> Path:
    """A folder in the user's cache with the recording's frames, written on first use."""
    files = bag_files(recording) or [recording]
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    key = hashlib.sha256(repr((_DECODING, facts)).encode()).hexdigest()[:32]
    folder = cache_dir() / "frames" / key
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        written, last_ns = Path(scratch, "frames"), None
        written.mkdir()
        for number, (_, frame, stamp_ns) in enumerate(open_source(str(recording))):
            if last_ns is None or stamp_ns is None or abs(stamp_ns - last_ns) >= SPACING_NS:
                encoded = cv2.imencode(".jpg", frame.to_bgr())[1]
                np.asarray(encoded).tofile(written / f"{number}.jpg")
                last_ns = stamp_ns
        try:
            written.rename(folder)
        except OSError:
            if not folder.exists():  # else another process wrote it at the same time
                raise
    return folder
