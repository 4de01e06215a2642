"""Finding image files, and reading them or their sizes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path

from uavdet_ros.perception.frame import Frame, decode_image
from uavdet_ros.perception.stills.common import CommonStill
from uavdet_ros.perception.stills.formats import HEAD_BYTES, Unreadable, format_of
from uavdet_ros.perception.stills.opening import open_still

_READ_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".btf", ".tf8", ".bmp"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".webp", ".avif", ".jp2", ".j2k", ".gif"}
)
# These are listed too, so that each is refused by name and none is passed over in silence.
_REFUSED_SUFFIXES = frozenset(
    {".dng", ".3fr", ".arw", ".cr2", ".cr3", ".iiq", ".nef", ".orf", ".pef", ".raf", ".rw2"}
    | {".srw", ".gpr", ".heic", ".heif", ".hif", ".jxl", ".exr"}
)
IMAGE_SUFFIXES = _READ_SUFFIXES | _REFUSED_SUFFIXES
# Not .lrf or .lrv: those are the small copies that DJI and GoPro cameras keep beside each video.
VIDEO_SUFFIXES = frozenset(
    {".264", ".265", ".3gp", ".asf", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v"}
    | {".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts"}
    | {".m2t", ".m2v", ".vob", ".webm", ".wmv", ".y4m"}
)
_ENVI_SUFFIXES = ("", ".bil", ".bin", ".bip", ".bsq", ".dat", ".envi", ".img", ".raw")
_HIDDEN_BY_SYSTEMS = ("$recycle.bin", "system volume information", "__macosx", "@eadir")
_NEXT_JPEG = b"\xff\xd9\xff\xd8\xff"
_MOST_PREVIEWS = 3
_SEARCHED_BYTES = 2**25


def natural_key(path: Path) -> list[str | int]:
    """A sort key that puts `frame2` before `frame10`."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _HIDDEN_BY_SYSTEMS


def list_files(folder: Path, suffixes: frozenset[str], recursive: bool = False) -> list[Path]:
    """The folder's files with these suffixes in either case, in natural order, none hidden."""
    found = folder.rglob("*") if recursive else folder.glob("*")
    named = (p for p in found if p.suffix.lower() in suffixes)
    depth = len(folder.parts)
    shown = (p for p in named if not any(map(is_hidden, p.parts[depth:])) and not p.is_dir())
    return without_raw_twins(sorted(shown, key=natural_key))


def without_raw_twins(files: Iterable[Path]) -> list[Path]:
    """A camera set to JPEG and raw saves each shot twice, under one name."""
    files = list(files)
    unread = {file for file in files if file.suffix.lower() in _REFUSED_SUFFIXES}
    if not unread:
        return files
    read = {file.with_suffix("") for file in files if file.suffix.lower() in _READ_SUFFIXES}
    return [file for file in files if not (file in unread and file.with_suffix("") in read)]


def is_still(path: Path) -> bool:
    """Tell an image from a video by its name or its bytes, whether or not it can be decoded."""
    suffix = path.suffix.lower()
    try:
        if not path.is_file() or suffix in (".mjpeg", ".mjpg"):  # reading a pipe would use it up
            return suffix in IMAGE_SUFFIXES
        with path.open("rb") as file:
            name = format_of(file.read(HEAD_BYTES))
            if name == "GIF":
                return not CommonStill(file, name).animated
            if name == "JPEG" and suffix not in IMAGE_SUFFIXES:  # it may begin a Motion JPEG
                return file.read(_SEARCHED_BYTES).count(_NEXT_JPEG) <= _MOST_PREVIEWS
    except Unreadable:
        return True
    except OSError:
        name = None
    return name is not None or suffix in IMAGE_SUFFIXES


def is_envi(path: Path) -> bool:
    """Whether these are an ENVI image's pixels, which only the header beside them tells."""
    if path.suffix.lower() not in _ENVI_SUFFIXES or not path.is_file():
        return False
    for name, suffix in product((path.stem, path.name), (".hdr", ".HDR")):
        with suppress(OSError), path.with_name(name + suffix).open("rb") as header:
            if format_of(header.read(HEAD_BYTES)) == "ENVI":
                return True
    return False


def read_image(path: Path, input_size: int | None = None) -> Frame:
    """`decode_image` for a file, of which a huge one is not read. Raises BadFrame or OSError."""
    with path.open("rb") as file:
        return decode_image(file if file.seekable() else file.read(), input_size)


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height that `read_image` gives, from the header alone. Raises OSError."""
    try:
        with path.open("rb") as file:
            return open_still(file).size
    except Unreadable as error:
        raise OSError(str(error)) from error
