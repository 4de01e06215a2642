"""The calibration, pose, ground height and satellite fix that go with each frame."""

from collections import deque
from statistics import median
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import CameraInfo, NavSatFix, NavSatStatus, Range

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.lens import Lens, lens_of
from uavdet_ros.geolocation.targets import Fix
from uavdet_ros.geolocation.view import OPTICAL_TO_BODY, Pose, View
from uavdet_ros.nodes.camera.sensors import camera_and_image, sensor_channels
from uavdet_ros.nodes.camera.subscription import resolve_topic
from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.common.clock import nanoseconds
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.targets.poses import Poses
from uavdet_ros.wire.header import Header

_READINGS_HELD = 100
_HEIGHTS_HELD = 5  # their median passes over a car or a tree under the beam
_MIN_BEAM_SINE = 0.2


class Georeference:
    """`missing` says what the latest frame lacked, and `doubts` what was assumed for it."""

    def __init__(self, node: Node, values: NodeParameters, poses: Poses) -> None:
        self.fix: Fix | None = None
        self.missing: list[str] = []
        self.doubts: list[str] = []
        self._node, self._values, self._poses = node, values, poses
        self._info: CameraInfo | None = None
        self._ranges: deque[Range] = deque(maxlen=_READINGS_HELD)
        self._fixes: deque[NavSatFix] = deque(maxlen=_READINGS_HELD)
        self._heights: deque[float] = deque(maxlen=_HEIGHTS_HELD)
        self._range_doubt: str | None = None
        self._latched = False

        _, image = camera_and_image(resolve_topic(node, values["image_topic"]))
        self._rectified = "rect" in image.split("_")
        channels = sensor_channels(node, values)
        self._info_topic = channels[0].topic
        callbacks = {CameraInfo: self._on_info, Range: self._on_range, NavSatFix: self._on_fix}
        for topic, message, profile in channels:
            node.create_subscription(message, topic, callbacks[message], profile)
        if values["range_topic"]:
            self._range_doubt = (
                f"no valid Range on {values['range_topic']}, so the ground is at ground_z_m; "
                "check the rangefinder and range_topic"
            )

    @property
    def ground_z(self) -> float:
        return median(self._heights) if self._heights else float(self._values["ground_z_m"])

    def view(self, header: Header) -> View | None:
        self.missing = []
        lens, pose = self._lens(), self._poses.at(header.frame_id, header.stamp_ns)
        if pose is None:
            why = self._poses.why_none(header.frame_id, header.stamp_ns)
            self.missing.append(f"no pose: {why}")
        else:
            self._take_range(pose)
            self._take_fix(header.frame_id)
        self.doubts = [self._range_doubt] if self._range_doubt else []
        if lens is None or pose is None:
            return None
        if self._has_body_axes(header.frame_id):
            pose = pose._replace(rotation=pose.rotation @ OPTICAL_TO_BODY)
        view = View(lens, pose, self.ground_z)
        if view.height_m <= 0:
            self.missing.append(
                f"the camera is {-view.height_m:.1f} m under the ground; "
                "check ground_z_m, and that z is up in world_frame"
            )
        return view

    def ask_for_latched_info(self) -> None:
        """Some drivers publish their calibration once, for those who ask for old messages."""
        if self._info is None and not self._latched:
            topic = self._node.resolve_topic_name(self._info_topic)
            self._latched = any(
                each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
                for each in self._node.get_publishers_info_by_topic(topic)
            )
            if self._latched:
                self._node.create_subscription(
                    CameraInfo, self._info_topic, self._on_info, qos.LATCHED
                )

    def _lens(self) -> Lens | None:
        try:
            if self._info is None:
                raise UavdetError(
                    f"no CameraInfo on {self._info_topic}; publish it, or set camera_info_topic"
                )
            return lens_of(self._info, self._rectified)
        except UavdetError as error:
            self.missing.append(f"no calibration: {error}")
            return None

    def _has_body_axes(self, frame: str) -> bool:
        axes = self._values["camera_axes"]
        return axes == "body" or (axes == "auto" and "link" in frame and "optical" not in frame)

    def _take_range(self, camera: Pose) -> None:
        if not self._ranges:
            return
        frame = self._ranges[-1].header.frame_id
        if self._poses.newest_ns(frame) is None:
            self._heights.append(camera.position[2] - self._ranges[-1].range)
            self._ranges.clear()
            self._range_doubt = (
                f"TF lacks the Range's frame {frame!r}, so it is taken to point straight down "
                "from the camera; publish its pose"
            )
        elif posed := self._newest_posed(self._ranges, frame):
            reading, pose = posed
            # A beam lies along x, unless the reading borrows the aircraft's or a camera's frame.
            axis = 2 if frame.endswith("base_link") or "optical" in frame else 0
            # Only the tilt counts: MAVROS gives a downward sensor a frame whose x points up.
            sine = abs(pose.rotation[2, axis])
            self._range_doubt = None
            if sine < _MIN_BEAM_SINE:
                self._range_doubt = f"the x axis of the Range's frame {frame!r} is level; check TF"
            else:
                self._heights.append(pose.position[2] - reading.range * sine)

    def _take_fix(self, camera_frame: str) -> None:
        if self._fixes:
            frame = self._fixes[-1].header.frame_id
            # A fix is the aircraft's place, whatever its frame_id says.
            if frame.lstrip("/") == self._poses.world_frame or self._poses.newest_ns(frame) is None:
                frame = camera_frame
            if posed := self._newest_posed(self._fixes, frame):
                fix, pose = posed
                self.fix = Fix(pose.position, fix.latitude, fix.longitude, fix.altitude)

    def _newest_posed(self, readings: deque[Any], frame: str) -> tuple[Any, Pose] | None:
        """Return the newest reading that TF has a pose for, and drop it and those before it."""
        for later, reading in enumerate(reversed(readings)):
            if pose := self._poses.at(frame, nanoseconds(reading.header.stamp)):
                for _ in range(len(readings) - later):
                    readings.popleft()
                return reading, pose
        return None

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _on_range(self, reading: Range) -> None:
        within = reading.min_range <= reading.range <= (reading.max_range or np.inf)
        if within and 0 < reading.range < np.inf:
            self._ranges.append(reading)

    def _on_fix(self, fix: NavSatFix) -> None:
        on_earth = abs(fix.latitude) <= 90 and abs(fix.longitude) <= 360
        if fix.status.status != NavSatStatus.STATUS_NO_FIX and on_earth:
            self._fixes.append(fix)
