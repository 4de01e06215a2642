"""How the camera sits on the aircraft: fixed, on a gimbal, or as a TF frame's axes have it."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.view import OPTICAL_TO_BODY, Pose
from uavdet_ros.telemetry.series import Estimate, Series, Unknown
from uavdet_ros.tracking.state import Floats

# MAVLink's GIMBAL_DEVICE_FLAGS.
ROLL_LOCK, PITCH_LOCK, YAW_LOCK, YAW_IN_VEHICLE_FRAME, YAW_IN_EARTH_FRAME = 4, 8, 16, 32, 64

_FARTHEST_M = 100
# Sines. An aircraft's own bank and pitch must stay within these.
_ON_ITS_SIDE, _UPSIDE_DOWN, _SKYWARD = 0.9, 0.62, 0.3
_LEVEL, _ASKEW = 0.35, 0.7
_VOTES = 50  # frames that must lie the other way before a settled choice of axes changes


def parse_mount(text: str) -> Pose:
    """Read `x,y,z,roll,pitch,yaw`: metres forward, left and up, and degrees, with pitch down."""
    try:
        x, y, z, roll, pitch, yaw = values = [float(w) for w in text.strip("[]() ").split(",")]
        if not (np.isfinite(values).all() and math.hypot(x, y, z) < _FARTHEST_M):
            raise ValueError(text)
    except ValueError:
        raise UavdetError(
            f"camera_mount is {text!r:.60}; give x,y,z,roll,pitch,yaw in metres and degrees, "
            "such as 0.1,0,0,0,45,0 for a camera that looks 45 degrees down"
        ) from None
    rotation = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_matrix()
    return Pose(rotation, np.array([x, y, z]))


class Gimbal:
    """A MAVLink gimbal. Its flags say which of its angles are against the Earth, not the body."""

    def __init__(self) -> None:
        self.readings = Series("the gimbal's attitude")
        self._axes = (False, False, False)

    def add(self, stamp_ns: int, wxyz: Sequence[float], flags: int) -> None:
        # Older gimbals set neither of the two frame flags, and their yaw lock then stands for one.
        says_frame = flags & (YAW_IN_VEHICLE_FRAME | YAW_IN_EARTH_FRAME)
        from_north = flags & (YAW_IN_EARTH_FRAME if says_frame else YAW_LOCK)
        axes = (bool(from_north), bool(flags & PITCH_LOCK), bool(flags & ROLL_LOCK))
        if axes != self._axes:
            self._axes = axes
            self.readings.clear()
        w, x, y, z = wxyz
        self.readings.add(stamp_ns, (x, -y, -z, w))  # to forward, left and up

    def on(self, body: Estimate, stamp_ns: int) -> Estimate:
        """Return the gimbal's pose in the world, with x along its line of sight and z up."""
        own, attitude = self.readings.attitude_at(stamp_ns), body.pose.rotation
        from_north, pitch_locked, roll_locked = self._axes
        yaw = math.atan2(attitude[1, 0], attitude[0, 0])
        pitch = 0 if pitch_locked else -math.asin(min(max(attitude[2, 0], -1), 1))
        roll = 0 if roll_locked else math.atan2(attitude[2, 1], attitude[2, 2])
        base = Rotation.from_euler("ZYX", [yaw, pitch, roll])
        if from_north:
            base = base * Rotation.from_euler("Z", math.pi / 2 - yaw)
        return body._replace(pose=Pose(base.as_matrix(), body.pose.position)).then(own)


class FrameAxes:
    """Whether an image's TF frame is optical or a body's: as told, as named, or as it lies."""

    def __init__(self, told: str) -> None:
        self.correction: str | None = None
        self._told = told
        self._votes = 0  # against the axes that the name suggests

    def optical(self, frame: str, rotation: Floats, body: Floats | None) -> Floats:
        """Return the optical frame's rotation, or raise if no camera would be flown so."""
        readings = {"optical": rotation, "body": rotation @ OPTICAL_TO_BODY}
        if self._told != "auto":
            return readings[self._told]
        named = "body" if "link" in frame and "optical" not in frame else "optical"
        [other] = set(readings) - {named}
        leans = {axes: max(abs(each[2, 0]), *each[2, 1:]) for axes, each in readings.items()}
        if leans[named] < _LEVEL or "optical" in frame:
            self._votes = max(self._votes - 1, -_VOTES)
        elif leans[other] < _LEVEL and leans[named] > _ASKEW and readings[other][2, 2] < 0:
            self._votes = min(self._votes + 1, _VOTES)
        self.correction = None
        if self._votes > 0:
            self.correction = (
                f"with the axes that its name suggests, the frame {frame!r} is not upright, so it "
                f"is taken to have {other} axes; give camera_axes:={other} if that is right"
            )
        chosen = readings[other if self.correction else named]
        right, down, forward = chosen[2]
        # Less is needed where the aircraft's own tilt is known not to be the reason.
        inverted = body is not None and min(down, body[:, 2] @ chosen[:, 1]) > _LEVEL
        faults = {
            "looks at the sky": forward >= _SKYWARD,
            "is upside down": down >= _UPSIDE_DOWN or inverted,
            "is rolled on its side": abs(right) >= _ON_ITS_SIDE,
        }
        for fault, is_so in faults.items():
            if is_so:
                raise Unknown(
                    f"by TF, the camera {fault}; correct the pose of {frame!r}, or give "
                    "camera_axes if it really is mounted so"
                )
        return chosen
