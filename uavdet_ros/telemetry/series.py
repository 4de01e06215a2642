"""Readings over time, and their value at a frame's stamp."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.view import Pose
from uavdet_ros.tracking.state import Floats

EXPIRES_NS = 1_500_000_000
_JUMP_NS = 500_000_000
_HELD_NS, _MOST_HELD = 10_000_000_000, 10_000
# How fast an aircraft strays from a steady course while nothing is heard of it.
_ACCELERATION_M_S2, _TURN_DEG_S = 4.0, 15.0


class Unknown(UavdetError):
    """A frame's pose cannot be known. The message names the cause and the remedy."""


class Estimate(NamedTuple):
    """A pose, and the errors that the time to its nearest readings adds."""

    pose: Pose
    position_sigma_m: float = 0.0
    attitude_sigma_deg: float = 0.0

    def then(self, child: "Estimate") -> "Estimate":
        """Return the pose of a frame that is given within this one."""
        rotation, position = self.pose
        return Estimate(
            Pose(rotation @ child.pose.rotation, position + rotation @ child.pose.position),
            float(np.hypot(self.position_sigma_m, child.position_sigma_m)),
            float(np.hypot(self.attitude_sigma_deg, child.attitude_sigma_deg)),
        )

    def inverse(self) -> "Estimate":
        rotation, position = self.pose
        return self._replace(pose=Pose(rotation.T, -rotation.T @ position))


IDENTITY = Estimate(Pose(np.eye(3), np.zeros(3)))


class Series:
    """Positions or quaternions. `name` says what they are in messages."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._stamps: list[int] = []
        self._values: list[Floats] = []

    def __bool__(self) -> bool:
        return bool(self._stamps)

    @property
    def newest_ns(self) -> int:
        return self._stamps[-1]

    @property
    def rate_hz(self) -> float:
        recent = self._stamps[-20:]
        return (len(recent) - 1) * 1e9 / (recent[-1] - recent[0]) if len(recent) > 1 else 0.0

    def add(self, stamp_ns: int, values: Sequence[float] | Floats) -> None:
        """Pass over what is not a number or no rotation, and begin afresh if time goes back."""
        value = np.array(values, np.float64)
        if not np.isfinite(value).all() or (len(value) == 4 and not 0.5 < value @ value < 2):
            return
        if self._stamps and stamp_ns < self._stamps[-1] - _JUMP_NS:
            self.clear()
        index = bisect_left(self._stamps, stamp_ns)
        end = index + (self._stamps[index : index + 1] == [stamp_ns])
        self._stamps[index:end], self._values[index:end] = [stamp_ns], [value]
        if self._stamps[0] < stamp_ns - 2 * _HELD_NS or len(self._stamps) > 2 * _MOST_HELD:
            old = max(
                bisect_left(self._stamps, stamp_ns - _HELD_NS), len(self._stamps) - _MOST_HELD
            )
            del self._stamps[:old], self._values[:old]

    def clear(self) -> None:
        self._stamps, self._values = [], []

    def position_at(self, stamp_ns: int) -> Estimate:
        first, second, share, unheard_s = self._around(stamp_ns)
        pose = Pose(IDENTITY.pose.rotation, first + (second - first) * share)
        return Estimate(pose, position_sigma_m=_ACCELERATION_M_S2 / 2 * unheard_s**2)

    def attitude_at(self, stamp_ns: int) -> Estimate:
        first, second, share, unheard_s = self._around(stamp_ns)
        rotation = Rotation.from_quat(first)
        turn_deg = 0.0
        if share:
            turn = (rotation.inv() * Rotation.from_quat(second)).as_rotvec()
            rotation = rotation * Rotation.from_rotvec(turn * share)
            # A turn between two readings may have come at any moment, and may not go on.
            turn_deg = np.degrees(np.linalg.norm(turn)) * min(abs(share), abs(share - 1))
        pose = Pose(rotation.as_matrix(), IDENTITY.pose.position)
        return Estimate(pose, attitude_sigma_deg=float(np.hypot(_TURN_DEG_S * unheard_s, turn_deg)))

    def _around(self, stamp_ns: int) -> tuple[Floats, Floats, float, float]:
        """Return two values, the stamp's share of the way between them, and its time from them."""
        stamps, values = self._stamps, self._values
        if not stamps:
            raise Unknown(f"{self.name} has not been received")
        index = bisect_left(stamps, stamp_ns)
        after = min(index, len(stamps) - 1)
        gap_ns = min((stamp_ns - stamps[i] for i in (max(index - 1, 0), after)), key=abs)
        if abs(gap_ns) > EXPIRES_NS:
            raise Unknown(
                f"{self.name} is {abs(gap_ns) / 1e9:.1f} s {'older' if gap_ns > 0 else 'newer'} "
                "than the image; check that it still arrives, and stamp both from one clock"
            )
        unheard_s = abs(gap_ns) / 1e9
        # Going on from two close readings would magnify their noise.
        before = index - 1 if index == after else bisect_left(stamps, stamps[-1] - gap_ns) - 1
        if before < 0 or not gap_ns or stamps[after] - stamps[before] > 2 * EXPIRES_NS:
            nearest = values[bisect_left(stamps, stamp_ns - gap_ns)]
            # With no speed to go on, the aircraft may be far further off.
            return nearest, nearest, 0.0, max(unheard_s, 3 * unheard_s**0.5) if gap_ns else 0.0
        share = (stamp_ns - stamps[before]) / (stamps[after] - stamps[before])
        return values[before], values[after], share, unheard_s
