"""Carries frames from a link to their reader, leaving out whatever would make them late."""

import math
import threading
import time
from collections import deque

import av

from uavdet_ros.media.streams.decoder import CleanDecoder
from uavdet_ros.media.streams.link import CodedFrame

_JUMP_AFTER_S = 0.2
_MAX_WAIT_S = 1.0


class NewestImage:
    """One thread calls put(), one runs decode_until_closed(), and one calls take().

    Every frame must be decoded for the next to be. If that is too slow, it jumps to a keyframe.
    """

    def __init__(self) -> None:
        self.closed = False
        self.jumps = 0
        self.decoder = CleanDecoder()
        self.decoded_s = -math.inf
        self._changed = threading.Condition()
        self._queue: deque[tuple[float, CodedFrame]] = deque()
        self._jumped = False
        self._newest: tuple[CodedFrame, av.VideoFrame] | None = None

    def put(self, frame: CodedFrame) -> None:
        now_s = time.monotonic()
        with self._changed:
            waited_s = now_s - self._queue[0][0] if self._queue else 0.0
            if frame.decoder.codec.intra_only:
                self._queue.clear()
            elif waited_s > (_JUMP_AFTER_S if frame.packet.is_keyframe else _MAX_WAIT_S):
                self._queue.clear()
                self._jumped, self.jumps = True, self.jumps + 1
            self._queue.append((now_s, frame))
            self._changed.notify_all()

    def decode_until_closed(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self.closed)
                if self.closed:
                    return
                (_, frame), jumped, self._jumped = self._queue.popleft(), self._jumped, False
            if jumped:
                self.decoder.restart()
            if images := self.decoder.decode(frame):
                with self._changed:
                    self._newest, self.decoded_s = images[-1], time.monotonic()
                    self._changed.notify_all()

    def take(self, timeout_s: float) -> tuple[CodedFrame, av.VideoFrame] | None:
        """Return an image that has not been taken before, or None."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self.closed, timeout_s)
            newest, self._newest = self._newest, None
            stale = time.monotonic() - self.decoded_s > _MAX_WAIT_S
        return None if newest is None or stale or newest[0].damaged else newest

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
