"""Opening a video, and saying why one does not open or ends early."""

import struct
from pathlib import Path
from typing import Any, BinaryIO

import av
import av.container
from av.stream import Disposition

from uavdet_ros.errors import UavdetError

# Before version 19, PyAV refuses a whole file for a title that is not UTF-8.
ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
_SILENCE_S = 10.0
_FIRST_MP4_BOXES = (b"ftyp", b"mdat", b"moov", b"free", b"wide", b"skip")
_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_TS_PACKET, _TS_SYNC = 188, b"GGG"
_TS_PREFIXES = (0, 4)  # a camcorder's .mts has a time before each packet


def open_video(name: str, address: str) -> tuple[av.container.InputContainer, av.VideoStream]:
    """FFmpeg's exceptions quote the address, credentials and all, so none is chained or shown."""
    local = address.startswith("/")
    try:
        container = av.open(address, "r", timeout=None if local else _SILENCE_S, **ANY_METADATA)
    except av.FFmpegError as error:
        if local and _lacks_index(Path(address)):
            raise _no_index(name) from None
        if local and _is_blank(Path(address)):
            raise UavdetError(
                f"{name} is empty or begins with zeros, as after a loss of power or a failed copy; "
                "copy it again if you can"
            ) from None
        raise UavdetError(
            f"cannot open {name} as video ({error.strerror}); check the source"
        ) from None
    try:
        return container, _main_stream(container, name, Path(address) if local else None)
    except UavdetError:
        container.close()
        raise


def _main_stream(
    container: av.container.InputContainer, name: str, file: Path | None
) -> av.VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    kind = container.format.name
    if not streams or kind == "tty":  # FFmpeg offers to render any .txt file as ANSI art
        if file and _lacks_index(file):
            raise _no_index(name)
        raise UavdetError(f"{name} holds no video; give another source")
    if streams[0].codec_context is None:
        raise UavdetError(f"{name} is in a codec that FFmpeg cannot decode; convert it to H.264")
    codec = streams[0].codec_context.codec
    if (kind in ("image2", "ico") or kind.endswith("_pipe")) and codec.name != "mjpeg":
        raise UavdetError(
            f"{name} is not a video but a still in the format {codec.long_name}; "
            "give the path of a JPEG, PNG or TIFF file"
        )
    return streams[0]


def _no_index(name: str) -> UavdetError:
    return UavdetError(
        f"{name} has no index (moov box), as when a recording is cut off by a loss of power; "
        "repair it with untrunc and a whole video from the same camera, or put the card back "
        "in the camera"
    )


def _is_blank(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not any(file.read(4096))


def _lacks_index(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        boxes = _mp4_boxes(file, path.stat().st_size)
    return bool(boxes) and not boxes.get(b"moov")


def _mp4_boxes(file: BinaryIO, size: int) -> dict[bytes, bool]:
    """Return the kinds of box at the top of an MP4 file, and whether the last of each is whole."""
    boxes: dict[bytes, bool] = {}
    start = 0
    while start + 16 <= size:
        file.seek(start)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16))
        if not boxes and kind not in _FIRST_MP4_BOXES:
            break
        length = long_length if length == 1 else length
        start += length
        boxes[kind] = start <= size
        if length < 8:  # it runs to the end of the file
            break
    return boxes


def is_cut_off(path: Path) -> bool:
    """Tell whether an MP4, AVI, Matroska or MPEG-TS file is shorter than its structure says.

    FFmpeg takes the end of such a file for the end of the video.
    """
    if not path.is_file():
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(3 * _TS_PACKET)
        if head.startswith(b"RIFF"):
            return _avi_is_cut_off(file, size)
        if head.startswith(_MATROSKA) and _SEGMENT in head:
            start = head.index(_SEGMENT) + len(_SEGMENT)
            width = 9 - head[start].bit_length()
            unknown = (1 << 7 * width) - 1  # what a recorder writes that cannot seek
            length = int.from_bytes(head[start : start + width], "big") & unknown
            return length != unknown and start + width + length > size
        for prefix in _TS_PREFIXES:
            if head[prefix :: prefix + _TS_PACKET] == _TS_SYNC:
                return size % (prefix + _TS_PACKET) != 0
        boxes = _mp4_boxes(file, size)
    return not (boxes.get(b"mdat", True) and boxes.get(b"moof", True))


def _avi_is_cut_off(file: BinaryIO, size: int) -> bool:
    start = file.seek(0)
    while (head := file.read(8)).startswith(b"RIFF"):  # a new part begins every gigabyte
        length = int.from_bytes(head[4:], "little")
        if length == 0 or start + 8 + length > size:
            return True
        start = file.seek(start + 8 + length + length % 2)
    return False
