"""Decoding and detecting on threads of their own, ahead of whoever takes the frames."""

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import Queue, SimpleQueue
from typing import TypeVar

from uavdet_ros.media.source import SourceFrame
from uavdet_ros.perception.frame import Frame

T = TypeVar("T")

_FRAMES_AHEAD = 3  # enough to ride out a slow key frame; a survey camera's still takes 150 MB
_JOIN_S = 2.0


def read_ahead(
    items: Iterable[T],
    is_timed: Callable[[int], bool] = lambda _: False,
    ahead: int = _FRAMES_AHEAD,
) -> Generator[T, None, None]:
    """Yield the items, none of which is None, and raise their errors, in order.

    Close it to stop early. Nothing is read while the caller has an item whose index `is_timed`.
    """
    wanted: Queue[bool] = Queue()
    ready: SimpleQueue[T | BaseException | None] = SimpleQueue()
    closed = threading.Event()

    def read() -> None:
        unread = iter(items)
        while wanted.get() and not closed.is_set():
            try:
                ready.put(next(unread, None))
            except BaseException as error:  # raised again in the caller's thread
                ready.put(error)
            wanted.task_done()

    reader = threading.Thread(target=read, name="read-ahead", daemon=True)
    reader.start()
    try:
        for _ in range(ahead):
            wanted.put(True)
        for index, item in enumerate(iter(ready.get, None)):
            if isinstance(item, BaseException):
                raise item
            wanted.put(True)
            if is_timed(index):
                wanted.join()
            yield item
    finally:
        closed.set()
        wanted.put(False)
        reader.join(_JOIN_S)  # a stalled disk or server must not hold up Ctrl-C


def computed(
    frames: Iterable[SourceFrame], workers: Sequence[Callable[[Frame], T]]
) -> Generator[tuple[SourceFrame, T], None, None]:
    """Yield each frame with what one of the workers made of it, and raise errors, in order.

    The workers run side by side, each on one frame at a time. A lone one gets them all in turn.
    Close it to stop early.
    """
    idle: SimpleQueue[Callable[[Frame], T]] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def compute(frame: Frame) -> T:
        worker = idle.get()
        try:
            return worker(frame)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(len(workers), "compute")
    begun = ((each, threads.submit(compute, each.frame)) for each in frames)
    try:
        with closing(read_ahead(begun, ahead=len(workers) + 1)) as in_turn:
            for each, result in in_turn:
                yield each, result.result()
    finally:
        threads.shutdown(cancel_futures=True)
