"""Tells a process that has hung from one that is slow because the machine is busy."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

TICK_S = 0.1
_DISK_WEIGHT = 0.1  # a slow card may take long to page code in, but not for ever


class Limit(NamedTuple):
    blocked_s: float  # with every thread asleep, as in a deadlock
    total_s: float  # asleep or computing, as in an endless loop


UNLIMITED = Limit(math.inf, math.inf)


class Activity(NamedTuple):
    states: str  # the kernel's letter for each thread
    cpu_s: float


def read_activity(pid: int, without_thread: int = 0) -> Activity:
    states, ticks = "", 0
    with suppress(OSError):  # the process has ended
        for thread in Path(f"/proc/{pid}/task").iterdir():
            if int(thread.name) != without_thread:
                with suppress(OSError):
                    states += _fields(f"{thread}/stat")[0].decode()
        ticks = sum(map(int, _fields(f"/proc/{pid}/stat")[11:13]))
    return Activity(states, ticks / os.sysconf("SC_CLK_TCK"))


def is_frozen(pid: int) -> bool:
    """Whether a signal has stopped the process. A debugger's stop does not count."""
    with suppress(OSError):
        return _fields(f"/proc/{pid}/stat")[0] == b"T"
    return False


def _fields(path: str) -> list[bytes]:
    return Path(path).read_bytes().rpartition(b")")[2].split()


class Stall:
    """The time that one piece of work has had, less what it spent waiting for a core.

    It counts ticks and reads no clock, so neither a step of the clock nor a suspension adds to it.
    """

    def __init__(self) -> None:
        self.blocked_s = self.total_s = 0.0
        self._cpu_s = math.inf

    def tick(self, activity: Activity) -> None:
        used_s, self._cpu_s = max(activity.cpu_s - self._cpu_s, 0), activity.cpu_s
        if "t" in activity.states:  # held by a debugger
            return
        if "R" in activity.states or used_s > TICK_S / 2:
            self.total_s += min(used_s, TICK_S)
        else:
            asleep_s = TICK_S * (_DISK_WEIGHT if "D" in activity.states else 1)
            self.blocked_s += asleep_s
            self.total_s += asleep_s

    def exceeds(self, limit: Limit) -> bool:
        return self.blocked_s > limit.blocked_s or self.total_s > limit.total_s
