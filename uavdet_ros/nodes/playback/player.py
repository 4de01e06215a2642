"""Plays a source's frames at its own pace."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from uavdet_ros.media.sources import Source, SourceFrame

RESEND_S = 30.0
# A longer gap between stamps is a clock that was set, not a pause to sit through.
_MAX_GAP_S = 60.0
_STOP_POLL_S = 0.1


class _Stopped(Exception):
    pass


class Player:
    """`send` publishes a frame and returns the stamp that its detections will carry.

    A source with no pace of its own, such as a folder, waits for each frame's detections.
    """

    def __init__(
        self,
        source: Source,
        rate_hz: float,
        send: Callable[[SourceFrame], int],
        warn: Callable[[str], None],
    ) -> None:
        self.frames_sent = 0
        self._source = source
        self._rate_hz = rate_hz
        self._send = send
        self._warn = warn
        self._changed = threading.Condition()
        self._processed_ns: int | None = None
        self._stopped = False

    def processed(self, stamp_ns: int) -> None:
        with self._changed:
            self._processed_ns = stamp_ns
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._source.close()

    def play(self) -> None:
        """Return when the last frame has been processed, or on stop()."""
        with suppress(_Stopped):
            if self._source.live:
                self._play_live()
            else:
                self._play()

    def _play_live(self) -> None:
        gap_s, due_s = 1 / self._rate_hz if self._rate_hz else 0, -math.inf
        for frame in self._source:
            if gap_s:
                taken_s = (frame.stamp_ns or time.monotonic_ns()) / 1e9
                if taken_s < due_s:
                    continue
                # Half a gap of slack, so that jitter costs no frames of a camera at this very rate.
                due_s = max(due_s, taken_s - gap_s / 2) + gap_s
            self._send(frame)
            self.frames_sent += 1

    def _play(self) -> None:
        previous: SourceFrame | None = None
        stamp_ns, due_s = 0, 0.0
        for frame in self._source:
            if previous is not None:
                gap_s = self._gap_s(previous, frame)
                # The first frame's detections may wait for a network to be built for its shape.
                if gap_s is None or self.frames_sent == 1:
                    self._await_detections(previous, stamp_ns)
                    due_s = time.monotonic()
                else:
                    # Catch up after a late frame, but never in a burst.
                    due_s = max(due_s + gap_s, time.monotonic() - gap_s)
                    self._sleep_until(due_s)
            previous, stamp_ns = frame, self._send(frame)
            self.frames_sent += 1
        if previous is not None:
            self._await_detections(previous, stamp_ns)

    def _gap_s(self, previous: SourceFrame, frame: SourceFrame) -> float | None:
        if self._rate_hz:
            return 1 / self._rate_hz
        if previous.stamp_ns is not None and frame.stamp_ns is not None:
            gap_s = (frame.stamp_ns - previous.stamp_ns) / 1e9
            if 0 < gap_s < _MAX_GAP_S:
                return gap_s
        return 1 / self._source.rate_hz if self._source.rate_hz else None

    def _await_detections(self, frame: SourceFrame, stamp_ns: int) -> None:
        stamps_ns = {stamp_ns}
        while not self._wait(lambda: self._processed_ns in stamps_ns, RESEND_S):
            self._warn(
                f"{frame.name} was not processed within {RESEND_S:.0f} s, so it is sent again"
            )
            stamps_ns.add(self._send(frame))

    def _sleep_until(self, due_s: float) -> None:
        # Python 3.10 times a lock's wait by the date, which may be set back meanwhile.
        while not self._stopped and (left_s := due_s - time.monotonic()) > 0:
            time.sleep(min(left_s, _STOP_POLL_S))
        if self._stopped:
            raise _Stopped

    def _wait(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        with self._changed:
            met = self._changed.wait_for(lambda: self._stopped or condition(), timeout_s)
            if self._stopped:
                raise _Stopped
            return met
