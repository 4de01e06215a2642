"""The message types that cameras send, and the H.264 or H.265 packets in them."""

import re
from typing import NamedTuple

from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.wire.cdr import Bytes, Reader
from uavdet_ros.wire.header import Header, unpack_header

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
CAMERA_TYPES = (IMAGE, COMPRESSED_IMAGE, FFMPEG_PACKET, COMPRESSED_VIDEO)

# Drivers name the standard, their encoder ("libx264", "hevc_nvenc") or more ("h264;nv12;bgr8").
_CODECS = {"h264": r"[hx][._ -]?264|avc(?!odec)", "hevc": r"[hx][._ -]?265|hevc"}


class Packet(NamedTuple):
    header: Header
    codec: str  # FFmpeg's name for it
    data: memoryview


def read_packet(type_name: str, cdr: Bytes) -> Packet | None:
    """Return a camera message's video packet, or None if it holds a whole image."""
    if type_name == IMAGE:
        return None
    reader = Reader(cdr)
    header = unpack_header(reader)  # CompressedVideo has the same two fields, without the name
    if type_name == COMPRESSED_VIDEO:
        data, text = reader.octets(), reader.string()
    elif type_name == FFMPEG_PACKET:
        reader.fields("ii")  # width and height, which the video states too
        text = reader.string()
        reader.take(10, alignment=8)  # pts, flags and is_bigendian
        data = reader.octets()
    else:
        text, data = reader.string(), reader.octets()
    codec = next((name for name, words in _CODECS.items() if re.search(words, text, re.I)), None)
    if type_name == COMPRESSED_IMAGE and (not codec or data[:2] != b"\0\0"):
        return None  # no image file starts with two zeros, whatever the text says
    if not codec:
        raise BadFrame(
            f"the video format {text[:40]!r} is not supported; set the camera to H.264 or H.265"
        )
    return Packet(header, codec, data)
