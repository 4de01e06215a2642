"""Everything that is ever sent: questions about rates, requests for them, TIMESYNC, and text.

There is no HEARTBEAT, because an autopilot's failsafes watch for those.
"""

from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

_SHARE_OF_LINK = 0.4
_FRAMING_BYTES = 12
_LISTEN_S = 0.3
_GAP_S = 0.1
_RETRY_S = 2.0
_RECHECK_S = 10.0
_ROUND_TRIPS = 10

QUATERNION = mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION
EULER = mavlink.MAVLINK_MSG_ID_ATTITUDE
GIMBAL = mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS


def wanted_rates(ardupilot: bool, bytes_per_s: float) -> dict[int, float]:
    """Return hertz by message id, in the order of asking, cut to a share of a slow link."""
    estimator = (
        mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT
        if ardupilot
        else mavlink.MAVLINK_MSG_ID_ESTIMATOR_STATUS
    )
    status = {
        mavlink.MAVLINK_MSG_ID_HOME_POSITION: 1.0,
        estimator: 2.0,
        mavlink.MAVLINK_MSG_ID_GPS_RAW_INT: 2.0,
        mavlink.MAVLINK_MSG_ID_GPS2_RAW: 1.0,
    }
    # ArduPilot refuses a rate near its loop's, which on a plane is 50 Hz.
    motion = {
        QUATERNION: 30.0,
        mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 10.0,
        mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED: 30.0,
        GIMBAL: 30.0,
        mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR: 10.0,
    }
    rates = status | motion
    load = sum(
        hz * (mavlink.mavlink_map[message].unpacker.size + _FRAMING_BYTES)
        for message, hz in rates.items()
    )
    scale = min(1.0, _SHARE_OF_LINK * bytes_per_s / load)
    rates = {message: max(hz * scale, 0.5) for message, hz in rates.items()}
    return rates | {EULER: rates[QUATERNION]}


def status_text(text: str) -> Any:
    """Autopilots only log it and pass it on. QGroundControl reads a warning aloud."""
    return mavlink.MAVLink_statustext_message(
        mavlink.MAV_SEVERITY_WARNING, text.encode("ascii", "replace")
    )


@dataclass
class _Stream:
    hz: float
    since_s: float
    due_s: float
    questions: int = 0
    arriving: bool = False
    too_slow: bool = False


class Rates:
    """Raises one component's rates. It reads each rate first, so that it never lowers one."""

    def __init__(self, target: tuple[int, int], rates: dict[int, float], steady_s: float) -> None:
        self._target = target
        self._streams = {
            # Euler angles are only for firmware that turns out to have no quaternion.
            message: _Stream(hz, steady_s, steady_s + (2 * _RETRY_S if message == EULER else 0))
            for message, hz in rates.items()
        }
        self._counts: Counter[int] = Counter()
        self._next_s = steady_s + _LISTEN_S
        self._has_quaternion = False

    def hear(self, message: Any) -> None:
        kind = message.get_msgId()
        if kind in self._streams:
            self._counts[kind] += 1
            self._has_quaternion |= kind == QUATERNION
        elif kind == mavlink.MAVLINK_MSG_ID_MESSAGE_INTERVAL:
            stream = self._streams.get(message.message_id)
            if stream is None or not stream.questions:
                return
            stream.questions = 0
            stream.due_s = stream.since_s + _RECHECK_S
            if message.interval_us < 0:
                # That is "off" for ArduPilot, and "as fast as it comes" for PX4.
                stream.too_slow = not stream.arriving
            else:
                stream.too_slow = not 0 < message.interval_us < 1.1e6 / stream.hz

    def request(self, steady_s: float) -> Any | None:
        """Return the next message to send, if one is due."""
        if steady_s < self._next_s:
            return None
        self._next_s = steady_s + _GAP_S
        for message, stream in self._streams.items():
            if stream.too_slow:
                stream.too_slow = False
                stream.due_s = steady_s + _RETRY_S
                self._counts[message], stream.since_s = 0, steady_s
                return self._command(
                    mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, message, round(1e6 / stream.hz)
                )
            if steady_s >= stream.due_s and (question := self._check(message, steady_s)):
                return question
        return None

    def _check(self, message: int, steady_s: float) -> Any | None:
        stream = self._streams[message]
        span_s = steady_s - stream.since_s
        enough = span_s >= _RETRY_S and self._counts[message] >= 0.8 * stream.hz * span_s
        stream.arriving = self._counts[message] > 1
        self._counts[message], stream.since_s = 0, steady_s
        stream.due_s = steady_s + _RECHECK_S
        if enough or (message == EULER and self._has_quaternion):
            return None
        stream.questions += 1
        if stream.questions < 4:
            stream.due_s = steady_s + _RETRY_S
        # Older firmware knows only the first form, which MAVLink has superseded by the second.
        if stream.questions % 2:
            return self._command(mavlink.MAV_CMD_GET_MESSAGE_INTERVAL, message, 0)
        return self._command(
            mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_MESSAGE_INTERVAL, message
        )

    def _command(self, command: int, first: int, second: int) -> Any:
        return mavlink.MAVLink_command_long_message(
            *self._target, command, 0, first, second, 0, 0, 0, 0, 0
        )


class Echo:
    """Times the link once a second. That also tells a UDP server where to send."""

    def __init__(self) -> None:
        # Fewer are awaited than kept, so the late replies of one stall cannot fill the record.
        self._sent_ns: deque[int] = deque(maxlen=_ROUND_TRIPS - 2)
        self._round_trips_ns: deque[int] = deque(maxlen=_ROUND_TRIPS)

    @property
    def delay_ns(self) -> int:
        """The least delay one way, which the times of arrival cannot show."""
        return min(self._round_trips_ns, default=0) // 2

    def request(self, steady_s: float) -> Any | None:
        steady_ns = round(steady_s * 1e9)
        if self._sent_ns and steady_ns - self._sent_ns[-1] < 1e9:
            return None
        self._sent_ns.append(steady_ns)
        return mavlink.MAVLink_timesync_message(0, steady_ns)

    def hear(self, message: Any, steady_s: float) -> None:
        if message.tc1 and message.ts1 in self._sent_ns:
            self._round_trips_ns.append(round(steady_s * 1e9) - message.ts1)
