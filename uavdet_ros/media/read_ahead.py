"""Decoding the next frames on a thread while the network runs on this one."""

import threading
from collections.abc import Callable, Generator
from queue import Queue

from uavdet_ros.media.source import Source, SourceFrame

_FRAMES_AHEAD = 3  # enough to ride out a slow key frame; a survey camera's still takes 150 MB
_JOIN_S = 2.0


def read_ahead(
    source: Source, is_timed: Callable[[int], bool] = lambda _: False
) -> Generator[SourceFrame, None, None]:
    """Yield the source's frames, and raise its errors, in order. Close it to stop early.

    Nothing is decoded while the caller has a frame whose index `is_timed`. A live source is
    passed through, because its next frame should be the newest.
    """
    if source.live:
        yield from source
        return
    wanted: Queue[bool] = Queue()
    ready: Queue[SourceFrame | BaseException | None] = Queue()
    closed = threading.Event()

    def read() -> None:
        frames = iter(source)
        while wanted.get() and not closed.is_set():
            try:
                ready.put(next(frames, None))
            except BaseException as error:  # raised again in the caller's thread
                ready.put(error)
            wanted.task_done()

    reader = threading.Thread(target=read, name="read-ahead", daemon=True)
    reader.start()
    try:
        for _ in range(_FRAMES_AHEAD):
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
