"""The conversation with one autopilot on a shared link. It has no thread, socket or clock.

Unless a system is named, it follows the first autopilot that it hears, and no other.
"""

import math
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from uavdet_ros.telemetry.inputs import Inputs
from uavdet_ros.telemetry.mavlink_clock import ImageClock
from uavdet_ros.telemetry.mavlink_link import Address
from uavdet_ros.telemetry.mavlink_readings import Readings
from uavdet_ros.telemetry.mavlink_requests import (
    EULER,
    GIMBAL,
    QUATERNION,
    Echo,
    Rates,
    status_text,
    wanted_rates,
)

_SILENT_S = 3.0
_UNANSWERED_S = 8.0
_LATE_NS = 250_000_000
_SENDERS = 16
# MAVROS and MAVSDK take the first id for onboard computers.
_COMPONENT = mavlink.MAV_COMP_ID_ONBOARD_COMPUTER4
_NOT_VEHICLES = {
    mavlink.MAV_TYPE_ADSB,
    mavlink.MAV_TYPE_ANTENNA_TRACKER,
    mavlink.MAV_TYPE_CAMERA,
    mavlink.MAV_TYPE_GCS,
    mavlink.MAV_TYPE_GIMBAL,
    mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
}
_CHECK = {
    "udpin": "check that the autopilot or its router sends to this address and port",
    "udpout": "check that the autopilot or its router listens at this address and port",
    "tcp": "check that the server there is connected to the autopilot",
    "serial": "check the wiring, the baud rate, and that the autopilot's port is set to MAVLink",
}


