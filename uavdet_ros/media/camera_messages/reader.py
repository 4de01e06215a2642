"""One reader for every kind of camera message."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from uavdet_ros.perception.frame import BadFrame, Frame
from uavdet_ros.wire.cdr import Bytes
from uavdet_ros.wire.header import Header, read_header
from uavdet_ros.wire.images import read_compressed_image, read_image
from uavdet_ros.wire.packets import IMAGE, read_packet

if TYPE_CHECKING:
    from uavdet_ros.media.camera_messages.video import VideoDecoder


class LazyFrame(NamedTuple):
    """A frame whose remaining work is left undone, as it may yet be skipped."""

    header: Header
    held_bytes: int
    load: Callable[[int | None], Frame]  # takes decode_image's input_size; may raise BadFrame


class FrameReader:
    """Give it every message of one camera, in order, since video frames build on earlier ones."""

    def __init__(self) -> None:
        self._video: VideoDecoder | None = None

    def read(self, type_name: str, cdr: Bytes) -> list[LazyFrame | BadFrame]:
        """Return the frames that this message completes, and a reason for each that is lost.

        An image gives one at once. Video with B-frames lags, and comes out in display order.
        """
        try:
            packet = read_packet(type_name, cdr)
            header = packet.header if packet else read_header(cdr)
        except BadFrame as error:
            return [error]
        ended = self.finish() if self._video and not self._video.takes(packet) else []
        if packet:
            from uavdet_ros.media.camera_messages import video  # FFmpeg is large

            self._video = self._video or video.VideoDecoder(packet)
            return ended + self._video.decode(packet)

        def load(input_size: int | None) -> Frame:
            raw = type_name == IMAGE
            return (read_image(cdr) if raw else read_compressed_image(cdr, input_size))[1]

        return [*ended, LazyFrame(header, len(cdr), load)]

    def finish(self) -> list[LazyFrame | BadFrame]:
        """Return what the decoder still holds, and start afresh."""
        video, self._video = self._video, None
        return video.finish() if video else []
