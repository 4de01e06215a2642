"""Ending a command on Ctrl-C, SIGTERM or SIGHUP without losing what it has made."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

# A closing terminal sends SIGHUP twice, and wrappers pass on a signal that the whole group got.
_REPEAT_S = 2.0


class Interrupted(KeyboardInterrupt):
    """A signal ended the command."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.status = 128 + number  # as a shell reports it


def raise_on_signals() -> None:
    """From now on each of the signals raises Interrupted, so that `finally` blocks run."""
    stop = Stop()
    stop._waiting = True
    _handle_signals(stop._on_signal)


class Stop:
    """Holds the signals back within a `with` block, and raises Interrupted at its end.

        with Stop() as stop:
            for frame in stop.during(frames):
                ...  # never cut short
            save(partial=stop.requested)

    Pressing Ctrl-C again, two seconds later, raises at once.
    """

    def __init__(self) -> None:
        self._number = 0
        self._since_s = 0.0
        self._waiting = False

    @property
    def requested(self) -> bool:
        return self._number != 0

    def request(self, number: int) -> None:
        """Stop as if this signal had come."""
        if not self.requested:
            self._number, self._since_s = number, time.monotonic()

    def raise_if_requested(self) -> None:
        if self.requested:
            raise Interrupted(self._number) from None

    def during(self, items: Iterable[T]) -> Iterator[T]:
        """Yield items until a signal comes. It also ends a wait for the next one."""
        iterator = iter(items)
        while True:
            try:
                try:
                    self._waiting = True
                    if self.requested:
                        return
                    item = next(iterator)
                finally:
                    self._waiting = False
            except (StopIteration, Interrupted):
                return
            yield item

    def __enter__(self) -> Stop:
        self._previous = _handle_signals(self._on_signal)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if error is None or isinstance(error, BrokenPipeError):
            self.raise_if_requested()

    def _on_signal(self, number: int, _frame: object) -> None:
        first = not self.requested
        self.request(number)
        late = time.monotonic() - self._since_s > _REPEAT_S
        if (self._waiting and (first or late)) or (late and number == signal.SIGINT):
            raise Interrupted(self._number)


def _handle_signals(handler: Callable[[int, object], None]) -> dict[int, Any]:
    """Return the handlers that were replaced. A signal that is ignored, as by nohup, stays so."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {
        number: signal.signal(number, handler)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN
    }
