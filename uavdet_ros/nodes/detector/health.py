"""Counts what happens to frames, and judges the detector's health from it."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from uavdet_ros.nodes.common.health_report import REPORT_S, SILENT_S, HealthReport, Level, Problem
from uavdet_ros.nodes.detector.stamps import StampWatch

STALLED_S = 3.0
LOSS_WORTH_REPORTING = 0.2
COUNTS = ("received", "answered", "skipped", "bad", "failed", "saturated")
TICK_S = 0.25
_RATE_WINDOW_S = 5.0
_PAUSE_S = 1.0  # between ticks, which shows that this process was not running
_SLOW_PUBLISH_S = 0.03  # a camera's period, so frames may be lost meanwhile
_BLOCKED_SHARE = 0.3  # of the time, spent in such publications
_SATURATED_SHARE = 0.9  # of the time, spent decoding video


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
        self._heard_s = self._reported_s = clock()
        self._ticked_s: float | None = None
        self._resumed_s = -math.inf  # when the latest pause ended
        self._blocked_s = self._reading_s = 0.0  # since the last report
        self._crowding: str | None = None
        self._counts: Counter[str] = Counter()
        self._arrivals_s: deque[float] = deque(maxlen=256)
        self._processed_s: deque[float] = deque(maxlen=256)
        self._stamps = StampWatch()
        self._timings: list[FrameTiming] = []
        self._recent: dict[str, Problem] = {}  # since the last report
        self._dropped: Problem | None = None  # why the latest frame was not processed
        self._busy_since_s: float | None = None

    def tick(self, crowding: str | None = None, camera_skips: bool = False) -> None:
        """Call this every TICK_S, with what is to be said of the topic's other publishers."""
        with self._lock:
            self._notice_pause()
            self._ticked_s, self._crowding = self._clock(), crowding
            if camera_skips:  # so holes in its stamps are no sign of loss
                self._stamps.forget()

    def heard(self, reading_s: float) -> None:
        """Note a message from the camera, which in video need not complete a frame."""
        with self._lock:
            self._heard_s = self._clock()
            self._reading_s += reading_s

    def received(self, stamp_ns: int, now_ns: int) -> float | None:
        """Count an arrival. Return its age in ms, if its stamp can be trusted."""
        with self._lock:
            self._notice_pause()
            self._counts["received"] += 1
            self._arrivals_s.append(self._clock())
            if self._clock() - self._resumed_s < _PAUSE_S:
                return None  # it may have waited out the pause, which is not the stamp's fault
            if fault := self._stamps.note(stamp_ns, now_ns):
                self._recent["stamps"] = Problem(Level.WARN, fault)
                return None
            return (now_ns - stamp_ns) / 1e6

    def unreadable(self, text: str) -> None:
        """Count an arrival that never reaches the worker."""
        with self._lock:
            self._counts.update(("received", "bad"))
            self._arrivals_s.append(self._clock())
            self._stamps.excuse_gap()
            self._recent["bad"] = Problem(Level.WARN, text)
            self._dropped = Problem(Level.ERROR, text)

    def skipped(self) -> None:
        with self._lock:
            self._counts["skipped"] += 1

    def processing(self) -> None:
        with self._lock:
            self._busy_since_s = self._clock()

    def published(self, took_s: float) -> None:
        if took_s > _SLOW_PUBLISH_S:
            with self._lock:
                self._blocked_s += took_s
                self._stamps.excuse_gap()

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
                    "there are more objects than boxes; raise max_boxes or score_threshold",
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
            self._notice_pause()
            self._judge_own_delays()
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
            if self._crowding:
                problems.append(Problem(Level.WARN, self._crowding))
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

    def _notice_pause(self) -> None:
        """The camera is not to blame for the silence and the loss while this process stood."""
        now = self._clock()
        if self._ticked_s is not None and (paused_s := now - self._ticked_s) > _PAUSE_S:
            self._ticked_s = self._heard_s = self._resumed_s = now
            self._stamps.forget()
            text = (
                f"this node was held up for {paused_s:.1f} s, by the machine's load or by a "
                "subscriber's link (see 'Weak links' in docs/troubleshooting.md)"
            )
            self._recent["paused"] = Problem(Level.WARN, text)

    def _judge_own_delays(self) -> None:
        span_s = max(self._clock() - self._reported_s, REPORT_S)
        if self._blocked_s > _BLOCKED_SHARE * span_s:
            self._stamps.forget()
            self._recent["held up"] = Problem(
                Level.WARN,
                "publishing is held up, as by a subscriber behind a weak link; raise "
                "net.core.wmem_max (see 'Weak links' in docs/troubleshooting.md)",
            )
        if self._reading_s > _SATURATED_SHARE * span_s:
            self._stamps.forget()
            self._recent["decoding"] = Problem(
                Level.WARN, "this machine cannot decode the video in time; lower its size or rate"
            )
        self._reported_s, self._blocked_s, self._reading_s = self._clock(), 0.0, 0.0

    def _work_problems(self, busy_s: float, processed_lately: bool) -> list[Problem]:
        if busy_s > STALLED_S and self._counts["answered"]:
            text = (
                f"detection has stalled: one frame has taken {busy_s:.0f} s; "
                "check the load and the backend"
            )
            return [Problem(Level.ERROR, text)]
        if busy_s > STALLED_S:
            return [
                Problem(Level.WARN, "the node is still preparing the network for the first frame")
            ]
        if self._dropped and not processed_lately:
            return [self._dropped]
        return []

    def _is_silent(self) -> bool:
        arrivals = list(self._arrivals_s)[-6:]
        gaps = [later - earlier for earlier, later in pairwise(arrivals)]
        # A mapping camera may take one image every few seconds.
        patience_s = max(SILENT_S, 2 * median(gaps)) if len(gaps) >= 3 else SILENT_S
        last_s = max([self._heard_s, *arrivals, *list(self._processed_s)[-1:]])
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
