"""The radio's share of bytes."""

import math
import threading

DEFAULT_BYTES_PER_S = 1500


class Budget:
    """Spaces messages evenly. Silence earns no burst, so an urgent message never finds a queue."""

    def __init__(self, bytes_per_s: float) -> None:
        self.bytes_per_s = bytes_per_s
        self.spent_bytes = 0
        self._free_s = -math.inf
        self._lock = threading.Lock()

    def wait_s(self, now_s: float) -> float:
        return max(self._free_s - now_s, 0.0)

    def spend(self, size: int, now_s: float) -> None:
        with self._lock:
            self._free_s = max(self._free_s, now_s) + size / self.bytes_per_s
            self.spent_bytes += size
