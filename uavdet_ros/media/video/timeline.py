"""Frame times that start at zero and only go forward, whatever a recorder wrote."""

import heapq
import math

import av
from av.video.frame import PictureType

DEFAULT_RATE_HZ = 25.0
_RESET_NS = 10**9  # a step back by more is a new clock, and not jitter
_LONGEST_GAP_NS = 600 * 10**9
_CATCHING_UP = 0.9


class Timeline:
    """Keeps the gaps between good timestamps. A missing, repeated or reset one takes a period."""

    def __init__(self, rate_hz: float | None, clock_may_jump: bool) -> None:
        self._period_ns = round(1e9 / (rate_hz or DEFAULT_RATE_HZ))
        self._longest_ns = max(_LONGEST_GAP_NS, 2 * self._period_ns) if clock_may_jump else math.inf
        self._now_ns = -self._period_ns
        self._given_ns: int | None = None
        self._offset_ns = 0

    def advance(self, given_ns: int | None) -> int:
        """Return the time of the next frame, which has this timestamp."""
        due_ns = self._now_ns + self._period_ns
        if given_ns is not None:
            step_ns = -math.inf if self._given_ns is None else given_ns - self._given_ns
            self._given_ns = given_ns
            if not -_RESET_NS <= step_ns <= self._longest_ns:
                self._offset_ns = due_ns - given_ns
            elif given_ns + self._offset_ns > self._now_ns:
                due_ns = given_ns + self._offset_ns
            elif step_ns > 0:  # repeated timestamps have put the timeline ahead of them
                due_ns = self._now_ns + math.ceil(step_ns * _CATCHING_UP)
        self._now_ns = due_ns
        return due_ns


class DisplayOrder:
    """Gives B-frames their right timestamps where packets are numbered in the order of decoding.

    AVI and raw streams are, and so is an MP4 that was copied from one.
    """

    def __init__(self) -> None:
        self._waiting: list[int] = []
        self._latest = -math.inf
        self._shuffled: bool | None = None  # unknown until a timestamp falls or a B-frame comes

    def take(self, pts: int | None) -> None:
        """Note a packet that the decoder has taken."""
        if pts is None or self._shuffled is False:
            return
        if pts < self._latest and self._shuffled is None:
            self._shuffled = False
        self._latest = pts
        heapq.heappush(self._waiting, pts)

    def pts(self, image: av.VideoFrame, reordered: bool) -> int | None:
        """Return the timestamp of the decoder's next image."""
        if self._shuffled is None and reordered and image.pict_type == PictureType.B:
            self._shuffled = True
        if self._shuffled:
            return heapq.heappop(self._waiting) if self._waiting else None
        while self._waiting and image.pts is not None and self._waiting[0] <= image.pts:
            heapq.heappop(self._waiting)
        return image.pts
