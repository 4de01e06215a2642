"""Chooses an image file's reader by its bytes."""

from typing import BinaryIO

from uavdet_ros.perception.stills.formats import (
    HEAD_BYTES,
    READ,
    Unreadable,
    format_of,
    unsupported,
)
from uavdet_ros.perception.stills.still import Still
from uavdet_ros.perception.stills.tiff import TiffStill


def open_still(file: BinaryIO) -> Still:
    """Read the header. The file must stay open until the image is decoded."""
    from uavdet_ros.perception.stills.common import CommonStill  # raw frames need no Pillow

    head = file.read(HEAD_BYTES)
    name = format_of(head)
    if name is None and head[4:8] == b"ftyp":
        raise Unreadable("it is an MP4 video, not an image; give it a name that ends in .mp4")
    if name is None:
        raise Unreadable(
            f"the image is damaged, cut short or not one of {', '.join(READ)}; check its source"
        )
    if name not in READ:
        raise unsupported(name)
    return TiffStill(file) if name == "TIFF" else CommonStill(file, name)
