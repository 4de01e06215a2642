"""Another computer's time since boot, on the images' clock."""

from collections import deque

_WINDOW_NS = 10_000_000_000
_REORDERED_NS = 2_000_000_000
_STEP_NS = 50_000_000


class ImageClock:
    """Splits the images' clock into a part that runs evenly and the sum of its steps."""

    def __init__(self) -> None:
        self.even_ns = 0
        self.steps_ns = 0
        self._last: tuple[int, float] | None = None

    def update(self, now_ns: int, steady_s: float) -> None:
        if self._last is not None:
            passed_ns = now_ns - self._last[0]
            step_ns = passed_ns - round((steady_s - self._last[1]) * 1e9)
            # A clock that only falls behind is a slow or paused simulation, autopilot included.
            if passed_ns < 0 or step_ns > _STEP_NS:
                self.steps_ns += step_ns
        self._last = now_ns, steady_s
        self.even_ns = now_ns - self.steps_ns


class BootClock:
    """A link only ever delays, so the quickest recent message gives the offset between clocks.

    The window is counted in the sender's time, so a stalled link does not empty it.
    """

    def __init__(self) -> None:
        self._quickest: deque[tuple[int, int]] = deque()
        self._newest_ns = 0

    def restarted(self, boot_ns: int) -> bool:
        return boot_ns < self._newest_ns - _REORDERED_NS

    def observe(self, boot_ns: int, arrival_ns: int) -> None:
        if self._quickest and boot_ns <= self._newest_ns:
            return
        self._newest_ns = boot_ns
        offset_ns = arrival_ns - boot_ns
        while self._quickest and self._quickest[-1][1] >= offset_ns:
            self._quickest.pop()
        self._quickest.append((boot_ns, offset_ns))
        while self._quickest[0][0] < boot_ns - _WINDOW_NS:
            self._quickest.popleft()

    def arrival_ns(self, boot_ns: int) -> int:
        """Return when a message of that time would have arrived with the least delay."""
        return boot_ns + self._quickest[0][1]
