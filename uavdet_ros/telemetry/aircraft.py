"""All that is heard of the aircraft, whichever way it comes, as one record for each frame."""

import math
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from uavdet_ros.geolocation.fix import Fix, FixError, North
from uavdet_ros.geolocation.rangefinder import Rangefinder
from uavdet_ros.geolocation.view import OPTICAL_TO_BODY, Pose
from uavdet_ros.telemetry.inputs import Input
from uavdet_ros.telemetry.mounting import FrameAxes, Gimbal
from uavdet_ros.telemetry.series import IDENTITY, Estimate, Series, Unknown
from uavdet_ros.telemetry.transforms import TransformTree
from uavdet_ros.tracking.state import Floats

BODY_FRAME = "base_link"
VERTICAL = "/"  # in place of a range's frame: the distance is straight down
FIX_EXPIRES_NS = 5_000_000_000
RANGE_EXPIRES_NS = 2_000_000_000
_UNSTATED_ERROR_M = 1000.0  # receivers mark an unknown accuracy with a huge number
_READINGS_HELD = 200
_LATE_NS = 1_000_000_000
_MIN_BEAM_SINE = 0.2
_MAVROS_GIMBAL = re.compile(r"gimbal_\d+")


class PoseRecord(NamedTuple):
    """Where one frame was taken."""

    camera: Estimate  # of the optical frame
    fix: Fix | None
    take_off: Floats
    measured_ground: Floats | None  # the rangefinder's latest believed point
    ground_doubt_m: float


class _Reading(NamedTuple):
    stamp_ns: int
    frame: str
    value: Any


