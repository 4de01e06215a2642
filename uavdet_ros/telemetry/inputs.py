"""What a source of telemetry hands over, and the changes of axes that autopilots need.

The world is east, north and up, and the body forward, left and up. Stamps are on the images'
clock. Quaternions are x, y, z, w unless named otherwise.
"""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np

from uavdet_ros.tracking.state import Floats

Input = Literal["pose", "gimbal", "fix", "range"]
_HARMLESS_TO_ATTITUDE = 1 | 2 | 4 | 512  # at the limit of an axis, or without a manager


class Inputs(Protocol):
    """Use it from one thread. A stamp that goes back by over 0.5 s starts that input afresh."""

    def add_position(self, stamp_ns: int, position: Sequence[float]) -> None: ...

    def add_attitude(self, stamp_ns: int, quaternion: Sequence[float]) -> None: ...

    def add_gimbal(self, stamp_ns: int, wxyz: Sequence[float], flags: int) -> None:
        """Take `q` and `flags` just as MAVLink's GIMBAL_DEVICE_ATTITUDE_STATUS has them."""

    def add_fix(self, stamp_ns: int, latitude: float, longitude: float, altitude: float) -> None:
        """The altitude is above the ellipsoid, or NaN."""

    def set_fix_error(self, horizontal_m: float, vertical_m: float) -> None:
        """Take the standard deviations that the receiver states for its fixes."""

    def add_range(self, stamp_ns: int, distance_m: float) -> None:
        """Take a distance to the ground along the body's downward axis."""

    def set_take_off(self, position: Sequence[float]) -> None:
        """Name a point on the ground. Without it, that is the world's origin."""

    def refuse(self, kind: Input, cause: str) -> None:
        """Withdraw an input that its source calls invalid, until its next reading is added."""


def gimbal_failure(failure_flags: int) -> str | None:
    """Return what in MAVLink's GIMBAL_DEVICE_ERROR_FLAGS makes the attitude untrustworthy."""
    failures = failure_flags & ~_HARMLESS_TO_ATTITUDE
    return f"the gimbal reports a failure (flags {failures:#x})" if failures else None


def ned_to_enu(position: Sequence[float]) -> Floats:
    north, east, down = position
    return np.array([east, north, -down], np.float64)


def attitude_from_ned(wxyz: Sequence[float]) -> Floats:
    """Convert the attitude of a forward, right, down body in a north, east, down world."""
    w, x, y, z = wxyz
    return np.array([x + y, x - y, w - z, w + z], np.float64) * np.sqrt(0.5)
