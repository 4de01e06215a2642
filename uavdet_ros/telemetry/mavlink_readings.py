"""One vehicle's messages, checked and turned into readings."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pymavlink.dialects.v20.ardupilotmega import MAVLink_message as Message

from uavdet_ros.telemetry.inputs import Input, Inputs, attitude_from_ned, gimbal_failure
from uavdet_ros.telemetry.mavlink_clock import BootClock
from uavdet_ros.telemetry.mavlink_world import World, is_place
from uavdet_ros.tracking.state import Floats

KEPT_READINGS = 2000
_REPORT_S = 5.0
_STAND_IN_S = 1.0
_REVISION_NS = 100_000_000
_INVALID_SIGNAL = 1
# ArduPilot's EKF_STATUS_REPORT has the same bits.
_ABSOLUTE = mavlink.ESTIMATOR_POS_HORIZ_ABS
_ANY_POSITION = _ABSOLUTE | mavlink.ESTIMATOR_POS_HORIZ_REL


class _Reading(NamedTuple):
    method: str
    values: tuple[Any, ...]
    clock: BootClock | None = None
    boot_ns: int = 0


def _is_rotation(wxyz: Any) -> bool:
    return abs(math.hypot(*wxyz) - 1) < 0.1


def _from_euler(roll: float, pitch: float, yaw: float) -> tuple[float, ...]:
    if not math.isfinite(roll + pitch + yaw):
        return (math.nan,) * 4
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(a / 2), math.sin(a / 2)) for a in (roll, pitch, yaw))
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )


class Readings:
    """They get their stamps when handed over, by which time a burst has shown its delay."""

    def __init__(self) -> None:
        self.world = World()
        self.reboots = 0
        self.gimbal_component: int | None = None
        self._queue: deque[_Reading] = deque(maxlen=KEPT_READINGS)
        self._handed_ns: dict[str, int] = {}
        self._handed_take_off: tuple[float, float, float] | None = None
        self._gimbal: tuple[bool, int, int] | None = None
        self._gimbal_clock = BootClock()
        self._gimbal_ms: int | None = None
        self._handlers: dict[str, Callable[[Any], None]] = {
            "HEARTBEAT": self._heartbeat,
            "HOME_POSITION": self.world.set_home,
            "GPS_RAW_INT": self._satellites,
            "GPS2_RAW": self._satellites,
            "ESTIMATOR_STATUS": self._estimator,
            "EKF_STATUS_REPORT": self._estimator,
        }
        self._timed_handlers: dict[str, Callable[[Any, float], None]] = {
            "ATTITUDE": self._euler,
            "ATTITUDE_QUATERNION": self._quaternion,
            "LOCAL_POSITION_NED": self._local,
            "GLOBAL_POSITION_INT": self._global,
            "DISTANCE_SENSOR": self._range,
        }
        self._boot()

    def _boot(self) -> None:
        self._clock = BootClock()
        self._time_s = 0.0
        self._newest_s: dict[object, float] = {}
        self._reports: dict[str, tuple[float, Any]] = {}
        self._rangefinder = -1, -math.inf

    def hear(self, message: Message, arrival_ns: int) -> None:
        """Take any message of the autopilot."""
        kind = message.get_type()
        if handler := self._handlers.get(kind):
            handler(message)
        elif timed_handler := self._timed_handlers.get(kind):
            boot_ns = message.time_boot_ms * 1_000_000
            # A rangefinder's time is that of its last measurement, however old.
            if kind != "DISTANCE_SENSOR":
                if self._clock.restarted(boot_ns):
                    self.reboots += 1
                    self.world.reboot()
                    self._boot()
                self._clock.observe(boot_ns, arrival_ns)
                self._time_s = max(self._time_s, boot_ns / 1e9)
            stream = message.id if kind == "DISTANCE_SENSOR" else kind
            if self._time_s and self._advances(stream, boot_ns / 1e9):
                timed_handler(message, boot_ns / 1e9)

    def hear_gimbal(self, message: Any, from_autopilot: bool, arrival_ns: int) -> None:
        """Keep to one gimbal: the autopilot's own report, or else the lowest ids."""
        rank = not from_autopilot, message.get_srcComponent(), message.gimbal_device_id
        if self._gimbal is not None and rank > self._gimbal:
            return
        boot_ns = message.time_boot_ms * 1_000_000
        # Some gimbals leave their time at one value.
        stopped = message.time_boot_ms == self._gimbal_ms and not from_autopilot
        if rank != self._gimbal or self._gimbal_clock.restarted(boot_ns):
            self._gimbal, self._gimbal_clock = rank, BootClock()
            self.gimbal_component = None if from_autopilot else rank[1]
        elif self._gimbal_ms is not None and message.time_boot_ms < self._gimbal_ms:
            return
        self._gimbal_ms = message.time_boot_ms
        self._gimbal_clock.observe(boot_ns, arrival_ns)
        clock = self._gimbal_clock
        if stopped:
            clock = BootClock()
            clock.observe(boot_ns, arrival_ns)
        if failure := gimbal_failure(message.failure_flags):
            self._refuse("gimbal", failure)
        elif not _is_rotation(message.q):
            self._refuse("gimbal", "the gimbal reports no valid attitude")
        else:
            self._queue.append(_Reading("add_gimbal", (message.q, message.flags), clock, boot_ns))

    def take(self, shift_ns: int) -> Callable[[Inputs], None]:
        """Empty the queue into a function that hands it over. `shift_ns` is added to stamps."""
        calls: list[tuple[str, tuple[Any, ...]]] = []
        if self._queue and self.world.take_off != self._handed_take_off:
            self._handed_take_off = self.world.take_off
            calls.append(("set_take_off", (self.world.take_off,)))
        for method, values, clock, boot_ns in self._queue:
            if clock is not None:
                stamp_ns = clock.arrival_ns(boot_ns) + shift_ns
                # A slightly better offset is no reason to start an input afresh.
                if 0 <= self._handed_ns.get(method, stamp_ns - 1) - stamp_ns < _REVISION_NS:
                    continue
                self._handed_ns[method] = stamp_ns
                values = (stamp_ns, *values)
            calls.append((method, values))
        self._queue.clear()

        def hand_over(inputs: Inputs) -> None:
            for method, values in calls:
                getattr(inputs, method)(*values)

        return hand_over

    def _advances(self, stream: object, time_s: float) -> bool:
        if time_s <= self._newest_s.get(stream, -math.inf):
            return False
        self._newest_s[stream] = time_s
        return True

    def _add(self, method: str, time_s: float, *values: Any) -> None:
        if self._advances(method, time_s):
            self._queue.append(_Reading(method, values, self._clock, round(time_s * 1e9)))

    def _refuse(self, kind: Input, cause: str) -> None:
        self._queue.append(_Reading("refuse", (kind, cause)))

    def _report(self, name: str) -> Any | None:
        time_s, report = self._reports.get(name, (-math.inf, None))
        return report if self._time_s - time_s <= _REPORT_S else None

    def _heartbeat(self, message: Any) -> None:
        armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        self.world.set_armed(self._time_s, armed)

    def _satellites(self, message: Any) -> None:
        self._reports[message.get_type()] = self._time_s, message

    def _estimator(self, message: Any) -> None:
        # ArduPilot sets no flag at all when its position comes from something other than its EKF.
        if message.flags or message.get_type() == "ESTIMATOR_STATUS":
            self._reports["estimator"] = self._time_s, message.flags
            if self._lost():
                self._refuse("pose", "the autopilot's estimator has no horizontal position")

    def _lost(self) -> bool:
        flags = self._report("estimator")
        return flags is not None and not flags & _ANY_POSITION

    def _quaternion(self, message: Any, time_s: float) -> None:
        self._attitude(time_s, (message.q1, message.q2, message.q3, message.q4))

    def _euler(self, message: Any, time_s: float) -> None:
        # ArduPlane's angles are for display: less the pitch trim, and turned on a tailsitter.
        if time_s - self._newest_s.get("ATTITUDE_QUATERNION", -math.inf) > _REPORT_S:
            self._attitude(time_s, _from_euler(message.roll, message.pitch, message.yaw))

    def _attitude(self, time_s: float, wxyz: tuple[float, ...]) -> None:
        if not _is_rotation(wxyz):
            self._refuse("pose", "the autopilot reports no valid attitude")
        elif not self._lost():
            self._add("add_attitude", time_s, attitude_from_ned(wxyz))

    def _position(self, time_s: float, position: Floats | None) -> None:
        if position is not None:
            self._add("add_position", time_s, position)

    def _local(self, message: Any, time_s: float) -> None:
        if not self._lost():
            self._position(time_s, self.world.from_local(time_s, message))

    def _global(self, message: Any, time_s: float) -> None:
        # ArduPilot sends this whether or not it knows where it is.
        receivers = [r for name in ("GPS_RAW_INT", "GPS2_RAW") if (r := self._report(name))]
        fixed = next((r for r in receivers if r.fix_type >= mavlink.GPS_FIX_TYPE_3D_FIX), None)
        flags = self._report("estimator")
        usable = bool(flags & _ABSOLUTE) if flags is not None else bool(fixed or not receivers)
        usable &= is_place(message.lat, message.lon)
        position = None
        if usable:
            position = self.world.from_global(time_s, message, flags is not None or bool(fixed))
            self._position(time_s, position)
        if fixed is None:
            # Without satellites, the latitude and longitude rest on an origin that someone typed.
            cause = "has no 3D satellite fix" if receivers else "reports no satellite receiver"
            self._refuse("fix", f"the autopilot {cause}")
        elif not usable:
            self._refuse("fix", "the autopilot's estimator has no global position")
        elif position is not None:
            ellipsoid_mm = fixed.alt_ellipsoid or math.nan
            altitude_m = (message.alt + ellipsoid_mm - fixed.alt) / 1e3
            self._add("add_fix", time_s, message.lat / 1e7, message.lon / 1e7, altitude_m)
            self._queue.append(_Reading("set_fix_error", (fixed.h_acc / 1e3, fixed.v_acc / 1e3)))

    def _range(self, message: Any, time_s: float) -> None:
        if message.orientation != mavlink.MAV_SENSOR_ROTATION_PITCH_270:
            return
        # Of a short and a long rangefinder, keep to the one that is measuring.
        sensor, valid_s = self._rangefinder
        if message.id != sensor and time_s - valid_s < _STAND_IN_S:
            return
        low_m, high_m = message.min_distance / 100, message.max_distance / 100
        distance_m = message.current_distance / 100
        if message.signal_quality == _INVALID_SIGNAL:
            self._refuse("range", "the rangefinder has no valid signal")
        elif not low_m < distance_m < high_m:
            self._refuse(
                "range", f"the ground is outside the rangefinder's {low_m:g} to {high_m:g} m"
            )
        else:
            self._rangefinder = message.id, time_s
            self._add("add_range", time_s, distance_m)