class Aircraft:
    """Takes `Inputs` and TF. `body_source` names what gives the body's pose; empty, TF does."""

    def __init__(
        self,
        world_frame: str = "map",
        body_source: str = "",
        mount: Pose | None = None,
        camera_axes: str = "auto",
    ) -> None:
        self.world_frame = world_frame.lstrip("/")
        self.tree, self.north = TransformTree(), North()
        self.faces_north = True  # False: unknown until measured
        self.pose_frame = BODY_FRAME  # whose pose the source gives
        self.ground_z = 0.0  # at the world's origin
        self.fix_error = FixError()
        self.fix_problem: str | None = None  # these three are as of the latest record
        self.range_problem: str | None = None
        self.doubts: list[str] = []
        self._source, self._mount = body_source, mount
        self._position, self._attitude = (Series(f"the pose from {body_source}") for _ in range(2))
        self._gimbal, self._axes, self._rangefinder = (
            Gimbal(),
            FrameAxes(camera_axes),
            Rangefinder(),
        )
        self._fixes: deque[_Reading] = deque(maxlen=_READINGS_HELD)
        self._ranges: deque[_Reading] = deque(maxlen=_READINGS_HELD)
        self._fix: _Reading | None = None
        self._range_ns: int | None = None
        self._beam_doubt: str | None = None
        self._take_off: Floats | None = None
        self._refused: dict[Input, str] = {}

    def add_position(self, stamp_ns: int, position: Sequence[float]) -> None:
        self._refused.pop("pose", None)
        self._position.add(stamp_ns, position)

    def add_attitude(self, stamp_ns: int, quaternion: Sequence[float]) -> None:
        self._attitude.add(stamp_ns, quaternion)

    def add_gimbal(self, stamp_ns: int, wxyz: Sequence[float], flags: int) -> None:
        self._refused.pop("gimbal", None)
        self._gimbal.add(stamp_ns, wxyz, flags)

    def add_fix(
        self, stamp_ns: int, latitude: float, longitude: float, altitude: float, frame: str = ""
    ) -> None:
        if not (abs(latitude) <= 90 and abs(longitude) <= 360) or latitude == longitude == 0:
            self.refuse("fix", f"the fix is at {latitude:g}, {longitude:g}")
            return
        self._refused.pop("fix", None)
        altitude = altitude if math.isfinite(altitude) else math.nan
        self._fixes.append(_Reading(stamp_ns, frame, (latitude, longitude, altitude)))

    def set_fix_error(self, horizontal_m: float, vertical_m: float) -> None:
        stated = horizontal_m, vertical_m
        self.fix_error = FixError(*(m if 0 < m < _UNSTATED_ERROR_M else 0.0 for m in stated))

    def add_range(self, stamp_ns: int, distance_m: float, frame: str = "") -> None:
        if 0 < distance_m < math.inf:
            self._refused.pop("range", None)
            self._ranges.append(_Reading(stamp_ns, frame, distance_m))

    def set_take_off(self, position: Sequence[float]) -> None:
        self._take_off = np.array(position, np.float64)

    def refuse(self, kind: Input, cause: str) -> None:
        self._refused[kind] = cause
        if kind == "fix":
            self._fixes.clear()
            self._fix = None

    def forget_pose(self) -> None:
        """Call this when an estimator is reset, so that nothing is interpolated across its jump."""
        self._position.clear()
        self._attitude.clear()

    def is_coming(self, frame: str, stamp_ns: int) -> bool:
        """Whether the readings have nearly, but not yet, reached this time."""
        series = [each for each in self._moving(frame) if each]
        return any(0 < stamp_ns - each.newest_ns <= _LATE_NS for each in series)

    def rate_hz(self, frame: str) -> float | None:
        """Return the rate of the slowest reading that the camera's pose depends on."""
        return min((each.rate_hz for each in self._moving(frame)), default=None)

    def record(self, frame: str, stamp_ns: int) -> PoseRecord:
        """Return the record for an image with this TF frame, or raise Unknown."""
        self.doubts = []
        if "pose" in self._refused:
            raise Unknown(self._refused["pose"])
        camera = self._camera(frame, stamp_ns)
        take_off = np.array([0, 0, self.ground_z]) if self._take_off is None else self._take_off
        self._take_ranges(frame, stamp_ns, take_off)
        fix, rangefinder = self._fix_at(frame, stamp_ns), self._rangefinder
        if self.tree.path(self.pose_frame, BODY_FRAME) is None:
            self.doubts.append(
                f"the pose is that of {self.pose_frame!r}, which is taken for the body, with x "
                f"forward and z up; join it to {BODY_FRAME} in TF"
            )
        if self._mount and not (self._is_aimed or self._uses_gimbal):
            self.doubts.append(
                "no gimbal reports its attitude and camera_mount's angles are 0, so the camera is "
                "taken to look straight ahead; give a pitch of 0.1 if it does"
            )
        self.doubts += filter(None, (self._axes.correction, self._beam_doubt))
        return PoseRecord(camera, fix, take_off, rangefinder.point, rangefinder.sigma_m)

    @property
    def _is_aimed(self) -> bool:
        return self._mount is not None and not np.array_equal(self._mount.rotation, np.eye(3))

    @property
    def _uses_gimbal(self) -> bool:
        return not self._is_aimed and bool(self._gimbal.readings or "gimbal" in self._refused)

    def _moving(self, frame: str) -> list[Series]:
        gimbal = [self._gimbal.readings] * self._uses_gimbal
        if self._source:
            return [self._position, self._attitude, *gimbal]
        return self.tree.moving(self.world_frame, BODY_FRAME if self._mount else frame)

    def _body(self, stamp_ns: int) -> Estimate:
        if not self._source:
            return self.tree.at(self.world_frame, BODY_FRAME, stamp_ns)
        pose = self._position.position_at(stamp_ns).then(self._attitude.attitude_at(stamp_ns))
        if self.tree.path(self.pose_frame, BODY_FRAME) is None:
            return pose
        return pose.then(self.tree.at(self.pose_frame, BODY_FRAME, stamp_ns))

    def _camera(self, frame: str, stamp_ns: int) -> Estimate:
        if self._mount or self._uses_gimbal:
            camera = self._body(stamp_ns).then(Estimate(self._mount) if self._mount else IDENTITY)
            if self._uses_gimbal:
                if "gimbal" in self._refused:
                    raise Unknown(self._refused["gimbal"])
                camera = self._gimbal.on(camera, stamp_ns)
            return camera.then(Estimate(Pose(OPTICAL_TO_BODY, np.zeros(3))))

        base = BODY_FRAME if self._source else self.world_frame
        path = self.tree.path(base, frame)
        if self._source and not (path and path[1]):
            self._body(stamp_ns)  # a missing pose is the first thing to put right
            raise Unknown(
                "no gimbal reports its attitude, so the camera's aim is unknown; give camera_mount"
            )
        if path is None:
            raise Unknown(
                f"TF does not join {base!r} to the image's frame {frame!r}; give mavlink_url or "
                "pose_topic, publish the camera's pose, or set world_frame"
            )
        if "base_link_frd" in path[1] and any(map(_MAVROS_GIMBAL.fullmatch, path[1])):
            raise Unknown(
                "MAVROS's TF hangs the gimbal under the body, although its angles are against the "
                "horizon; give pose_topic or mavlink_url, which read the gimbal's flags"
            )
        camera = self._frame(frame, stamp_ns)
        body = self._body(stamp_ns).pose.rotation if self._source or BODY_FRAME in path[1] else None
        rotation = self._axes.optical(frame, camera.pose.rotation, body)
        return camera._replace(pose=Pose(rotation, camera.pose.position))

    def _frame(self, frame: str, stamp_ns: int) -> Estimate:
        if self._source:
            return self._body(stamp_ns).then(self.tree.at(BODY_FRAME, frame, stamp_ns))
        return self.tree.at(self.world_frame, frame, stamp_ns)

    def _is_on_board(self, frame: str) -> bool:
        base = BODY_FRAME if self._source else self.world_frame
        return frame.lstrip("/") != self.world_frame and self.tree.path(base, frame) is not None

    def _sensor(self, reading: _Reading, camera_frame: str) -> Pose:
        """Return a sensor's pose when it was read; or the body's, or else the camera's."""
        if self._is_on_board(reading.frame):
            return self._frame(reading.frame, reading.stamp_ns).pose
        if self._source or self._mount:
            return self._body(reading.stamp_ns).pose
        return self._frame(camera_frame, reading.stamp_ns).pose

    def _fix_at(self, camera_frame: str, stamp_ns: int) -> Fix | None:
        if reading := _take_newest(self._fixes, stamp_ns):
            with suppress(Unknown):
                fix = Fix(self._sensor(reading, camera_frame).position, *reading.value)
                self._fix = reading._replace(value=fix)
                self.north.add(fix, reading.stamp_ns)
        newest = self._fix or reading or (self._fixes[-1] if self._fixes else None)
        self.fix_problem = self._refused.get("fix")
        if newest and abs(age_ns := stamp_ns - newest.stamp_ns) > FIX_EXPIRES_NS:
            self.fix_problem = (
                f"the newest fix is {abs(age_ns) / 1e9:.0f} s "
                f"{'older' if age_ns > 0 else 'newer'} than the image"
            )
        elif self._fix and not self.north.paths_agree:
            self.fix_problem = "the fixes do not move as the pose does"
        elif self._fix and not (self.faces_north or self.north.is_measured):
            self.fix_problem = (
                f"north in {self.world_frame!r} is known only once the aircraft has moved"
            )
        if self.fix_problem or not self._fix:
            return None
        fix = self._fix.value
        return fix._replace(turn_rad=self.north.turn_rad)

    def _take_ranges(self, camera_frame: str, stamp_ns: int, take_off: Floats) -> None:
        if reading := _take_newest(self._ranges, stamp_ns):
            with suppress(Unknown):
                pose = self._sensor(reading, camera_frame)
                if (sine := self._beam_sine(reading.frame, pose.rotation)) >= _MIN_BEAM_SINE:
                    point = pose.position - (0, 0, reading.value * sine)
                    self._rangefinder.add(reading.value, point, take_off)
                    self._range_ns = reading.stamp_ns
        self.range_problem = None
        if "range" in self._refused:  # an honest "out of range" is no fault
            return
        if self._range_ns is not None and abs(stamp_ns - self._range_ns) > RANGE_EXPIRES_NS:
            self.range_problem = "the rangefinder's readings have stopped"
        elif self._rangefinder.doubt:
            self.range_problem = f"the rangefinder {self._rangefinder.doubt}, as if out of range"

    def _beam_sine(self, frame: str, rotation: Floats) -> float:
        self._beam_doubt = None
        if frame == VERTICAL:
            return 1.0
        if not self._is_on_board(frame):
            if self._source or self._mount:
                return float(rotation[2, 2])
            self._beam_doubt = (
                f"TF lacks the Range's frame {frame!r}, so it is taken to point straight down "
                "from the camera; publish its pose"
            )
            return 1.0
        # A beam lies along x, unless the reading borrows the aircraft's or a camera's frame.
        axis = 2 if frame.endswith(BODY_FRAME) or "optical" in frame else 0
        # Only the tilt counts: MAVROS gives a downward sensor a frame whose x points up.
        if (sine := abs(float(rotation[2, axis]))) < _MIN_BEAM_SINE:
            self._beam_doubt = f"the x axis of the Range's frame {frame!r} is level; check TF"
        return sine


def _take_newest(readings: deque[_Reading], stamp_ns: int) -> _Reading | None:
    """Return the newest reading that is no later than a stamp, and drop it and those before it."""
    for later, reading in enumerate(reversed(readings)):
        if reading.stamp_ns <= stamp_ns:
            for _ in range(len(readings) - later):
                readings.popleft()
            return reading
    return None
