"""Decoding, the network and the tracking each on a thread, so that the network seldom waits."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice

from uavdet_ros.media.read_ahead import read_ahead
from uavdet_ros.media.source import Source, SourceFrame
from uavdet_ros.perception.frame import Frame

_QUEUED = 2  # the frame in the network, and the one that follows it
_SWITCH_S = 0.0002  # by default, the network's thread would wait 5 ms each time for the tracker's


class _Frames(Source):
    def __init__(self, frames: Iterable[SourceFrame]) -> None:
        super().__init__("", print)
        self._given = frames

    def __iter__(self) -> Iterator[SourceFrame]:
        return self._frames()  # of which there may be none left

    def _frames(self) -> Iterator[SourceFrame]:
        return iter(self._given)


def computed(
    frames: Iterable[SourceFrame], compute: Callable[[Frame], bytes]
) -> Generator[tuple[SourceFrame, bytes], None, None]:
    """Yield each frame with its result, in order. Close it to stop early."""
    queued: deque[tuple[SourceFrame, Future[bytes]]] = deque()
    worker, switch_s = ThreadPoolExecutor(1, "network"), sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    try:
        with closing(read_ahead(_Frames(frames))) as decoded:
            for each in islice(decoded, 1):  # here, so that Ctrl-C can end an engine's long build
                yield each, compute(each.frame)
            for each in decoded:
                queued.append((each, worker.submit(compute, each.frame)))
                if len(queued) >= _QUEUED:
                    yield queued[0][0], queued.popleft()[1].result()
        yield from ((each, result.result()) for each, result in queued)
    finally:
        worker.shutdown(cancel_futures=True)
        sys.setswitchinterval(switch_s)
