"""Notices from inside a process that one of its threads has hung."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.supervision import link
from uavdet_ros.nodes.supervision.stall import TICK_S, UNLIMITED, Limit, Stall, read_activity

# Compiling and probing a network, or loading an engine.
FIRST_USE = Limit(blocked_s=60, total_s=1800)
# A frame's way through a thread, apart from the network.
FRAME = Limit(blocked_s=2, total_s=60)
# This thread's own absence, which only the supervisor can see: a call that keeps Python's lock.
HEARTBEAT = Limit(blocked_s=2, total_s=5)


class Hung(UavdetError):
    """A thread will not come back, so the process cannot close in good order."""


@dataclass
class _Step:
    name: str
    limit: Limit
    stall: Stall | None = None  # made once the watchdog has seen the step


_steps: dict[int, _Step | None] = {}  # each thread's innermost
_beating = threading.Lock()


@contextmanager
def watched(name: str, limit: Limit) -> Iterator[None]:
    """End the process if this block exceeds the limit. A block within it has only its own limit."""
    thread = threading.get_ident()
    outer, _steps[thread] = _steps.get(thread), _Step(name, limit)
    if _is_slow(limit):
        _beat()  # now, as the block may keep Python's lock from the watchdog
    try:
        yield
    finally:
        _steps[thread] = outer


def start_watchdog(fail: Callable[[Hung], None]) -> None:
    threading.Thread(target=_watch, args=(fail,), name="watchdog", daemon=True).start()


def _watch(fail: Callable[[Hung], None]) -> None:
    while True:
        _beat()
        for thread, step in _steps.copy().items():
            if step is None or step.limit == UNLIMITED:
                continue
            if step.stall is None:
                step.stall = Stall()
                continue
            step.stall.tick(read_activity(os.getpid(), threading.get_native_id()))
            if step.stall.exceeds(step.limit) and _steps[thread] is step:
                fail(Hung(f"{step.name} has hung for {step.stall.total_s:.1f} s{_place(thread)}"))
        time.sleep(TICK_S)


def _beat() -> None:
    with _beating:
        slow = any(step and _is_slow(step.limit) for step in _steps.copy().values())
        link.tell(pid=os.getpid(), limit=FIRST_USE if slow else HEARTBEAT)


def _is_slow(limit: Limit) -> bool:
    return limit.total_s >= FIRST_USE.total_s


def _place(thread: int) -> str:
    frame = sys._current_frames().get(thread)
    call = traceback.extract_stack(frame, 1)[0]
    return f", in {call.name} ({call.filename}:{call.lineno})" if frame else ""
