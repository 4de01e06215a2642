"""The messages that wait for the disk, and which of them a slow disk loses."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

LIMIT_BYTES = 128_000_000
_OVERHEAD_BYTES = 400  # Python's own, for each message
_LATE_S = 0.5
_CATCH_UP_S = 2.0  # time for a disk that only paused to clear what has gathered


class Entry(NamedTuple):
    topic: str
    type_name: str
    stamp_ns: int
    cdr: bytes
    is_frame: bool = False
    needs_earlier: bool = False  # video between key frames


class _Waiting(NamedTuple):
    number: int
    since_s: float
    entry: Entry


@dataclass
class _Lane:
    waiting: deque[_Waiting] = field(default_factory=deque)
    late_since_s: float | None = None
    dropped: int = 0
    after_drop: bool = False


class Backlog:
    """A queue between two threads. Putting never waits, and frames are dropped before the rest.

    A disk that pauses loses nothing within `limit_bytes`. One that stays behind gets only fresh
    messages, because all that waits here would be lost to a power cut. Once a frame of video
    is dropped, so are those up to the next key frame, which could not be decoded.
    """

    def __init__(
        self, limit_bytes: int = LIMIT_BYTES, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.frames, self.others = _Lane(), _Lane()
        self.size = 0
        self._limit_bytes, self._clock = limit_bytes, clock
        self._numbers = itertools.count()
        self._changed = threading.Condition()

    def put(self, entry: Entry) -> None:
        with self._changed:
            while self.size and self.size + len(entry.cdr) > self._limit_bytes:
                if entry.is_frame and not self.frames.waiting:
                    self.frames.dropped += 1
                    self.frames.after_drop = True
                    return
                self._drop(self.frames if self.frames.waiting else self.others)
            lane = self.frames if entry.is_frame else self.others
            lane.waiting.append(_Waiting(next(self._numbers), self._clock(), entry))
            self.size += len(entry.cdr) + _OVERHEAD_BYTES
            self._changed.notify()

    def take(self, timeout_s: float) -> Entry | None:
        """Return the oldest message that is still to be written."""
        with self._changed:
            if not self.size:
                self.frames.late_since_s = self.others.late_since_s = None
                self._changed.wait(timeout_s)
            while lanes := [lane for lane in (self.frames, self.others) if lane.waiting]:
                lane = min(lanes, key=lambda lane: lane.waiting[0].number)
                useless = lane.after_drop and lane.waiting[0].entry.needs_earlier
                if not (useless or self._is_given_up(lane)):
                    lane.after_drop = False
                    if lane is self.frames:  # so dropping frames can still make way for the rest
                        self.others.late_since_s = None
                    return self._pop(lane)
                self._drop(lane)
            return None

    def drop_all(self, frames_only: bool = False) -> None:
        with self._changed:
            for lane in (self.frames,) if frames_only else (self.frames, self.others):
                while lane.waiting:
                    self._drop(lane)

    def _is_given_up(self, lane: _Lane) -> bool:
        now_s = self._clock()
        if now_s - lane.waiting[0].since_s <= _LATE_S:
            self.others.late_since_s = None  # they have caught up
            return False
        if lane.late_since_s is None:
            lane.late_since_s = now_s
        return now_s - lane.late_since_s > _CATCH_UP_S

    def _pop(self, lane: _Lane) -> Entry:
        entry = lane.waiting.popleft().entry
        self.size -= len(entry.cdr) + _OVERHEAD_BYTES
        return entry

    def _drop(self, lane: _Lane) -> None:
        self._pop(lane)
        lane.dropped += 1
        lane.after_drop = True
