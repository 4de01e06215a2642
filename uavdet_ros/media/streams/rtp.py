"""H.264 (RFC 6184) and H.265 (RFC 7798) from RTP packets.

FFmpeg's own reader needs a description, hides lost packets, and holds each frame until the next.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple, cast

import av

from uavdet_ros.media.camera_messages.key_frames import unit_kind
from uavdet_ros.media.streams.capture_clock import DRIFT_OF_DATAGRAMS, CaptureClock
from uavdet_ros.media.streams.link import CodedFrame

START_CODE = b"\0\0\0\1"
_HEADER = struct.Struct(">BBHII")
_CLOCK_HZ = 90_000
_REORDER_PACKETS = 64
_REORDER_S = 0.05
_MAX_FRAME_BYTES = 32 << 20
# A unit's header; then H.264's profile, flags and level, or the 16 bits that H.265 reserves.
_FIRST_PARAMETER_SET = {
    "h264": re.compile(rb"[\x27\x47\x67][\x42\x4d\x58\x64\x6e\x7a\xf4].[\x09-\x3e]", re.DOTALL),
    "hevc": re.compile(rb"\x40\x01..\xff\xff", re.DOTALL),
}


class RtpPacket(NamedTuple):
    payload_type: int
    ends_frame: bool
    sequence: int
    ticks: int
    sender: int
    payload: bytes
    arrived_s: float


def parse(datagram: bytes, arrived_s: float) -> RtpPacket | None:
    """Return None for what is not RTP, such as RTCP on the same port."""
    if len(datagram) < _HEADER.size or datagram[0] >> 6 != 2 or 192 <= datagram[1] < 224:
        return None
    flags, kind, sequence, ticks, sender = _HEADER.unpack_from(datagram)
    start = _HEADER.size + 4 * (flags & 15)
    if flags & 16:  # an extension
        start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4], "big")
    payload = datagram[start : -datagram[-1] if flags & 32 else None]
    return RtpPacket(kind & 127, kind > 127, sequence, ticks, sender, payload, arrived_s)


def codec_of(payload: bytes) -> str | None:
    """Name the codec if the payload has its parameter sets, which come before each keyframe."""
    for codec, pattern in _FIRST_PARAMETER_SET.items():
        if any(map(pattern.match, _whole_units(codec, payload))):
            return codec
    return None


def _whole_units(codec: str, payload: bytes) -> Iterator[bytes]:
    aggregate, at = (24, 1) if codec == "h264" else (48, 2)
    if payload and unit_kind(codec, payload) != aggregate:
        yield payload
        return
    while at + 2 < len(payload):
        size = int.from_bytes(payload[at : at + 2], "big")
        if size:
            yield payload[at + 2 : at + 2 + size]
        at += 2 + size


def _annex_b(codec: str, payload: bytes) -> tuple[bytes, bool]:
    """Return a payload as the decoder takes it, and whether decoding can start at its frame."""
    if len(payload) < 2:
        return b"", False
    if codec == "h264" and unit_kind(codec, payload) == 28:
        first, body = payload[1] >> 7, payload[2:]
        units = [bytes([payload[0] & 0xE0 | payload[1] & 31]) + body]
    elif codec == "hevc" and unit_kind(codec, payload) == 49 and len(payload) > 2:
        first, body = payload[2] >> 7, payload[3:]
        units = [bytes([payload[0] & 0x81 | (payload[2] & 63) << 1, payload[1]]) + body]
    else:
        first, body, units = True, b"", list(_whole_units(codec, payload))
    if not first:
        return body, False
    keys = (5,) if codec == "h264" else range(16, 22)
    is_key = any(unit_kind(codec, unit) in keys for unit in units)
    return b"".join(START_CODE + unit for unit in units), is_key


class RtpStream:
    """One sender's packets, put in order and joined into frames."""

    def __init__(
        self,
        codec: str,
        first: RtpPacket,
        parameter_sets: bytes = b"",
        drift: float = DRIFT_OF_DATAGRAMS,
    ) -> None:
        self.codec, self._drift = codec, drift
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        self._decoder.extradata = parameter_sets or None
        self._clock = CaptureClock(self._drift)
        self._expected = first.sequence
        self._early: dict[int, RtpPacket] = {}
        self._start: RtpPacket | None = None  # of the frame being joined
        self._data = bytearray()
        self._is_key = self._damaged = self._after_loss = False

    def forget_clock(self) -> None:
        self._clock = CaptureClock(self._drift)

    def add(self, packet: RtpPacket) -> Iterator[CodedFrame]:
        if 0 < (self._expected - packet.sequence) % 65536 <= _REORDER_PACKETS:
            return  # a copy, or too late
        self._early[packet.sequence] = packet
        while self._early:
            lost = self._expected not in self._early
            if lost:
                waited_s = packet.arrived_s - next(iter(self._early.values())).arrived_s
                if len(self._early) < _REORDER_PACKETS and waited_s < _REORDER_S:
                    return
                self._expected = min(self._early, key=lambda n: (n - self._expected) % 65536)
            yield from self._join(self._early.pop(self._expected), lost)
            self._expected = (self._expected + 1) % 65536

    def _join(self, packet: RtpPacket, lost: bool) -> Iterator[CodedFrame]:
        self._damaged |= lost and self._start is not None
        if self._start and packet.ticks != self._start.ticks:
            yield from self._finish(self._start)
        data, is_key = _annex_b(self.codec, packet.payload)
        if self._start is None:
            self._start, self._after_loss = packet, lost
            self._damaged = lost and not _opens_frame(self.codec, data)
        self._is_key |= is_key
        if len(self._data) < _MAX_FRAME_BYTES:
            self._data += data
        if packet.ends_frame and _has_image(self.codec, self._data):
            yield from self._finish(self._start)

    def _finish(self, start: RtpPacket) -> Iterator[CodedFrame]:
        packet = av.Packet(len(self._data))  # which has the padding that decoders read into
        packet.update(bytes(self._data))
        packet.is_keyframe = self._is_key
        time_s = start.ticks / _CLOCK_HZ
        self._clock = self._clock.continued_by(time_s)
        self._clock.note(time_s, start.arrived_s)
        damaged = self._damaged or not self._data
        frame = CodedFrame(packet, self._decoder, self._clock, time_s, damaged, self._after_loss)
        self._start, self._data, self._is_key, self._damaged = None, bytearray(), False, False
        yield frame


def _is_slice(codec: str, unit: bytes) -> bool:
    return unit_kind(codec, unit) <= (5 if codec == "h264" else 31)


def _opens_frame(codec: str, data: bytes) -> bool:
    """Whether none of a frame's slices can have come before these bytes."""
    unit = data[len(START_CODE) :]
    if not data.startswith(START_CODE) or len(unit) < 3:
        return False
    return not _is_slice(codec, unit) or unit[1 if codec == "h264" else 2] > 127


def _has_image(codec: str, data: bytearray) -> bool:
    """Some senders mark the end of a frame after its parameter sets too."""
    return any(unit and _is_slice(codec, unit) for unit in bytes(data).split(START_CODE))
