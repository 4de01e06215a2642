"""Saying what a long command is doing, and keeping its phases to a time limit."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

QUIET_S = 10.0  # the longest that a command says nothing


class Stopped(Exception):
    """A signal came during a phase, whose results are then not wanted."""


@dataclass(frozen=True)
class Phase:
    """Work on many images, which says how far it is and may have to end early."""

    report: Callable[[str], None] = lambda _: None
    until: float = math.inf  # by time.monotonic()
    stopped: Callable[[], bool] = lambda: False

    def over(self, items: Sequence[T], parts_left: int = 1) -> Iterator[T]:
        """Yield the first item, and as many more as fit an even share of the time left."""
        began = time.monotonic()
        seconds = (self.until - began) / parts_left
        for done, item in enumerate(items):
            if self.stopped():
                raise Stopped
            if done and (time.monotonic() - began) * (done + 1) / done > seconds:
                return
            self.report(f"image {done + 1} of {len(items)}")
            yield item


UNHURRIED = Phase()


class Clock:
    """Within a `with` block, it repeats the current phase whenever nothing has been said for long.

    `minutes` is the limit for a whole run, of which earlier commands used `earlier_s`.
    """

    def __init__(
        self, show: Callable[[str], None] = lambda _: None, minutes: float | None = None
    ) -> None:
        self.show, self.earlier_s = show, 0.0
        self._limit_s = math.inf if minutes is None else 60 * minutes
        self.started = self._said_at = time.monotonic()
        self._doing, self._detail = "starting", ""
        self._ended = threading.Event()

    @property
    def spent_s(self) -> float:
        return self.earlier_s + time.monotonic() - self.started

    @property
    def left_s(self) -> float:
        return self._limit_s - self.spent_s

    def say(self, text: str) -> None:
        self._said_at = time.monotonic()
        self.show(text)

    def begin(
        self, doing: str, seconds: float = math.inf, stopped: Callable[[], bool] = lambda: False
    ) -> Phase:
        if doing != self._doing:
            self.say(doing)
        self._doing, self._detail = doing, ""
        return Phase(self.report, time.monotonic() + seconds, stopped)

    def report(self, detail: str) -> None:
        self._detail = detail

    def _repeat(self) -> None:
        while not self._ended.wait(max(0, self._said_at + QUIET_S - time.monotonic())):
            if time.monotonic() - self._said_at >= QUIET_S:
                timed = math.isfinite(self._limit_s)
                minutes, seconds = divmod(round(max(0, self.left_s) if timed else self.spent_s), 60)
                when = f"{minutes}:{seconds:02} {'left' if timed else 'so far'}"
                self.say(f"{self._doing}: {', '.join(filter(None, (self._detail, when)))}")

    def __enter__(self) -> "Clock":
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
