"""Writing H.264 video, which browsers and ordinary players open."""

from __future__ import annotations

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.files import atomic_path
from uavdet_ros.media.video.timeline import Timeline
from uavdet_ros.perception.frame import scaled_shape

# A low CRF keeps one-pixel outlines sharp; the preset leaves the processor to the detector.
_ENCODER_OPTIONS = {"crf": "20", "preset": "ultrafast"}
_TICK_S = Fraction(1, 90_000)


class VideoWriter:
    """The file appears on `close`, if a frame was written. The first frame sets its size."""

    def __init__(self, path: Path | str, rate_hz: float) -> None:
        self.path = Path(path)
        self._rate = Fraction(rate_hz).limit_denominator(1001)
        self._timeline = Timeline(rate_hz, clock_may_jump=True)
        self._ticks = -1
        self._closing = ExitStack()
        self._stream: av.VideoStream | None = None

    def write(self, bgr: NDArray[np.uint8], stamp_ns: int | None = None) -> None:
        """Frames lie as far apart as their stamps, or without stamps at the writer's rate."""
        stream = self._stream or self._open(*bgr.shape[:2])
        image = _fitted(bgr, stream.codec_context.height, stream.codec_context.width)
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        ticks = round(self._timeline.advance(stamp_ns) / _TICK_S / 10**9)
        self._ticks = max(ticks, self._ticks + 1)
        frame.pts, frame.time_base = self._ticks, _TICK_S
        self._encode(stream, frame)

    def close(self) -> None:
        stream, self._stream = self._stream, None
        with self._closing:
            if stream:
                self._encode(stream, None)

    def __enter__(self) -> VideoWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, height: int, width: int) -> av.VideoStream:
        partial = self._closing.enter_context(atomic_path(self.path))
        self._container = self._closing.enter_context(av.open(str(partial.absolute()), "w"))
        stream = self._container.add_stream("libx264", self._rate, options=dict(_ENCODER_OPTIONS))
        codec = stream.codec_context
        codec.height, codec.width = height + height % 2, width + width % 2  # as 4:2:0 needs
        codec.pix_fmt = "yuv420p"
        codec.time_base = stream.time_base = _TICK_S
        self._stream = stream
        return stream

    def _encode(self, stream: av.VideoStream, frame: av.VideoFrame | None) -> None:
        for packet in stream.encode(frame):
            packet.duration = round(1 / self._rate / _TICK_S)  # only the last frame's counts
            self._container.mux(packet)


def _fitted(bgr: NDArray[np.uint8], height: int, width: int) -> NDArray[np.uint8]:
    """The image in the top-left corner of a black one of this size, shrunk if it must be."""
    if bgr.shape[:2] == (height, width):
        return np.ascontiguousarray(bgr)
    scale = min(1, height / bgr.shape[0], width / bgr.shape[1])
    rows, columns = scaled_shape(bgr.shape[1], bgr.shape[0], scale)
    canvas = np.zeros((height, width, 3), np.uint8)
    canvas[:rows, :columns] = cv2.resize(bgr, (columns, rows), interpolation=cv2.INTER_AREA)
    return canvas
