"""Reaching a frame in mid-video without decoding those before it.

The packets before it are read and counted, so its position and time are those of a full reading.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile
from typing import NamedTuple, cast

import av
import av.container

from uavdet_ros.media.video.packets import FIELD_CODECS, demux

Opened = tuple[av.container.InputContainer, av.VideoStream]
_LONGEST_GROUP = 2000  # packets held while looking for a key frame
_INDEXED = ("mov", "matroska")


class _Bookmark(NamedTuple):
    """The key frame from which a frame was reached. Any later frame can be reached from it too."""

    frame: int
    passed: list[int]
    pts: int
    byte: int


class Resumer:
    """Remembers where it last resumed, so that jumping forward many times reads a file once."""

    def __init__(self, reopen: Callable[[], Opened]) -> None:
        self._reopen = reopen
        self._possible: bool | None = None
        self._bookmark: _Bookmark | None = None

    def pass_over(
        self, opened: Opened, packets: Iterator[av.Packet], frame: int
    ) -> tuple[list[int], Iterator[av.Packet]]:
        """Take a video's unread packets. Return the timestamps passed, and the packets left."""
        if not (frame and self._is_possible()):
            return [], packets
        passed, mark = list[int](), self._bookmark
        if mark and mark.frame <= frame and self._finds(mark):
            passed, packets = mark.passed, _from_bookmark(opened, packets, mark)
        more, packets = _drop_groups(packets, frame - len(passed))
        passed, key = passed + more, next(packets, None)
        if key is None:
            return passed, packets
        if more and key.pts is not None and key.pos and opened[0].format.name.startswith(_INDEXED):
            self._bookmark = _Bookmark(frame, passed, key.pts, key.pos)
        return passed, chain([key], packets)

    def _is_possible(self) -> bool:
        if self._possible is None:
            self._possible = False
            container, stream = self._reopen()
            with container, suppress(av.FFmpegError):
                self._possible = _packets_are_frames(demux(container, stream), stream)
        return self._possible

    def _finds(self, mark: _Bookmark) -> bool:
        """Try the seek on a container of its own, as a failed one cannot be undone."""
        opened = self._reopen()
        with opened[0], suppress(av.FFmpegError):
            key = next(_from_bookmark(opened, demux(*opened), mark), None)
            return key is not None and (key.pts, key.pos) == (mark.pts, mark.byte)
        return False


def _from_bookmark(
    opened: Opened, packets: Iterator[av.Packet], mark: _Bookmark
) -> Iterator[av.Packet]:
    container, stream = opened
    container.seek(mark.pts, stream=stream)
    return dropwhile(lambda packet: (packet.pos or 0) < mark.byte, packets)


def _packets_are_frames(packets: Iterator[av.Packet], stream: av.VideoStream) -> bool:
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
                and not (images[0].interlaced_frame and codec.name in FIELD_CODECS)
                and not (codec.has_b_frames and order == sorted(order))
            )
    return False


def _drop_groups(
    packets: Iterator[av.Packet], frames: int
) -> tuple[list[int], Iterator[av.Packet]]:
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
