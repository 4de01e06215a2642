"""A video's packets, and passing over those that come before a wanted frame."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import cast

import av
import av.container
import av.format

_LONGEST_GROUP = 2000  # packets held while looking for a key frame
_FIELD_CODECS = ("h264", "hevc")  # these may put each field in a packet of its own


def has_flag(container: av.container.InputContainer, flag: av.format.Flags) -> bool:
    return bool(container.format.flags & flag.value)


def rate_hz(container: av.container.InputContainer, stream: av.VideoStream) -> float | None:
    """A raw stream's average rate is FFmpeg's default, whatever the stream itself says."""
    rates = [stream.average_rate, stream.guessed_rate]
    if has_flag(container, av.format.Flags.no_timestamps):
        rates = [stream.codec_context.framerate, *rates]
    return next((float(rate) for rate in rates if rate and rate < 1000), None)


def demux(container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """Yield the packets that hold data. Those of a raw stream are given timestamps."""
    raw, rate = has_flag(container, av.format.Flags.no_timestamps), rate_hz(container, stream)
    is_avi = container.format.name == "avi"
    for number, packet in enumerate(container.demux(stream)):
        if raw and rate and stream.time_base:
            packet.pts = packet.dts = round(number / rate / float(stream.time_base))
        elif is_avi and stream.codec_context.name in _FIELD_CODECS:
            packet.pts = packet.dts  # FFmpeg only guesses at the rest
        if packet.size:
            yield packet


def packets_are_frames(packets: Iterator[av.Packet], stream: av.VideoStream) -> bool:
    """Tell from a video's start whether its frames can be counted and timed without decoding."""
    codec, times = stream.codec_context, list[int]()
    for packet in packets:
        if packet.pts is None:
            return False
        if not packet.is_discard:
            times.append(packet.pts)
        if images := codec.decode(packet):
            # Timestamps that never fall, though frames are reordered, are not those of display.
            later = (each.pts for each, _ in zip(packets, range(100), strict=False))
            order = times + [pts for pts in later if pts is not None]
            return (
                images[0].pts == min(times, default=None)
                and not (images[0].interlaced_frame and codec.name in _FIELD_CODECS)
                and not (codec.has_b_frames and order == sorted(order))
            )
    return False


def pass_over(packets: Iterator[av.Packet], frames: int) -> tuple[list[int], Iterator[av.Packet]]:
    """Drop whole groups of pictures. Return their frames' timestamps, and the packets left.

    One whole group stays before frame number `frames`, as the first frames after a key frame may
    refer to earlier ones.
    """
    passed: list[int] = []
    groups: deque[list[av.Packet]] = deque([[]])
    for packet in packets:
        if packet.is_keyframe and groups[-1]:
            groups.append([])
        groups[-1].append(packet)
        if packet.pts is None or len(groups[-1]) > _LONGEST_GROUP:
            break
        if len(groups) == 3:
            first, second = shown_times(groups[0]), shown_times(groups[1])
            if len(passed) + len(first) + len(second) >= frames:
                break
            passed += first
            groups.popleft()
    return passed, chain(*groups, packets)


def shown_times(packets: list[av.Packet]) -> list[int]:
    return sorted(cast(int, packet.pts) for packet in packets if not packet.is_discard)
