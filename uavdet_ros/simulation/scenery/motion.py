"""How things move: on circles, at a steady speed.

Gazebo can do that unaided and for ever, so the world needs no program to drive it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.simulation.scenery.shapes import Floats, polar, unit


@dataclass(frozen=True)
class Motion:
    """A pose at time zero, a forward speed and a rate of turn about its own z axis.

    What moves also turns. The angles are those of Gazebo's world files.
    """

    x: float
    y: float
    yaw: float
    speed_m_s: float = 0.0
    turn_rad_s: float = 0.0
    z: float = 0
    roll: float = 0
    pitch: float = 0

    @classmethod
    def around(cls, centre: Floats, radius: float, angle: float, speed_m_s: float) -> "Motion":
        """A positive speed goes anticlockwise."""
        x, y = centre + polar(radius, angle)
        yaw = angle + np.copysign(np.pi / 2, speed_m_s)
        return cls(x, y, yaw, abs(speed_m_s), speed_m_s / radius)

    def tipped(self, slope: Floats, pivot_xy: Floats, z: float) -> "Motion":
        """This level motion, tipped about a point to lie along a slope, and raised by `z`."""
        # A quaternion holds half its angle: here, that from the vertical to the slope's normal.
        halfway = unit(unit(np.append(-slope, 1)) + np.array((0, 0, 1)))
        tip = Rotation.from_quat((-halfway[1], halfway[0], 0, halfway[2]))
        x, y, z = np.append(pivot_xy, z) + tip.apply(np.append((self.x, self.y) - pivot_xy, 0))
        yaw, pitch, roll = (tip * self.rotation_at(0)).as_euler("ZYX")
        return replace(self, x=x, y=y, z=z, yaw=yaw, pitch=pitch, roll=roll)

    def rotation_at(self, time_s: float) -> Rotation:
        start = Rotation.from_euler("ZYX", (self.yaw, self.pitch, self.roll))
        return start * Rotation.from_rotvec((0, 0, self.turn_rad_s * time_s))

    def position_at(self, time_s: float) -> Floats:
        return np.array((self.x, self.y, self.z)) + self.rotation_at(0).apply(self.chord(time_s))

    def chord(self, time_s: float) -> Floats:
        """The way covered in this time, in the body's frame at its start."""
        half_turn = self.turn_rad_s * time_s / 2
        return np.append(polar(self.speed_m_s * time_s * np.sinc(half_turn / np.pi), half_turn), 0)
