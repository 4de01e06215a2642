"""Puts the watchdog's limits on any backend, in proportion to how long its passes usually take."""

import time
from collections import deque

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.nodes.supervision.stall import Limit
from uavdet_ros.nodes.supervision.watchdog import FIRST_USE, watched
from uavdet_ros.perception.backend import Backend, Level

_LEAST_LIMIT_S = 1.5
_SLOWDOWN_LIMIT = 5
_PASSES_KEPT = 8


class WatchedBackend:
    """Each tile is a pass of its own, so a frame may have any number of them."""

    def __init__(self, backend: Backend) -> None:
        self.name, self.precision = backend.name, backend.precision
        self._backend = backend
        self._shape: tuple[int, int, int] | None = None
        self._passes_s: deque[float] = deque(maxlen=_PASSES_KEPT)

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        if self._shape != (height, width, batch):
            self._shape = height, width, batch
            self._passes_s.clear()
        with watched(self.name, self._limit()):
            images = self._backend.input_buffer(height, width, batch)
        self.precision = self._backend.precision
        return images

    def run(self) -> list[Level]:
        started_s = time.monotonic()
        with watched(self.name, self._limit()):
            levels = self._backend.run()
        self._passes_s.append(time.monotonic() - started_s)
        return levels

    def close(self) -> None:
        with watched(self.name, FIRST_USE):
            self._backend.close()

    def _limit(self) -> Limit:
        if not self._passes_s:
            return FIRST_USE
        limit_s = max(_LEAST_LIMIT_S, _SLOWDOWN_LIMIT * max(self._passes_s))
        return Limit(limit_s, limit_s)
