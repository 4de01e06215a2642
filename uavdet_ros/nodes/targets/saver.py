"""Saves from a forked process, which has a snapshot of the objects for nothing.

A thread would have to copy them first, and would share the interpreter with the frames.
"""

import gc
import math
import os
import select
import signal
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from uavdet_ros.errors import UavdetError, one_line

_PERIOD_S = 2.0
_UNCHANGED_PERIOD_S = 60.0  # the file's age tells a later start when this node last ran
_REST_FOR_WORK = 10  # so saving takes at most a tenth of a core
_STALLED_S = 10.0
_STUCK_S = 30.0  # doubled after each save that it ends, so that a slow disk gets its time
_CLOSE_S = 1.25
_PIPE = 3
_NICENESS = 5


class Saver:
    """Set `changed` when there is something to save, and call `tick` a few times a second.

    Until then it tries the disk, so that a fault shows before take-off.
    """

    def __init__(self, folder: Path, save: Callable[[], None]) -> None:
        self.changed = False
        self._folder, self._save = folder, save
        self._child: tuple[int, int] | None = None  # its id, and the pipe for its failure
        self._started_s = self._rested_s = -math.inf
        self._has_content = self._is_urgent = False
        self._stuck_s = _STUCK_S
        self._failure: str | None = None

    @property
    def problem(self) -> str | None:
        cause = self._failure
        if self._child and (held_s := time.monotonic() - self._started_s) > _STALLED_S:
            cause = f"its disk has not responded for {held_s:.0f} s"
        return cause and (
            f"objects cannot be saved in {self._folder}: {cause}; "
            "make room, or give another objects_dir"
        )

    @property
    def is_busy(self) -> bool:
        return self._has_content and self._child is not None

    def hurry(self) -> None:
        """Save as soon as the share of a core allows."""
        self.changed = self._is_urgent = True

    def tick(self) -> None:
        now_s = time.monotonic()
        if self._reap(0) and now_s >= self._rested_s:
            period_s = _PERIOD_S if self.changed or self._failure else _UNCHANGED_PERIOD_S
            if self._is_urgent or now_s - self._started_s >= period_s:
                self._start()

    def close(self) -> None:
        """Save once more. A save that outlasts the wait goes on after this process has ended."""
        if self.changed or self._has_content:
            if not self._reap(_CLOSE_S) and self._child:
                os.kill(self._child[0], signal.SIGKILL)
                os.close(self._child[1])
                self._child = None
            self._start(niceness=0)  # there are no more frames to give way to
            self._reap(_CLOSE_S)

    def _start(self, niceness: int = _NICENESS) -> None:
        self._has_content |= self.changed
        self._started_s, self.changed, self._is_urgent = time.monotonic(), False, False
        reader, writer = os.pipe()
        try:
            with warnings.catch_warnings():  # the child takes no lock of the other threads'
                warnings.simplefilter("ignore", DeprecationWarning)
                child = os.fork()
            if not child:
                self._run_child(writer, niceness)
            self._child = child, reader
        except OSError as error:
            self._failure = one_line(error)
            os.close(reader)
        finally:
            os.close(writer)

    def _run_child(self, writer: int, niceness: int) -> NoReturn:
        status = 1
        try:
            gc.disable()  # or it could finalise what belongs to DDS
            signal.set_wakeup_fd(-1)
            # Should it ever hang, it must neither end all saving nor outlive the node for good.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, self._stuck_s)
            # While a disk stalls, it must not hold the node's ports or the launch's pipes.
            os.dup2(writer, _PIPE)
            os.closerange(0, _PIPE)
            os.closerange(_PIPE + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)  # noqa: PTH208
            os.nice(niceness)
            (self._save if self._has_content else self._try_disk)()
            status = 0
        except Exception as error:
            first = error.__context__ or error if isinstance(error, UavdetError) else error
            # A temporary file's name would make each failure a new line in the log.
            cause = getattr(first, "strerror", None) or str(first) or repr(first)
            os.write(_PIPE, one_line(cause).encode(errors="replace"))
        finally:
            os._exit(status)

    def _try_disk(self) -> None:
        nearest = next(filter(os.path.lexists, (self._folder, *self._folder.parents)))
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(bytes(4096))

    def _reap(self, wait_s: float) -> bool:
        """Return whether no save is under way."""
        if self._child is None:
            return True
        child, reader = self._child
        waiting = select.poll()
        waiting.register(reader)
        if not waiting.poll(wait_s * 1000):
            return False
        cause = os.read(reader, 4096).decode(errors="replace")
        _, status, usage = os.wait4(child, 0)
        os.close(reader)
        self._child = None
        if os.waitstatus_to_exitcode(status) == -signal.SIGALRM:
            cause = f"a save did not finish in {self._stuck_s:.0f} s"
            self._stuck_s *= 2
        self._failure = (cause or "the save was killed") if status else None
        work_s = usage.ru_utime + usage.ru_stime
        self._rested_s = self._started_s + _REST_FOR_WORK * work_s
        return True
