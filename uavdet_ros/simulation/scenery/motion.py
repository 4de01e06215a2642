"""How things move: on circles, at a steady speed.

Gazebo can do that unaided and for ever, so the world needs no program to drive it.
"""

from dataclasses import dataclass

import numpy as np

from uavdet_ros.simulation.scenery.shapes import Floats, polar, rotation_z


@dataclass(frozen=True)
class Motion:
    """A pose at time zero, a forward speed and a rate of turn. What moves also turns."""

    x: float
    y: float
    yaw: float
    speed_m_s: float = 0.0
    turn_rad_s: float = 0.0

    @classmethod
    def around(cls, centre: Floats, radius: float, angle: float, speed_m_s: float) -> "Motion":
        """A positive speed goes anticlockwise."""
        x, y = centre + polar(radius, angle)
        yaw = angle + np.copysign(np.pi / 2, speed_m_s)
        return cls(x, y, yaw, abs(speed_m_s), speed_m_s / radius)

    def yaw_at(self, time_s: float) -> float:
        return self.yaw + self.turn_rad_s * time_s

    def position_at(self, time_s: float) -> Floats:
        return np.array((self.x, self.y, 0)) + rotation_z(self.yaw) @ self.chord(time_s)

    def chord(self, time_s: float) -> Floats:
        """The way covered in this time, in the body's frame at its start."""
        half_turn = self.turn_rad_s * time_s / 2
        return np.append(polar(self.speed_m_s * time_s * np.sinc(half_turn / np.pi), half_turn), 0)
