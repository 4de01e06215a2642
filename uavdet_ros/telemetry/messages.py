"""Hands ROS messages of poses, fixes, ranges and gimbals to an `Aircraft`. It imports no ROS.

PX4's definitions differ between releases, so the user's own px4_msgs decode its messages, and a
field that only some releases have is optional.
"""

import math
from collections.abc import Callable
from typing import Any

from uavdet_ros.telemetry.aircraft import BODY_FRAME, VERTICAL, Aircraft
from uavdet_ros.telemetry.inputs import attitude_from_ned, gimbal_failure, ned_to_enu

_STATUS_FIX = 0  # sensor_msgs/NavSatStatus; below it are no fix and unknown
_POSE_FRAME_NED, _POSE_FRAME_FRD = 1, 2


class MessageReader:
    """`now_ns` is the images' clock. It stamps what has no stamp, or one of its own clock."""

    def __init__(self, aircraft: Aircraft, now_ns: Callable[[], int]) -> None:
        self._aircraft, self._now_ns = aircraft, now_ns
        self._resets: int | None = None
        self._is_ardupilot = False
        self.poses: dict[str, Callable[[Any], None]] = {
            "nav_msgs/msg/Odometry": lambda message: self._pose(message, message.pose.pose),
            "geometry_msgs/msg/PoseWithCovarianceStamped": lambda m: self._pose(m, m.pose.pose),
            "geometry_msgs/msg/PoseStamped": lambda message: self._pose(message, message.pose),
            "px4_msgs/msg/VehicleOdometry": self._px4_odometry,
        }
        # What an autopilot publishes beside its pose.
        self.companions: dict[str, Callable[[Any], None]] = {
            "mavros_msgs/msg/GimbalDeviceAttitudeStatus": self._mavros_gimbal,
            "px4_msgs/msg/GimbalDeviceAttitudeStatus": self._px4_gimbal,
            "px4_msgs/msg/VehicleGlobalPosition": self._px4_fix,
            "px4_msgs/msg/VehicleLocalPosition": self._px4_range,
        }

    def transforms(self, message: Any, static: bool) -> None:
        for each in message.transforms:
            t, q = each.transform.translation, each.transform.rotation
            stamp_ns = None if static else self.stamp_ns(each)
            names = each.header.frame_id, each.child_frame_id
            self._aircraft.tree.add(*names, stamp_ns, (t.x, t.y, t.z), (q.x, q.y, q.z, q.w))

    def fix(self, message: Any) -> None:
        if message.status.status < _STATUS_FIX:
            self._aircraft.refuse(
                "fix", f"the receiver has no fix (status {message.status.status})"
            )
            return
        # ArduPilot's altitude is above sea level, which would pass for the ellipsoid's.
        altitude = math.nan if self._is_ardupilot else message.altitude
        place = message.latitude, message.longitude, altitude
        self._aircraft.add_fix(self.stamp_ns(message), *place, message.header.frame_id)
        east, north, up = message.position_covariance[::4]
        is_stated = bool(message.position_covariance_type)
        self._aircraft.set_fix_error(*(abs(v) ** 0.5 * is_stated for v in (max(east, north), up)))

    def range(self, message: Any) -> None:
        if message.min_range <= message.range < (message.max_range or math.inf):
            self._aircraft.add_range(self.stamp_ns(message), message.range, message.header.frame_id)
        else:
            self._aircraft.refuse("range", "the rangefinder is out of range")

    def stamp_ns(self, message: Any) -> int:
        stamp = message.header.stamp
        return int(stamp.sec * 10**9 + stamp.nanosec) or self._now_ns()

    def _pose(self, message: Any, pose: Any) -> None:
        aircraft, frame = self._aircraft, message.header.frame_id.lstrip("/")
        # ArduPilot labels its pose from home with the body's frame.
        self._is_ardupilot = frame == BODY_FRAME
        if frame and not self._is_ardupilot:
            aircraft.world_frame = frame
            aircraft.faces_north = frame.rpartition("/")[2] == "map"  # as REP 105 has it
        child = getattr(message, "child_frame_id", "").lstrip("/")
        aircraft.pose_frame = BODY_FRAME if child.endswith(BODY_FRAME) else child or BODY_FRAME
        p, q, stamp_ns = pose.position, pose.orientation, self.stamp_ns(message)
        aircraft.add_position(stamp_ns, (p.x, p.y, p.z))
        aircraft.add_attitude(stamp_ns, (q.x, q.y, q.z, q.w))

    def _px4_odometry(self, message: Any) -> None:
        aircraft, stamp_ns = self._aircraft, _px4_stamp_ns(message)
        is_known = all(map(math.isfinite, (*message.position, *message.q)))
        if not is_known or message.pose_frame not in (_POSE_FRAME_NED, _POSE_FRAME_FRD):
            aircraft.refuse("pose", "PX4 has no estimate of its pose; wait for one")
            return
        if message.reset_counter != self._resets:
            self._resets = message.reset_counter
            aircraft.forget_pose()
        aircraft.faces_north = message.pose_frame == _POSE_FRAME_NED
        aircraft.add_position(stamp_ns, ned_to_enu(message.position).tolist())
        aircraft.add_attitude(stamp_ns, attitude_from_ned(message.q).tolist())

    def _px4_fix(self, message: Any) -> None:
        if getattr(message, "lat_lon_valid", True) and not getattr(
            message, "dead_reckoning", False
        ):
            altitude = message.alt_ellipsoid if getattr(message, "alt_valid", True) else math.nan
            self._aircraft.add_fix(_px4_stamp_ns(message), message.lat, message.lon, altitude)
            self._aircraft.set_fix_error(getattr(message, "eph", 0), getattr(message, "epv", 0))
        else:
            self._aircraft.refuse("fix", "PX4 has no valid global position")

    def _px4_range(self, message: Any) -> None:
        # With no sensor's bit set, the distance is only the estimator's guess.
        if message.dist_bottom_valid and getattr(message, "dist_bottom_sensor_bitfield", 1):
            self._aircraft.add_range(_px4_stamp_ns(message), message.dist_bottom, VERTICAL)

    def _px4_gimbal(self, message: Any) -> None:
        self._gimbal(message, _px4_stamp_ns(message), message.q, message.device_flags)

    def _mavros_gimbal(self, message: Any) -> None:
        q = message.q  # its stamp comes from the gimbal's own time since boot
        self._gimbal(message, self._now_ns(), (q.w, q.x, q.y, q.z), message.flags)

    def _gimbal(self, message: Any, stamp_ns: int, wxyz: Any, flags: int) -> None:
        if failure := gimbal_failure(message.failure_flags):
            self._aircraft.refuse("gimbal", failure)
        else:
            self._aircraft.add_gimbal(stamp_ns, wxyz, flags)


def is_beside(topic: str, pose_topic: str) -> bool:
    """Whether it is the same autopilot's: in /fmu/out for PX4, or anywhere in /mavros."""
    namespace = pose_topic.rpartition("/")[0].removesuffix("/local_position")
    return topic.startswith(f"{namespace}/") and "groundtruth" not in topic


def _px4_stamp_ns(message: Any) -> int:
    return 1000 * int(getattr(message, "timestamp_sample", 0) or message.timestamp)
