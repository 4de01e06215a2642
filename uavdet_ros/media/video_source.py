"""Frames from a video file, here or on a server, through FFmpeg."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path

import av
import av.container
import av.format

from uavdet_ros.media.source import IsWanted, Source, SourceFrame, Warn, every
from uavdet_ros.media.video import packets
from uavdet_ros.media.video.container import is_cut_off, open_video
from uavdet_ros.media.video.damage import Damage, Decoded, without_smeared_b_frames
from uavdet_ros.media.video.images import Converter, deinterlaced, is_mirrored
from uavdet_ros.media.video.resuming import Opened, Resumer, shown_times
from uavdet_ros.media.video.timeline import DisplayOrder, Timeline
from uavdet_ros.perception.frame import MAX_PIXELS, check_size


class VideoSource(Source):
    """The first frame's time is 0, and each later one's is greater than the last."""

    def __init__(self, name: str, address: str, warn: Warn) -> None:
        super().__init__(name, warn)
        self._address = address
        container, stream = open_video(name, address)
        self._unread: Opened | None = container, stream
        self._resumer = Resumer(partial(open_video, name, address))
        self.rate_hz = packets.rate_hz(container, stream)
        self.count = stream.frames or None
        check_size(stream.codec_context.width or 1, stream.codec_context.height or 1)

    def frames_from(self, position: int, is_wanted: IsWanted = every) -> Iterator[SourceFrame]:
        self.bad_frames, frames = 0, self._frames(position, is_wanted)
        return frames if position else self._at_least_one(frames)

    def _frames(self, start: int = 0, is_wanted: IsWanted = every) -> Iterator[SourceFrame]:
        opened, self._unread = self._unread or open_video(self.name, self._address), None
        container, stream = opened
        stream.codec_context.options["max_pixels"] = str(MAX_PIXELS)
        aspect, converter = float(stream.sample_aspect_ratio or 1), None
        with container:
            for (index, stamp_ns), image in deinterlaced(self._timed(container, stream, start)):
                converter = converter or Converter(image.rotation, is_mirrored(image), aspect)
                if index >= start and is_wanted(stamp_ns):
                    yield SourceFrame(f"{self.name}#{index}", converter.frame(image), stamp_ns)

    def _timed(
        self, container: av.container.InputContainer, stream: av.VideoStream, start: int
    ) -> Iterator[tuple[tuple[int, int], av.VideoFrame]]:
        """Yield each image with its position and time."""
        timeline = Timeline(self.rate_hz, packets.has_flag(container, av.format.Flags.ts_discont))
        tick_s = stream.time_base or Fraction(0)
        stamp_ns = 0
        decoded = without_smeared_b_frames(self._decoded(container, stream, start))
        for index, (pts, image) in enumerate(decoded):
            if isinstance(image, str):
                if index >= start:
                    self._skip(f"{self.name}#{index}", image)
                continue
            given_ns = None if pts is None else pts * tick_s.numerator * 10**9 // tick_s.denominator
            stamp_ns = timeline.advance(given_ns)
            if image is not None:
                yield (index, stamp_ns), image
        if self._address.startswith("/") and is_cut_off(Path(self._address)):
            self._skip(
                f"the rest of {self.name}",
                f"the file is cut off after {stamp_ns / 1e9:.1f} s; copy it again if you can",
            )

    def _decoded(
        self, container: av.container.InputContainer, stream: av.VideoStream, start: int
    ) -> Iterator[Decoded]:
        """Yield every frame in the order of display, decoding little before number `start`."""
        unread = self._packets(container, stream)
        passed, left = self._resumer.pass_over((container, stream), unread, start)
        yield from ((pts, None) for pts in passed)
        codec, order, damage = stream.codec_context, DisplayOrder(), Damage()
        # Started in mid-video, a decoder leaves out the frames that refer to earlier ones.
        waiting: list[av.Packet] | None = [] if passed else None
        for packet in chain(left, [None]):  # None lets out the frames that the decoder holds
            if packet is not None and waiting is not None:
                waiting.append(packet)
            try:
                images = codec.decode(packet)
            except av.FFmpegError as error:
                if waiting is None:
                    damage.refused()
                    yield None, str(error.strerror)
                continue
            if packet is not None:
                damage.sent(packet)
                if not packet.is_discard:
                    order.take(packet.pts)
            for image in images:
                if waiting is not None:
                    lost = shown_times(waiting)
                    yield from ((pts, None) for pts in lost if pts < (image.pts or 0))
                    waiting = None
                pts = order.pts(image, codec.has_b_frames and not passed)
                yield pts, damage.fault_of(image) or image

    def _packets(
        self, container: av.container.InputContainer, stream: av.VideoStream
    ) -> Iterator[av.Packet]:
        try:
            yield from packets.demux(container, stream)
        except av.FFmpegError as error:  # its text quotes the address, credentials and all
            self._skip(f"the rest of {self.name}", error.strerror)
