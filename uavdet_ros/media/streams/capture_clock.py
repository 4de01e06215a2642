"""Maps a camera's timestamps to this machine's steady clock."""

import math

# How fast the delay may grow and still be put down to a slow clock in the camera. Datagrams
# cannot queue for long, so there a growing delay is more likely the clock's than the link's.
DRIFT_OF_CONNECTIONS = 0.01
DRIFT_OF_DATAGRAMS = 0.1
MAX_DELAY_S = 1.0
_CATCH_UP_S = 2.0


class CaptureClock:
    """No frame arrives before it is taken, so the quickest so far gives the offset of the clocks.

    That removes jitter and queueing. The delay that every frame has cannot be seen from here.
    """

    def __init__(self, drift: float) -> None:
        self._drift = drift
        self._offset_s = math.inf
        self._latest_s = -math.inf
        self._arrived_s = self._on_time_s = 0.0

    def note(self, time_s: float, arrived_s: float) -> None:
        """Take in a frame's timestamp, and when it arrived."""
        allowed_s = self._drift * max(arrived_s - self._arrived_s, 0)
        self._offset_s = min(self._offset_s + allowed_s, arrived_s - time_s)
        self._latest_s, self._arrived_s = max(self._latest_s, time_s), arrived_s
        if arrived_s - self.local_s(time_s) < MAX_DELAY_S:
            self._on_time_s = arrived_s

    def local_s(self, time_s: float) -> float:
        return time_s + self._offset_s

    def continued_by(self, time_s: float) -> "CaptureClock":
        """Return this clock, or a new one if the camera's was set. B-frames go back a little."""
        continues = -MAX_DELAY_S < time_s - self._latest_s < 60
        return self if continues else CaptureClock(self._drift)

    @property
    def behind(self) -> bool:
        """Whether frames have been arriving late for some time, as from a queue in the camera."""
        return self._arrived_s - self._on_time_s > _CATCH_UP_S
