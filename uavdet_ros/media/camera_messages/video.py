"""Decodes H.264 and H.265 packets, and withholds every frame that a lost packet would smear."""

from itertools import count
from typing import cast

import av

from uavdet_ros.media.camera_messages.continuity import Continuity
from uavdet_ros.media.camera_messages.key_frames import SLICES, unit_kind
from uavdet_ros.media.camera_messages.reader import LazyFrame
from uavdet_ros.media.video.images import lone_frame
from uavdet_ros.perception.frame import MAX_PIXELS, BadFrame
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.packets import Packet

_START_CODE = b"\0\0\1"
_MAX_REORDERING = 32  # packets by which a frame can lag: twice what the standards allow
_MAX_PREFIX_UNITS = 64
# NAL unit types, from table 7-1 of each standard.
_ENTRY_POINTS = {"h264": range(5, 8), "hevc": range(16, 22)}  # in H.264, also a recovery point's
_IDR = 5  # of H.264
_HEVC_SEI = (39, 40)


class VideoDecoder:
    """After a loss it is emptied, and FFmpeg then gives nothing until a frame is whole again."""

    def __init__(self, first: Packet) -> None:
        self._codec, self._frame_id = first.codec, first.header.frame_id
        self._name = "H.264" if first.codec == "h264" else "H.265"
        self._context = cast(av.VideoCodecContext, av.CodecContext.create(first.codec, "r"))
        self._context.options = {"max_pixels": str(MAX_PIXELS)}
        if first.codec == "h264":
            self._context.thread_count = 1  # with more, it does not mark damaged frames
        else:
            self._context.options["err_detect"] = "explode"  # or it passes over damage and loss
        self._continuity = Continuity() if first.codec == "h264" else None
        self._numbers = count()
        self._headers: dict[int, Header] = {}  # of the frames inside the decoder, by number
        self._prefix: list[bytes] = []  # parameter sets that came in messages of their own
        self._entered = self._recovered = False

    def takes(self, packet: Packet | None) -> bool:
        """Tell whether a packet belongs to the same video."""
        stream = (self._codec, self._frame_id)
        return packet is not None and (packet.codec, packet.header.frame_id) == stream

    def decode(self, packet: Packet) -> list[LazyFrame | BadFrame]:
        padding, *units = bytes(packet.data).split(_START_CODE)
        if any(padding) or not any(units):
            text = f"the {self._name} packet has no start code; set the camera to send Annex B"
            return [*self._restart(), BadFrame(text)]
        # The decoder needs no SEI of H.265, and would refuse a frame for a camera's odd one.
        units = [
            unit for unit in self._prefix + units if unit and self._kind(unit) not in _HEVC_SEI
        ]
        kinds = set(map(self._kind, units))
        if kinds.isdisjoint(SLICES[self._codec]):
            self._prefix = units[-_MAX_PREFIX_UNITS:]
            return []
        self._prefix = []

        data, stamp_ns = _START_CODE.join([b"\0", *units]), packet.header.stamp_ns
        broken = self._continuity and not self._continuity.follows(data, stamp_ns, _IDR in kinds)
        lost = self._restart() if broken else []
        # Decoding nothing meanwhile lets a machine that fell behind catch up.
        self._entered = self._entered or not kinds.isdisjoint(_ENTRY_POINTS[self._codec])
        if not self._entered:
            return [*lost, self._no_key_frame()]
        whole = av.Packet(data)
        whole.pts = number = next(self._numbers)
        self._headers[number] = packet.header
        return lost + self._run(whole) + self._give_up_before(number - _MAX_REORDERING)

    def finish(self) -> list[LazyFrame | BadFrame]:
        return self._run(None) + self._restart()

    def _run(self, packet: av.Packet | None) -> list[LazyFrame | BadFrame]:
        try:
            images = self._context.decode(packet)
        except av.FFmpegError:
            return self._restart()
        results: list[LazyFrame | BadFrame] = []
        for image in images:
            if image.is_corrupt:
                return results + self._restart()
            if image.pts is not None and image.pts in self._headers:
                if not self._recovered:
                    results += self._give_up_before(image.pts)
                    self._recovered = True
                results.append(_lazily(self._headers.pop(image.pts), image))
        return results

    def _restart(self) -> list[LazyFrame | BadFrame]:
        self._context.flush_buffers()
        self._entered = self._recovered = False
        return self._give_up_before(next(self._numbers))

    def _give_up_before(self, first_kept: int) -> list[LazyFrame | BadFrame]:
        lost = [number for number in self._headers if number < first_kept]
        for number in lost:
            del self._headers[number]
        return [self._no_key_frame() for _ in lost]

    def _no_key_frame(self) -> BadFrame:
        return BadFrame(
            f"waiting for an {self._name} key frame, after a late start or a lost or damaged "
            "packet; if this lasts, see 'Video' in docs/cameras.md"
        )

    def _kind(self, unit: bytes) -> int:
        return unit_kind(self._codec, unit)


def _lazily(header: Header, image: av.VideoFrame) -> LazyFrame:
    held_bytes = sum(plane.buffer_size for plane in image.planes)
    return LazyFrame(header, held_bytes, lambda _: lone_frame(image))
