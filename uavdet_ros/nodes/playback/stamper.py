"""Stamps for the frames that the file camera publishes."""


class Stamper:
    """Stamps identify frames, so they differ even while simulated time stands still."""

    def __init__(self) -> None:
        self._now_ns = self._stamp_ns = 0

    def stamp_ns(self, now_ns: int, age_ns: int = 0) -> int:
        """Stamps follow a clock that was set back, and otherwise increase."""
        earliest_ns = 1 if now_ns < self._now_ns else self._stamp_ns + 1
        self._now_ns, self._stamp_ns = now_ns, max(now_ns - age_ns, earliest_ns)
        return self._stamp_ns
