"""Gathers the lens, pose, ground and satellite fix that go with each frame."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import NavSatFix, Range
from tf2_msgs.msg import TFMessage

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.geolocation.view import View
from uavdet_ros.nodes.camera.sensors import TF, TF_STATIC, sensor_channels
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import now_ns
from uavdet_ros.nodes.common.custom_messages import custom_message
from uavdet_ros.nodes.common.rclpy_internals import catch_up_on
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.targets.lenses import Lenses
from uavdet_ros.nodes.targets.pose_topic import PoseTopic
from uavdet_ros.perception.detections import Detections
from uavdet_ros.telemetry.aircraft import Aircraft, PoseRecord
from uavdet_ros.telemetry.messages import MessageReader
from uavdet_ros.telemetry.mounting import parse_mount
from uavdet_ros.telemetry.recorded_views import RecordedViews, write_view
from uavdet_ros.telemetry.series import Unknown
from uavdet_ros.telemetry.views import view_of
from uavdet_ros.wire.header import Header

if TYPE_CHECKING:
    from uavdet_ros.telemetry.mavlink import MavlinkSource


class Georeference:
    """`missing` says what the latest frame lacked, and `doubts` what was assumed for it."""

    def __init__(self, node: Node, values: NodeParameters, on_pose: Callable[[], None]) -> None:
        self.fix: Fix | None = None
        self.missing: list[str] = []
        self.doubts: list[str] = []
        self._values, self._now_ns = values, partial(now_ns, node)
        self._figures: dict[str, str] = {}
        topic, url, mount = (values[name] for name in ("pose_topic", "mavlink_url", "camera_mount"))
        if topic and url:
            raise UavdetError("pose_topic and mavlink_url are both set; give one of them")
        self.aircraft = Aircraft(
            values["world_frame"],
            "the autopilot" if url else topic,
            parse_mount(mount) if mount else None,
            values["camera_axes"],
        )
        self._terrain = Terrain(Path(values["terrain"])) if values["terrain"] else None
        calibration, *sensors = sensor_channels(node, values)
        self._lenses = Lenses(node, values, calibration)

        reader = MessageReader(self.aircraft, self._now_ns)

        def on_transforms(static: bool, message: TFMessage) -> None:
            reader.transforms(message, static)
            on_pose()

        _, moving = (
            node.create_subscription(
                TFMessage, each.topic, partial(on_transforms, each is TF_STATIC), each.profile
            )
            for each in (TF_STATIC, TF)
        )
        self._catch_ups = [catch_up_on(node, moving, lambda each: reader.transforms(each, False))]
        for name, message, profile in sensors:
            if message is Range or not url:  # the autopilot's own fix goes with its pose
                read = reader.fix if message is NavSatFix else reader.range
                node.create_subscription(message, name, read, profile)
        self._pose_topic = PoseTopic(node, topic, reader, on_pose) if topic else None
        self._played = RecordedViews()
        self._latest: tuple[PoseRecord, Lens] | None = None
        self._views: Publisher | None = None
        if view := custom_message("View"):
            self._views = node.create_publisher(view, topics.VIEW, qos.RESULTS)
            add = self._played.add
            played = node.create_subscription(view, topics.PLAYED_VIEW, add, qos.TF, raw=True)
            self._catch_ups.append(catch_up_on(node, played, add))
        self._mavlink: MavlinkSource | None = None
        if url:
            from uavdet_ros.telemetry import mavlink

            self._mavlink = mavlink.MavlinkSource(url, self._now_ns)

    def is_coming(self, header: Header) -> bool:
        """Whether something that this frame needs is on its way."""
        self._drain()
        taken_ns = self._taken_ns(header)
        return self.aircraft.is_coming(header.frame_id, taken_ns) or self._lenses.is_coming

    def view(self, header: Header, boxes: Detections) -> View | None:
        self._drain()
        self.missing, self.doubts, self.fix, lens = [], [], None, None
        try:
            lens = self._lenses.at(header.stamp_ns or self._now_ns(), boxes)
        except UavdetError as error:
            self.missing.append(f"no calibration: {error}")
        record = self._record(header)
        if self._played and not (record and lens):
            record, lens = self._as_recorded(header) or (record, lens)
        self._latest = (record, lens) if record and lens else None
        if self._values["range_topic"] and (record is None or record.measured_ground is None):
            cause = (
                self.aircraft.range_problem or f"no valid Range on {self._values['range_topic']}"
            )
            self.doubts.append(
                cause if self._terrain else f"{cause}, so the ground is at ground_z_m"
            )
        elif record and self.aircraft.range_problem and not self._terrain:
            self.doubts.append(f"{self.aircraft.range_problem}; the last known ground is used")
        if lens is None or record is None:
            return None
        try:
            view, doubt = view_of(record, lens, self._terrain, self._values["ground_slope_sigma"])
        except UavdetError as error:
            self.missing.append(f"no ground: {error}")
            return None
        self.doubts += filter(None, [doubt])
        self._figures["ground_z_m"] = f"{view.ground.z:.2f}"
        if view.height_m <= 0:
            self.missing.append(
                f"the camera is {-view.height_m:.1f} m under the ground; "
                "if it is flying, check ground_z_m, any terrain, and that z is up in world_frame"
            )
        return view

    def publish_view(self, header: Header) -> None:
        """Publish what placed the latest frame, if a recorder listens."""
        if self._latest and self._views and self._views.get_subscription_count():
            sec, nanosec = divmod(header.stamp_ns or self._now_ns(), 10**9)
            header = Header(sec, nanosec, header.frame_id)
            self._views.publish(write_view(header, self.aircraft.world_frame, *self._latest))

    def say(self, text: str) -> bool:
        """Send a status text, and return whether the autopilot's link took it."""
        return self._mavlink is not None and self._mavlink.say(text)

    def look_around(self) -> None:
        """Call this every second or so, for topics that have appeared."""
        self._drain()
        self._lenses.ask_for_latched_info()
        if self._pose_topic:
            self._pose_topic.discover()

    @property
    def source_problem(self) -> str | None:
        source = self._mavlink or self._pose_topic
        return source.problem if source else None

    @property
    def remark(self) -> str | None:
        if turn_deg := math.degrees(self.aircraft.north.turn_rad):
            return (
                f"{self.aircraft.world_frame!r} is turned {turn_deg:.0f} degrees from north, "
                "which latitude and longitude allow for"
            )
        if self.fix and not self.aircraft.north.is_measured:
            return "north is assumed until the aircraft has flown some 10 m"
        return None

    def figures(self) -> dict[str, str]:
        return {
            "ground_z_m": f"{self._values['ground_z_m']:.2f}",
            **self._figures,
            "geodetic": "yes"
            if self.fix
            else self.aircraft.fix_problem or "no fix has been received",
            "north": "measured" if self.aircraft.north.is_measured else "assumed",
        }

    def close(self) -> None:
        for each in (self._mavlink, self._terrain):
            if each:
                each.close()

    def _drain(self) -> None:
        for catch_up in self._catch_ups:
            catch_up()
        if self._mavlink:
            self._mavlink.drain(self.aircraft)

    def _taken_ns(self, header: Header) -> int:
        return (header.stamp_ns or self._now_ns()) - round(self._values["camera_delay_s"] * 1e9)

    def _as_recorded(self, header: Header) -> tuple[PoseRecord, Lens] | None:
        """A bag's views stand in for the autopilot and the parameters that its flight had."""
        try:
            record, lens = self._played.at(header.stamp_ns)
        except Unknown:
            return None
        self.missing, self.doubts, self.fix = [], [], record.fix
        self.aircraft.world_frame = self._played.world_frame
        return record, lens

    def _record(self, header: Header) -> PoseRecord | None:
        aircraft = self.aircraft
        aircraft.ground_z = self._values["ground_z_m"]
        self._figures = {}
        if (rate_hz := aircraft.rate_hz(header.frame_id)) is not None:
            self._figures["pose_rate_hz"] = f"{rate_hz:.1f}"
        try:
            # An autopilot's topic that cannot be read may be its gimbal's.
            if self._pose_topic and self._pose_topic.problem:
                raise Unknown(self._pose_topic.problem)
            record = aircraft.record(header.frame_id, self._taken_ns(header))
        except Unknown as error:
            self.missing.append(f"no pose: {self.source_problem or error}")
            return None
        self.fix = record.fix
        self.doubts += aircraft.doubts
        if aircraft.fix_problem:
            self.doubts.append(f"no latitude and longitude: {aircraft.fix_problem}")
        down = min(max(-record.camera.pose.rotation[2, 2], -1), 1)
        self._figures["camera_tilt_deg"] = f"{math.degrees(math.asin(down)):.1f}"
        return record
