"""What a camera's stamps say about its clock and about frames that never arrived."""

from collections import deque

import numpy as np

MAX_AGE_S = 5.0
MAX_LEAD_S = 0.1
_HISTORY = 60
_MIN_GAPS = 10


class StampWatch:
    def __init__(self) -> None:
        self._gaps_ns: deque[int] = deque(maxlen=_HISTORY)
        self._latest_ns: int | None = None
        self._excused = 0  # gaps to come

    def excuse_gap(self) -> None:
        """Frames missing now are not lost on the way. One from before them may still be queued."""
        self._excused = 2

    def forget(self) -> None:
        self._gaps_ns.clear()
        self.excuse_gap()

    def note(self, stamp_ns: int, now_ns: int) -> str | None:
        """Take in a frame's stamp. Return what is wrong with it, if it cannot give an age."""
        if stamp_ns == 0:
            return "frames are stamped 0, so their age is unknown; make the camera stamp them"
        gap_ns, self._latest_ns = stamp_ns - (self._latest_ns or stamp_ns), stamp_ns
        if self._excused:
            self._excused -= 1
        elif gap_ns > 0:
            self._gaps_ns.append(gap_ns)
        if gap_ns < 0:
            self._gaps_ns.clear()
            return "the stamps jumped back, as after a looped bag or a reset simulation"
        age_s = (now_ns - stamp_ns) / 1e9
        if not -MAX_LEAD_S <= age_s <= MAX_AGE_S:
            return (
                f"stamps are skewed: {abs(age_s):.1f} s {'behind' if age_s > 0 else 'ahead of'} "
                "this node's clock; synchronise the clocks, or check use_sim_time"
            )
        return None

    def lost_share(self) -> float:
        """Estimate the share of recent frames that were lost on the way. DDS does not say.

        A steady camera's stamps lie on a grid, and lost frames leave holes in it. Stamps that
        lie on no grid tell nothing, and give 0.
        """
        gaps = np.array(self._gaps_ns, np.int64)
        if len(gaps) < _MIN_GAPS:
            return 0.0
        period = np.median(gaps[gaps < 1.5 * np.percentile(gaps, 5)])
        steps = np.maximum(np.rint(gaps / period), 1)
        if np.mean(np.abs(gaps / period - steps) < 0.15) < 0.85:
            return 0.0
        # The longest gap may be a pause, and one pause is no pattern.
        steps = np.sort(steps)[:-1]
        return float(1 - len(steps) / steps.sum())
