"""Decodes a live stream, and withholds every image that a loss has touched."""

import av

from uavdet_ros.media.frame_numbers import FrameNumbers
from uavdet_ros.media.streams.link import CodedFrame

# Once flushed, these decoders give nothing until the image is whole again, which also serves
# cameras that refresh it gradually and send no keyframes.
_RECOVERING = ("h264", "hevc")
_MAX_REORDER = 32


class CleanDecoder:
    def __init__(self) -> None:
        self.losses = 0
        self._context: av.VideoCodecContext | None = None
        self._pending: dict[int, CodedFrame] = {}
        self._numbers: FrameNumbers | None = None
        self._whole = False

    def decode(self, frame: CodedFrame) -> list[tuple[CodedFrame, av.VideoFrame]]:
        """Return the images that are now ready, each with the frame that it was coded in."""
        context, packet = frame.decoder, frame.packet
        if context is not self._context:
            self._begin(context)
        skipped = self._numbers is not None and self._numbers.skipped_before(bytes(packet))
        independent = context.codec.intra_only
        if frame.damaged or ((frame.after_loss or skipped) and not independent):
            self._lose()
        can_start = packet.is_keyframe or independent or context.name in _RECOVERING
        if frame.damaged or not (self._whole or can_start):
            return []
        packet.pts = packet.dts = frame.index
        self._pending[frame.index] = frame
        self._pending.pop(frame.index - _MAX_REORDER, None)
        try:
            images = context.decode(packet)
        except av.FFmpegError:
            if self._whole:
                self._lose()
            return []
        if any(image.is_corrupt for image in images):
            self._lose()
            return []
        if context.name == "hevc" and not (images or context.has_b_frames):
            self.losses += self._whole  # it silently withholds what refers to a missing frame
            self._whole = False
        self._whole |= bool(images) or context.name not in _RECOVERING
        return [(self._pending.pop(i.pts), i) for i in images if i.pts in self._pending]

    def restart(self) -> None:
        """Forget the earlier frames, as some have been left out."""
        if self._context and self._context.is_open:
            self._context.flush_buffers()
        self._pending, self._whole = {}, False

    def _begin(self, context: av.VideoCodecContext) -> None:
        self._context, self._numbers = context, None
        self.restart()
        if context.name == "h264":
            if not context.is_open:
                context.thread_count = 1  # with threads, it does not notice a missing slice
            sets = context.extradata or b""
            if not sets.startswith(b"\1"):  # MP4's layout, which has no start codes
                self._numbers = FrameNumbers()
                self._numbers.skipped_before(sets)

    def _lose(self) -> None:
        self.losses += self._whole
        self.restart()
