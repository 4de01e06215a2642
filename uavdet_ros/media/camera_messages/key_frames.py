"""Tells, without decoding, whether a camera's message is of any use without those before it."""

import re

from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.wire.packets import read_packet

# NAL unit types, from table 7-1 of each standard.
SLICES = {"h264": range(1, 6), "hevc": range(32)}
# Key frames, and the parameter sets that precede one or the start of an intra refresh.
_STARTS = {"h264": (5, 7, 8), "hevc": (*range(16, 22), 32, 33, 34)}
_H264_SEI, _RECOVERY_POINT = 6, 6
_UNIT = re.compile(b"\0\0\1(..)", re.DOTALL)


def unit_kind(codec: str, unit: bytes) -> int:
    return unit[0] & 0x1F if codec == "h264" else unit[0] >> 1 & 0x3F


def needs_earlier(type_name: str, cdr: bytes) -> bool:
    """Whether this is a packet of video at which a decoder cannot start."""
    try:
        packet = read_packet(type_name, cdr)
    except BadFrame:
        return False
    if packet is None:
        return False
    for unit in _UNIT.finditer(packet.data):
        kind = unit_kind(packet.codec, unit[1])
        recovers = (packet.codec, kind, unit[1][1]) == ("h264", _H264_SEI, _RECOVERY_POINT)
        if recovers or kind in _STARTS[packet.codec]:
            return False
        if kind in SLICES[packet.codec]:
            return True
    return _UNIT.search(packet.data) is not None  # what is not Annex B cannot be judged
