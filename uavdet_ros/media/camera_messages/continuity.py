"""Notices that H.264 frames are missing from a topic, by their numbers and their stamps."""

from collections import deque
from statistics import median

from uavdet_ros.media.frame_numbers import FrameNumbers

_MIN_GAPS = 5
_MIN_WRAP_NS = 250_000_000  # a shorter gap may be a driver that stamps packets in bursts


class Continuity:
    def __init__(self) -> None:
        self._numbers = FrameNumbers()
        self._stamp_ns = 0
        self._gaps_ns: deque[int] = deque(maxlen=30)

    def follows(self, frame: bytes, stamp_ns: int, is_idr: bool) -> bool:
        """Take in a frame in Annex B. Tell whether all that it builds on has been seen."""
        gap_ns, self._stamp_ns = abs(stamp_ns - self._stamp_ns), stamp_ns
        period_ns = median(self._gaps_ns) if len(self._gaps_ns) >= _MIN_GAPS else 0
        self._gaps_ns.append(gap_ns)
        if self._numbers.skipped_before(frame):
            return False
        # The number wraps, often at 16, so only the stamps show so long a loss.
        wrap_ns = period_ns * (self._numbers.count - 1)
        return is_idr or not period_ns or gap_ns <= max(wrap_ns, _MIN_WRAP_NS)
