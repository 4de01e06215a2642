"""Counts what happens to frames, and judges the detector's health from it."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from uavdet_ros.nodes.common.health_report import SILENT_S, HealthReport, Level, Problem
from uavdet_ros.nodes.detector.stamps import StampWatch

STALLED_S = 3.0
LOSS_WORTH_REPORTING = 0.2
COUNTS = ("received", "answered", "skipped", "bad", "failed", "saturated")
_RATE_WINDOW_S = 5.0


class FrameTiming(NamedTuple):
    """Where one frame's time went."""

    age_ms: float | None  # from its stamp to its boxes' publication; None if the stamp is no use
    transport_ms: float | None  # from its stamp to the callback
    wait_ms: float
    decode_ms: float
    prepare_ms: float
    network_ms: float
    merge_ms: float
    publish_ms: float
    host_ms: float  # all of the node's own work on it but the network


class Health:
    """Shared by the executor, the receiving thread and the worker."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._started_s = clock()
        self._counts: Counter[str] = Counter()
        self._arrivals_s: deque[float] = deque(maxlen=256)
        self._processed_s: deque[float] = deque(maxlen=256)
        self._stamps = StampWatch()
        self._timings: list[FrameTiming] = []
        self._recent: dict[str, Problem] = {}  # since the last report
        self._dropped: Problem | None = None  # why the latest frame was not processed
        self._busy_since_s: float | None = None

    def received(self, stamp_ns: int | None, now_ns: int) -> float | None:
        """Count an arrival. Return its age in ms, if its stamp can be trusted."""
        with self._lock:
            self._counts["received"] += 1
            self._arrivals_s.append(self._clock())
            if stamp_ns is None:
                return None
            if fault := self._stamps.note(stamp_ns, now_ns):
                self._recent["stamps"] = Problem(Level.WARN, fault)
                return None
            return (now_ns - stamp_ns) / 1e6

    def skipped(self) -> None:
        with self._lock:
            self._counts["skipped"] += 1

    def processing(self) -> None:
        with self._lock:
            self._busy_since_s = self._clock()

    def processed(self, timing: FrameTiming, saturated: bool) -> None:
        with self._lock:
            self._counts["answered"] += 1
            self._processed_s.append(self._clock())
            self._timings.append(timing)
            self._dropped = self._busy_since_s = None
            if saturated:
                self._counts["saturated"] += 1
                self._recent["saturated"] = Problem(
                    Level.WARN,
                    "more objects than boxes; raise max_boxes or score_threshold",
                )

    def dropped(self, count: str, text: str) -> None:
        """Count a frame as "bad" or "failed"."""
        with self._lock:
            self._counts[count] += 1
            self._recent[count] = Problem(Level.WARN, text)
            self._dropped, self._busy_since_s = Problem(Level.ERROR, text), None

    def report(self, why_silent: Callable[[], str]) -> HealthReport:
        """Judge the time since the last report."""
        with self._lock:
            recent, self._recent = list(self._recent.values()), {}
            timings, self._timings = self._timings, []
            lost = self._stamps.lost_share()
            busy_s = 0.0 if self._busy_since_s is None else self._clock() - self._busy_since_s
            silent = not busy_s and self._is_silent()
            values = {
                "received_hz": f"{self._rate_hz(self._arrivals_s):.1f}",
                "answered_hz": f"{self._rate_hz(self._processed_s):.1f}",
                **{f"frames_{name}": str(self._counts[name]) for name in COUNTS},
                "lost_percent": f"{lost * 100:.0f}",
            }
            problems = self._work_problems(busy_s, bool(timings))
        if silent:
            problems.insert(0, Problem(Level.ERROR, why_silent()))
        elif lost >= LOSS_WORTH_REPORTING:
            text = (
                f"about {lost:.0%} of the camera's frames are lost on the way; raise "
                "net.core.rmem_max, or on Fast DDS give the camera config/fastdds_camera.xml "
                "(see 'Lost frames' in docs/troubleshooting.md)"
            )
            problems.append(Problem(Level.WARN, text))
        said = [problem.text for problem in problems]
        problems += [problem for problem in recent if problem.text not in said]
        for name, column in zip(FrameTiming._fields, zip(*timings, strict=True), strict=False):
            if known := [value for value in column if value is not None]:
                values[name] = f"{median(known):.2f}"
        return HealthReport(sorted(problems, key=lambda problem: -problem.level), values)

    def _work_problems(self, busy_s: float, processed_lately: bool) -> list[Problem]:
        if busy_s > STALLED_S and self._counts["answered"]:
            text = f"no answer: one frame has taken {busy_s:.0f} s; check the load and the backend"
            return [Problem(Level.ERROR, text)]
        if busy_s > STALLED_S:
            return [Problem(Level.WARN, "still preparing the network for the first frame")]
        if self._dropped and not processed_lately:
            return [self._dropped]
        return []

    def _is_silent(self) -> bool:
        arrivals = list(self._arrivals_s)[-6:]
        gaps = [later - earlier for earlier, later in pairwise(arrivals)]
        # A mapping camera may take one image every few seconds.
        patience_s = max(SILENT_S, 2 * median(gaps)) if len(gaps) >= 3 else SILENT_S
        last_s = max([self._started_s, *arrivals, *list(self._processed_s)[-1:]])
        return self._clock() - last_s > patience_s

    def _rate_hz(self, times_s: deque[float]) -> float:
        now = self._clock()
        recent = [moment for moment in times_s if now - moment < _RATE_WINDOW_S]
        if len(recent) < 2:
            return len(recent) / _RATE_WINDOW_S
        # Once frames stop, the rate decays instead of standing at its last value.
        span_s = max(recent[-1] - recent[0], (now - recent[0]) * (len(recent) - 1) / len(recent))
        return (len(recent) - 1) / span_s if span_s else 0.0

    @property
    def has_processed(self) -> bool:
        return bool(self._counts["answered"])