class Session:
    """Call `tick` before the other methods, whenever time has passed."""

    def __init__(self, address: Address) -> None:
        self.autopilot_sender: object = None
        self._address = address
        self._clock = ImageClock()
        self._readings = Readings()
        self._echo = Echo()
        self._encoder = mavlink.MAVLink(None, address.system or 1, _COMPONENT)
        self._parsers: dict[object, Any] = {}
        self._autopilot: tuple[int, int] | None = None
        self._wanted: dict[int, float] = {}
        self._rates: dict[int, Rates] = {}
        self._steady_s = 0.0
        self._bytes_s = self._message_s = self._autopilot_s = self._attitude_s = -math.inf
        self._asked_s = -math.inf
        self._other = 0, -math.inf
        self._text: str | None = None

    def tick(self, now_ns: int, steady_s: float) -> None:
        self._clock.update(now_ns, steady_s)
        self._steady_s = steady_s

    def reconnected(self) -> None:
        self._parsers.clear()
        self._rates.clear()

    def hear(self, data: bytes, sender: object = None) -> None:
        self._bytes_s = self._steady_s
        # A serial bridge splits messages across datagrams, so senders cannot share a parser.
        parser = self._parsers.pop(sender, None) or mavlink.MAVLink(None)
        parser.robust_parsing = True
        self._parsers[sender] = parser
        if len(self._parsers) > _SENDERS:
            del self._parsers[next(iter(self._parsers))]
        for message in parser.parse_buffer(data) or ():
            # Noise and unknown messages have negative ids.
            if message.get_msgId() >= 0:
                self._message_s = self._steady_s
                self._route(message, sender)

    def say(self, text: str) -> bool:
        """Take a text for the ground station, unless one is waiting or the autopilot is silent."""
        if self._text is not None or not self._within(self._autopilot_s, _SILENT_S):
            return False
        self._text = text
        return True

    def requests(self) -> list[bytes]:
        """Return what is due to be sent."""
        askers: list[Echo | Rates] = [self._echo]
        if self._within(self._autopilot_s, _SILENT_S):
            askers += self._rates.values()
        messages = [asker.request(self._steady_s) for asker in askers]
        if self._text is not None:
            messages.append(status_text(self._text))
        packets, self._text = [], None
        for message in filter(None, messages):
            packets.append(message.pack(self._encoder))
            self._encoder.seq = (self._encoder.seq + 1) % 256
        return packets

    def take(self) -> Callable[[Inputs], None]:
        return self._readings.take(self._clock.steps_ns - self._echo.delay_ns)

    @property
    def problem(self) -> str | None:
        other = self._other[0] if self._within(self._other[1], _SILENT_S) else None
        if not self._within(self._autopilot_s, _SILENT_S):
            return self._silence(other)
        assert self._autopilot is not None
        if other and self._address.system is None:
            return (
                f"vehicles {self._autopilot[0]} and {other} share the link, and "
                f"{self._autopilot[0]} is followed; add ?system=ID to mavlink_url to name this one"
            )
        if not self._within(max(self._attitude_s, self._asked_s), _UNANSWERED_S):
            return (
                "the autopilot sends no attitude, although asked; check that the link carries "
                "both directions, and that the autopilot accepts unsigned commands from any system"
            )
        if self._echo.delay_ns > _LATE_NS:
            return (
                f"messages take {self._echo.delay_ns / 1e9:.1f} s, so their stamps are uncertain; "
                "use a faster link, or lower the rates of other messages on it"
            )
        if self._readings.world.take_off_guessed:
            return (
                "the autopilot has not sent its home, so the take-off point's height is known but "
                "not its place; check that the link carries both directions, or start before arming"
            )
        return None

    def _silence(self, other: int | None) -> str:
        system = self._autopilot[0] if self._autopilot else self._address.system
        check = _CHECK[self._address.kind]
        if other:
            return (
                f"vehicle {system} is silent, but vehicle {other} is heard; "
                f"if that is this one, end mavlink_url with ?system={other}"
            )
        if self._autopilot:
            return f"the autopilot has fallen silent; {check}"
        if self._within(self._message_s, _SILENT_S):
            return f"MAVLink arrives, but with no heartbeat from an autopilot; {check}"
        if self._within(self._bytes_s, _SILENT_S):
            return f"what arrives is not MAVLink; {check}"
        return f"nothing arrives; {check}"

    def _within(self, then_s: float, span_s: float) -> bool:
        return self._steady_s - then_s <= span_s

    def _route(self, message: Any, sender: object) -> None:
        source, kind = (message.get_srcSystem(), message.get_srcComponent()), message.get_msgId()
        if kind == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            self._meet(source, message)
        if self._autopilot is None or source[0] != self._autopilot[0]:
            return
        if source == self._autopilot:
            self.autopilot_sender = sender
            self._hear_autopilot(message)
        if kind == GIMBAL:
            self._readings.hear_gimbal(message, source == self._autopilot, self._clock.even_ns)
            if source[1] == self._readings.gimbal_component and source[1] not in self._rates:
                rate = {GIMBAL: self._wanted[GIMBAL]}
                self._rates[source[1]] = Rates(source, rate, self._steady_s)
        if rates := self._rates.get(source[1]):
            rates.hear(message)

    def _meet(self, source: tuple[int, int], heartbeat: Any) -> None:
        if heartbeat.autopilot == mavlink.MAV_AUTOPILOT_INVALID or heartbeat.type in _NOT_VEHICLES:
            return
        if self._autopilot is None and self._address.system in (None, source[0]):
            self._autopilot = source
            # ArduPilot knows its ground station by system id, which the vehicle's own is not.
            self._encoder.srcSystem = source[0]
            ardupilot = heartbeat.autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
            self._wanted = wanted_rates(ardupilot, self._address.bytes_per_s)
        elif self._autopilot is None or source[0] != self._autopilot[0]:
            self._other = source[0], self._steady_s

    def _hear_autopilot(self, message: Any) -> None:
        assert self._autopilot is not None
        reboots = self._readings.reboots
        self._readings.hear(message, self._clock.even_ns)
        returned = not self._within(self._autopilot_s, _SILENT_S)
        # After a reboot ArduPilot sends no message with a time, so only their end shows it.
        stopped = self._asked_s < self._attitude_s < self._steady_s - _SILENT_S
        if returned or stopped or reboots != self._readings.reboots or not self._rates:
            self._rates = {self._autopilot[1]: Rates(self._autopilot, self._wanted, self._steady_s)}
            self._asked_s = self._steady_s
        self._autopilot_s = self._steady_s
        if message.get_msgId() in (QUATERNION, EULER):
            self._attitude_s = self._steady_s
        elif message.get_msgId() == mavlink.MAVLINK_MSG_ID_TIMESYNC:
            self._echo.hear(message, self._steady_s)
