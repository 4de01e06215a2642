"""Frames from a video file, here or on a server, through FFmpeg."""

from collections.abc import Iterator

import av
import av.container
import numpy as np

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.source import Source, SourceFrame, Warn
from uavdet_ros.perception.frame import Frame

_SILENCE_S = 10.0


class VideoSource(Source):
    """FFmpeg's exceptions quote the address, credentials and all, so none is chained or shown."""

    def __init__(self, name: str, address: str, warn: Warn) -> None:
        super().__init__(name, warn)
        self._address = address
        container = self._open()
        self._unread: av.container.InputContainer | None = container
        stream = container.streams.video[0]
        rate = stream.average_rate or stream.guessed_rate
        self.rate_hz = float(rate) if rate else None
        self.count = stream.frames or None

    def _open(self) -> av.container.InputContainer:
        timeout = None if self._address.startswith("/") else _SILENCE_S
        try:
            container = av.open(self._address, "r", timeout=timeout)
        except av.FFmpegError as error:
            raise UavdetError(
                f"cannot open {self.name} as video ({error.strerror}); check the source"
            ) from None
        # FFmpeg offers to render any .txt file as ANSI art.
        if not container.streams.video or container.format.name == "tty":
            container.close()
            raise UavdetError(f"{self.name} holds no video; give another source")
        return container

    def _frames(self) -> Iterator[SourceFrame]:
        container, self._unread = self._unread or self._open(), None
        with container:
            stream = container.streams.video[0]
            index = 0
            for packet in self._packets(container):
                try:
                    images = stream.decode(packet)
                except av.FFmpegError as error:
                    self._skip(f"{self.name}#{index}", error.strerror)
                    index += 1
                    continue
                for image in images:
                    yield SourceFrame(f"{self.name}#{index}", upright(image), _stamp(image))
                    index += 1

    def _packets(self, container: av.container.InputContainer) -> Iterator[av.Packet | None]:
        try:
            yield from container.demux(video=0)
        except av.FFmpegError as error:
            self._skip(f"the rest of {self.name}", error.strerror)
            yield None  # lets out the frames that the decoder holds


def upright(image: av.VideoFrame) -> Frame:
    bgr = image.to_ndarray(format="bgr24")
    return Frame(np.ascontiguousarray(np.rot90(bgr, round(image.rotation / 90))))


def _stamp(image: av.VideoFrame) -> int | None:
    if image.pts is None or image.time_base is None:
        return None
    return round(image.pts * image.time_base * 10**9)
