"""Chooses between the two topics that bring a frame's boxes, so that each frame counts once."""

from collections import deque

from uavdet_ros.nodes.common import topics
from uavdet_ros.wire.header import Header

_HELD = 32
_FALL_BACK_AFTER = 3  # frames in a row without candidates,
_FALL_BACK_S = 1.0  # and for this long


class Deduplicator:
    """The detector's candidates include its weak boxes, so they are taken while they come.

    A bag or another detector gives detections alone. A frame's two messages arrive in any order.
    """

    def __init__(self) -> None:
        self._candidates_s: float | None = None
        self._without_candidates = 0
        self._taken: deque[Header] = deque(maxlen=_HELD)  # as detections
        self._twins_due: deque[Header] = deque(maxlen=_HELD)  # taken as candidates

    def accepts(self, topic: str, header: Header, now_s: float) -> bool:
        if topic == topics.CANDIDATES:
            self._candidates_s, self._without_candidates = now_s, 0
            if header in self._taken:
                self._taken.remove(header)
                return False
            self._taken.clear()
            self._twins_due.append(header)
            return True
        if header in self._twins_due:
            self._twins_due.remove(header)
            return False
        self._without_candidates += 1
        if self._candidates_s is not None and (
            self._without_candidates <= _FALL_BACK_AFTER
            or now_s - self._candidates_s < _FALL_BACK_S
        ):
            return False
        self._taken.append(header)
        return True
