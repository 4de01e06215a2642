"""A bag's poses, fixes and calibrations, through the code that the targets node uses."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.calibration import Calibrations, pinhole
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.bags.storage import Message
from uavdet_ros.media.bags.types import RANGE
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.survey.options import Options
from uavdet_ros.survey.placing import Placement
from uavdet_ros.telemetry.aircraft import BODY_FRAME, Aircraft
from uavdet_ros.telemetry.dji.reading import Reading, place_problem
from uavdet_ros.telemetry.messages import MessageReader, is_beside
from uavdet_ros.telemetry.mounting import parse_mount
from uavdet_ros.telemetry.recorded_views import RecordedViews
from uavdet_ros.telemetry.series import EXPIRES_NS, Unknown
from uavdet_ros.telemetry.views import view_of
from uavdet_ros.wire.definitions import VIEW, typestore
from uavdet_ros.wire.header import read_header
from uavdet_ros.wire.topics import camera_and_image

_TF, _FIX = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/NavSatFix"
_INFO = "sensor_msgs/msg/CameraInfo"
_USUAL_POSES = ("/local_position/odom", "/local_position/pose", "/out/vehicle_odometry")
_USUAL_FIXES = ("/global_position/global",)
_WORLDS = ("map", "world", "odom")
_RECENT_IMAGES = 256
_LEAD_NS = 50_000_000  # by which an image may be recorded before what goes with it
_STALE_VIEW_M = 0.5  # the doubt that the time from the nearest recorded view adds to a position

Handlers = Mapping[str, Callable[[Any], None]]  # by topic


class BagPoses:
    """Ask for the frames in order. `has_poses` is False for a bag with no pose of any kind."""

    def __init__(
        self,
        bag: Bag,
        image_topic: str,
        options: Options,
        terrain: Terrain | None,
        remark: Callable[[str], None],
    ) -> None:
        self._bag, self._image_topic, self._remark = bag, image_topic, remark
        self._options, self._terrain = options, terrain
        self._now_ns = self._offset_ns = self._images = 0
        self._recent: deque[int] = deque(maxlen=_RECENT_IMAGES)
        camera, image = camera_and_image(image_topic)
        self._calibrations = Calibrations(rectified="rect" in image.split("_"))
        self._infos = [name for name in bag.topics([_INFO]) if name == f"{camera}/camera_info"]
        self._fix_topic = self._choose([_FIX], options.fix_topic, _USUAL_FIXES, "--fix-topic")
        self._frame_id = self._first_frame_id(image_topic)
        self._views = RecordedViews()
        self._aircraft: Aircraft | None = None
        handlers: Handlers = {}
        # uavdet's own recordings say what placed each frame, with the flight's mount and delay.
        self._views_topic = None if options.pose_topic else self._view_topic()
        if self._views_topic:
            handlers = {self._views_topic: self._views.add}
            with suppress(UavdetError):  # the views serve without a choice among pose topics
                self._aircraft = self._find_aircraft()
        else:
            self._aircraft = self._find_aircraft()
        if self._aircraft:
            handlers = {**handlers, **self._handlers(self._aircraft)}
        self.has_poses = bool(handlers)
        self._steps = self._play(handlers)

    def place(self, number: int, stamp_ns: int, size: tuple[int, int]) -> tuple[Placement, int]:
        """Return the frame's placement, and its stamp or else the time that it was recorded."""
        while not (stamp_ns in self._recent if stamp_ns else self._images > number):
            if not next(self._steps, False):
                break
        stamp_ns = stamp_ns or self._now_ns
        while self._now_ns < stamp_ns + _LEAD_NS or (
            self._now_ns < stamp_ns + EXPIRES_NS and self._is_coming(stamp_ns)
        ):
            if not next(self._steps, False):
                break
        return self._placement(stamp_ns, size), stamp_ns

    def _is_coming(self, stamp_ns: int) -> bool:
        if self._views_topic and (not self._views or self._views.newest_ns < stamp_ns):
            return True
        return bool(self._aircraft and self._aircraft.is_coming(self._frame_id, stamp_ns))

    def _placement(self, stamp_ns: int, size: tuple[int, int]) -> Placement:
        """The bag's other poses serve where no view was recorded at about that time."""
        recorded = None
        with suppress(Unknown):
            recorded = self._views.at(stamp_ns)[0]
        if not self._aircraft or (recorded and recorded.camera.position_sigma_m < _STALE_VIEW_M):
            return self._placement_by(None, stamp_ns, size)
        placement = self._placement_by(self._aircraft, stamp_ns, size)
        if recorded and placement.missing:
            return self._placement_by(None, stamp_ns, size)
        return placement

    def _placement_by(
        self, aircraft: Aircraft | None, stamp_ns: int, size: tuple[int, int]
    ) -> Placement:
        """With no aircraft, go by the recorded views."""
        lens, doubts = None, []
        try:
            if aircraft:
                record = aircraft.record(self._frame_id, stamp_ns)
                doubts = [*aircraft.doubts, aircraft.range_problem]
            else:
                record, lens = self._views.at(stamp_ns)
        except Unknown as error:  # whose remedies are the node's parameters
            cause = str(error).partition(";")[0]
            lacks_aim = "aim is unknown" in cause or "image's frame" in cause
            return Placement(missing=cause + "; give --tilt" * lacks_aim)
        try:
            lens = lens.scaled_to(size) if lens else self._lens(stamp_ns, size)
            view, doubt = view_of(record, lens, self._terrain, self._options.slope_sigma)
        except UavdetError as error:
            return Placement(missing=str(error))
        said = tuple(filter(None, (*doubts, doubt)))
        if view.height_m <= 0:
            return Placement(None, record.fix, "the camera is not above the take-off point", said)
        no_fix = (aircraft.fix_problem if aircraft else None) or "it has no satellite fix"
        return Placement(view, record.fix, None if record.fix else no_fix, said)

    def readings(self) -> tuple[Callable[[float, tuple[int, int]], Reading], tuple[float, float]]:
        """Return what a bag with no poses may have at each time, and the span of its fixes."""
        rows = []

        def take(fix: Any) -> None:
            if fix.status.status >= 0 and not place_problem(fix.latitude, fix.longitude):
                rows.append((reader.stamp_ns(fix) / 1e9, fix.latitude, fix.longitude))

        reader = MessageReader(Aircraft(), lambda: self._now_ns)
        infos = dict.fromkeys(self._infos, partial(self._take_info, reader))
        deque(self._play({self._fix_topic: take, **infos}), maxlen=0)
        times_s, *degrees = np.reshape(sorted(rows), (-1, 3)).T.copy()

        def read(time_s: float, size: tuple[int, int]) -> Reading:
            reading, after = Reading(), times_s.searchsorted(time_s)
            near = np.s_[max(after - 1, 0) : after + 1]
            if rows and np.abs(times_s[near] - time_s).max() <= EXPIRES_NS / 1e9:
                latitude, longitude = (np.interp(time_s, times_s[near], d[near]) for d in degrees)
                reading = Reading((float(latitude), float(longitude)))
            with suppress(UavdetError):  # an uncalibrated camera's numbers are all 0
                if self._calibrations:
                    lens = self._calibrations.at(round(time_s * 1e9))
                    reading = reading._replace(optics=lens.scaled_to(size))
            return reading

        return read, (times_s[0], times_s[-1]) if rows else (0, 0)

    def _lens(self, stamp_ns: int, size: tuple[int, int]) -> Lens:
        try:
            if not self._calibrations:
                raise UavdetError("it has no CameraInfo beside its images")
            return self._calibrations.at(stamp_ns).scaled_to(size)
        except UavdetError as error:
            if self._options.hfov_deg is None:
                raise UavdetError(f"{str(error).partition(';')[0]}; give --hfov") from None
            return pinhole(self._options.hfov_deg, size)

    def _choose(self, types: list[str], asked: str, usual: tuple[str, ...], option: str) -> str:
        found = self._bag.topics(types)
        if not (asked or found):
            return ""
        for ending in usual * (not asked):
            if len(matches := [name for name in found if name.endswith(ending)]) == 1:
                return matches[0]
        return self._bag.choose(types, asked, f"one as {option}")

    def _find_aircraft(self) -> Aircraft | None:
        """TF serves if it reaches the camera; else a pose topic, or TF as far as the body."""
        probe = Aircraft()
        reader, tree = MessageReader(probe, lambda: self._now_ns), probe.tree
        has_gimbal = any("Gimbal" in each.type_name for each in self._bag.counts)
        frame = self._frame_id

        def world_of(frame: str) -> str | None:
            return next(
                (name for name in _WORLDS if name != frame and tree.path(name, frame)), None
            )

        for _ in self._play(self._transforms(reader)) if self._bag.topics([_TF]) else ():
            if world_of(frame) and self._images > _RECENT_IMAGES / 8:  # time for `map` to appear
                break
        topic = ""
        if self._options.pose_topic or has_gimbal or not world_of(frame):
            asked = self._options.pose_topic
            topic = self._choose([*reader.poses], asked, _USUAL_POSES, "--pose-topic")
        world = world_of(frame) or world_of(BODY_FRAME)
        self._pose_topic = topic
        if not (topic or world):
            return None
        mount, tilt_deg = None, self._options.tilt_deg
        is_aimed = has_gimbal or world_of(frame) or tree.path(BODY_FRAME, frame)
        if tilt_deg is not None and not is_aimed:
            mount = parse_mount(f"0,0,0,0,{tilt_deg},0")
        aircraft = Aircraft(world or "map", topic, mount)
        aircraft.faces_north = aircraft.world_frame == "map"
        return aircraft

    def _view_topic(self) -> str | None:
        topics = self._bag.topics([VIEW])
        return next((each for each in topics if self._first_frame_id(each) == self._frame_id), None)

    def _first_frame_id(self, topic: str) -> str:
        for message in self._bag.messages({topic}):
            with suppress(BadFrame):
                return read_header(message.data).frame_id
        return ""

    def _transforms(self, reader: MessageReader) -> Handlers:
        topics = self._bag.topics([_TF])
        return {name: partial(reader.transforms, static="static" in name) for name in topics}

    def _handlers(self, aircraft: Aircraft) -> Handlers:
        reader = MessageReader(aircraft, lambda: self._now_ns)
        handlers = {self._fix_topic: reader.fix, **self._transforms(reader)}
        handlers |= dict.fromkeys(self._infos, partial(self._take_info, reader))
        if asked := self._options.range_topic:
            handlers[self._bag.choose([RANGE], asked, "")] = reader.range
        for name, kind, *_ in self._bag.counts if self._pose_topic else ():
            if name == self._pose_topic:
                handlers[name] = reader.poses[kind]
            elif kind in reader.companions and is_beside(name, self._pose_topic):
                handlers[name] = reader.companions[kind]
        return handlers

    def _take_info(self, reader: MessageReader, info: Any) -> None:
        self._calibrations.add(reader.stamp_ns(info), info)

    def _play(self, handlers: Handlers) -> Iterator[bool]:
        """Hand over one message at each step, and keep the images' clock."""
        self._now_ns = self._offset_ns = self._images = 0
        self._recent.clear()
        messages = self._bag.messages({self._image_topic, *handlers})
        return map(partial(self._take, handlers, self._types_of(handlers)), messages)

    def _take(self, handlers: Handlers, store: Any, message: Message) -> bool:
        name, kind = message.topic[:2]
        if name == self._image_topic:
            self._take_image(message)
        self._now_ns = message.log_ns + self._offset_ns
        if name in handlers:
            try:
                data = message.data
                handlers[name](data if kind == VIEW else store.deserialize_cdr(data, kind))
            except Exception:  # the decoder fails in many ways
                self._remark(f"{self._bag.path}: messages on {name} cannot be read")
        return True

    def _take_image(self, message: Message) -> None:
        self._images += 1
        with suppress(BadFrame):
            if stamp_ns := read_header(message.data).stamp_ns:
                self._recent.append(stamp_ns)
                self._offset_ns = stamp_ns - message.log_ns

    def _types_of(self, handlers: Handlers) -> Any:
        """PX4's and MAVROS's messages differ between releases, so the bag must define them."""
        kinds = {each.type_name for each in self._bag.counts if each.name in handlers}
        if not (foreign := kinds - typestore().types.keys()):
            return typestore()
        store = get_typestore(Stores.ROS2_JAZZY)
        with suppress(Exception), Reader(self._bag.path) as bag:  # its messages are then named
            for each in bag.connections:
                if each.msgtype in foreign:
                    store.register(get_types_from_msg(each.msgdef.data, each.msgtype))
        return store
