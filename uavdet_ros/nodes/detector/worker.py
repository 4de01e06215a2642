"""One thread that always works on the newest item."""

import math
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class NewestWorker(Generic[Item]):
    """Holds at most one waiting item, so that a slow job never works through a backlog."""

    def __init__(self, work: Callable[[Item], None]) -> None:
        self._work = work
        self._changed = threading.Condition()
        self._waiting: Item | None = None
        self._period_s = 0.0
        self._started_s = -math.inf
        self._busy = False
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    def offer(self, item: Item) -> bool:
        """Hand over an item, and return whether it displaced one that was waiting."""
        with self._changed:
            displaced = self._waiting is not None
            self._waiting = item
            self._changed.notify()
        return displaced

    def limit_rate(self, rate_hz: float) -> None:
        """Start at most this many jobs each second. 0 sets no limit."""
        with self._changed:
            self._period_s = 1 / rate_hz if rate_hz else 0.0
            self._changed.notify()

    @property
    def busy_s(self) -> float:
        """How long the job in hand has taken so far; 0 between jobs."""
        with self._changed:
            return time.monotonic() - self._started_s if self._busy else 0.0

    def close(self) -> None:
        """Drop any waiting item, and wait for the job in hand."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while (item := self._take()) is not None:
            self._work(item)
            del item  # a frame's memory can then take the next one

    def _take(self) -> Item | None:
        with self._changed:
            self._busy = False
            while not self._closed:
                early_s = self._started_s + self._period_s - time.monotonic()
                if self._waiting is not None and early_s <= 0:
                    item, self._waiting = self._waiting, None
                    self._started_s, self._busy = time.monotonic(), True
                    return item
                self._changed.wait(None if self._waiting is None else min(early_s, 60))
            return None
