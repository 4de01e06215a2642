"""Puts a time limit on calls into the GPU's driver, and remembers that the GPU is lost.

A call into the driver cannot be interrupted and takes no timeout. So another thread makes it,
while the caller sleeps, and that thread is abandoned if it never comes back.
This needs cuda-bindings 12.9.1 or later.
"""

from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from threading import Thread
from typing import Any, NoReturn

from uavdet_ros.errors import GpuLost

_Inbox = SimpleQueue[tuple[Callable[[], None], "Future[None]"]]
_idle: list[_Inbox] = []
_losses: list[str] = []


def gpu_is_lost() -> bool:
    return bool(_losses)


def raise_if_lost() -> None:
    if _losses:
        _raise_first_loss()


def declare_lost(cause: str) -> NoReturn:
    _losses.append(cause)
    _raise_first_loss()


def run_within(limit_s: float, work: Callable[[], Any]) -> None:
    """Do `work` on another thread and raise what it raises, or GpuLost if it takes too long."""
    raise_if_lost()
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        # Not an executor's thread: Python waits for those on its way out.
        Thread(target=_serve, args=(inbox,), name="gpu", daemon=True).start()
    outcome: Future[None] = Future()
    inbox.put((work, outcome))
    # In two halves, so that a process that was suspended past the limit does not blame the GPU.
    if not any(wait([outcome], limit_s / 2).done for _ in range(2)):
        declare_lost(f"it has not responded for {limit_s:.3g} s")
    _idle.append(inbox)
    outcome.result()


def _serve(inbox: _Inbox) -> None:
    while True:
        work, outcome = inbox.get()
        try:
            work()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)
        del work, outcome  # or an idle thread would keep a closed engine's buffers


def _raise_first_loss() -> NoReturn:
    raise GpuLost(f"the GPU is lost ({_losses[0]}); only a new process can use it, so start again")
