"""Keeps a stalled disk or a blocked terminal from stopping the launch's one event loop.

That loop restarts the nodes and empties their pipes, and it writes every line of output itself.
A parent launch file can still block it, with `print` or a process whose output is "own_log" or
"full", because those bypass the two shared handlers.
"""

import atexit
import logging
import sys
import threading
from contextlib import suppress
from functools import cache
from queue import SimpleQueue

from launch.logging import launch_config

_BACKLOG_LINES = 10_000


def write_in_background() -> None:
    """The whole launch shares these two handlers, so this covers a parent's lines too."""
    _detach(launch_config.get_screen_handler())
    _detach(launch_config.get_log_file_handler())


@cache
def _detach(handler: logging.Handler) -> "BackgroundWriter":
    return BackgroundWriter(handler)


class BackgroundWriter:
    """Takes over a handler's writing. Lines beyond the backlog are dropped, and counted."""

    def __init__(self, handler: logging.Handler, backlog_lines: int = _BACKLOG_LINES) -> None:
        self._write, self._backlog_lines = handler.handle, backlog_lines
        # Unlike Queue, it survives a KeyboardInterrupt at any point.
        self._backlog: SimpleQueue[logging.LogRecord | None] = SimpleQueue()
        self._dropped = 0
        self._has_failed = False
        vars(handler).update(handle=self._accept, handleError=self._report_failure)
        self._thread = threading.Thread(target=self._run, name="output", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def close(self) -> None:
        """Wait until everything has been written."""
        self._report_dropped()
        self._backlog.put(None)
        self._thread.join()

    def _accept(self, record: logging.LogRecord) -> None:
        if self._backlog.qsize() >= self._backlog_lines:
            self._dropped += 1
        else:
            self._report_dropped()
            self._backlog.put(record)

    def _report_dropped(self) -> None:
        if self._dropped:
            text = f"{self._dropped} lines were dropped while this output was blocked"
            self._backlog.put(logging.LogRecord("uavdet", logging.WARNING, "", 0, text, (), None))
            self._dropped = 0

    def _run(self) -> None:
        while record := self._backlog.get():
            try:
                self._write(record)
            except OSError:  # from reopening the file, which the handler does not guard
                self._report_failure(record)

    def _report_failure(self, _record: logging.LogRecord) -> None:
        """Say it once, where logging would print a traceback for every line."""
        if not self._has_failed:
            self._has_failed = True
            with suppress(OSError):
                print(f"the launch cannot write its log: {sys.exc_info()[1]}", file=sys.stderr)
