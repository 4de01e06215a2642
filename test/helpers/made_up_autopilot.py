"""A made-up PX4 or ArduPilot that speaks MAVLink, on a real link or in simulated time.

    autopilot = MadeUpAutopilot("px4", flight=lambda time_s: State(ned=(0, 0, -40)))
    with serving(autopilot, "udpin") as url:
        ...  # mavlink_url:=url

Its attributes may be changed while it runs.
"""

import heapq
import itertools
import math
import os
import select
import socket
import threading
import time
import tty
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pymap3d
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from uavdet_ros.telemetry.mavlink_link import parse_url
from uavdet_ros.telemetry.mavlink_session import Session

HOME = (46.5, 8.25, 1200.0)
GEOID_M = 49.0
ESTIMATOR_FINE = 0x33F
ESTIMATOR_WITHOUT_GPS = 0x12F
ESTIMATOR_LOST = 0xA5
PX4_NORMAL_HZ = {
    "ATTITUDE": 15,
    "ATTITUDE_QUATERNION": 10,
    "DISTANCE_SENSOR": 0.5,
    "ESTIMATOR_STATUS": 0.5,
    "GIMBAL_DEVICE_ATTITUDE_STATUS": 1,
    "GLOBAL_POSITION_INT": 5,
    "GPS_RAW_INT": 5,
    "HOME_POSITION": 0.5,
    "LOCAL_POSITION_NED": 1,
}


@dataclass
class State:
    """Metres north, east and down from `HOME`, and degrees of roll, pitch and yaw."""

    ned: tuple = (0.0, 0.0, -40.0)
    velocity: tuple = (0.0, 0.0, 0.0)
    angles: tuple = (0.0, 0.0, 0.0)
    armed: bool = True
    range_m: float | None = None
    gimbal_angles: tuple | None = None


def circling(time_s):
    """10 m/s on a circle of 50 m, clockwise from heading north, 40 m up."""
    turn = time_s / 5
    return State(
        ned=(50 * math.sin(turn), 50 - 50 * math.cos(turn), -40.0),
        velocity=(10 * math.cos(turn), 10 * math.sin(turn), 0.0),
        angles=(11.0, -5.0, math.degrees(turn)),
    )


def wxyz(angles):
    x, y, z, w = Rotation.from_euler("xyz", angles, degrees=True).as_quat()
    return [w, x, y, z]


@lru_cache
def geodetic(ned):
    latitude, longitude, _ = pymap3d.ned2geodetic(ned[0], ned[1], 0, *HOME)
    return float(latitude), float(longitude), HOME[2] - ned[2]


def packed(message, system, component):
    return message.pack(mavlink.MAVLink(None, system, component))


class MadeUpAutopilot:
    """PX4 starts in its Normal mode, and ArduPilot sends only its heartbeat until asked."""

    def __init__(self, firmware="ardupilot", flight=circling, system=1):
        self.firmware, self.flight, self.system = firmware, flight, system
        self.fix_type = 3
        self.estimator_flags = ESTIMATOR_FINE
        self.home_ned = (0.0, 0.0, 0.0)
        self.origin_ned = (0.0, 0.0, 0.0)
        self.altitude_error_m = 0.0
        self.range_limits_m = (0.2, 50.0)
        self.gimbal_flags = 4 | 8 | 32
        self.clock_rate = 1.0
        self.lacks = set()
        self.unknown_commands = set()
        self.received = []
        self._parser = mavlink.MAVLink(None)
        self.reboot(-100.0)

    def reboot(self, time_s):
        self.rates_hz = {"HEARTBEAT": 1} | (PX4_NORMAL_HZ if self.firmware == "px4" else {})
        self._booted_s = time_s
        self._due_s = {}

    def send(self, time_s):
        """Return the packets that are due. A rate of infinity means one at each call."""
        state, packets = self.flight(time_s), []
        boot_ms = round((time_s - self._booted_s) * self.clock_rate * 1000)
        for name, hz in list(self.rates_hz.items()):
            due_s = self._due_s.get(name, time_s)
            if time_s >= due_s and name not in self.lacks:
                self._due_s[name] = max(due_s + 1 / hz, time_s)
                if message := self._message(name, state, boot_ms):
                    packets.append(packed(message, self.system, 1))
        return packets

    def receive(self, data):
        """Return the packets of the reply."""
        messages = self._parser.parse_buffer(data) or []
        self.received += messages
        return [packed(reply, self.system, 1) for m in messages if (reply := self._reply(m))]

    def _reply(self, message):
        if message.get_type() == "TIMESYNC":
            return mavlink.MAVLink_timesync_message(1, message.ts1)
        if message.get_type() != "COMMAND_LONG" or message.command in self.unknown_commands:
            return None
        if (message.target_system, message.target_component) != (self.system, 1):
            return None
        asked = int(message.param2 if message.command == 512 else message.param1)
        name = mavlink.mavlink_map[asked].msgname
        if message.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
            self.rates_hz[name] = 1e6 / message.param2
            self._due_s.pop(name, None)
            return mavlink.MAVLink_command_ack_message(message.command, 0)
        interval_us = 0 if self.firmware == "px4" else -1
        if name in self.rates_hz:
            interval_us = round(1e6 / self.rates_hz[name]) or -1
        return mavlink.MAVLink_message_interval_message(asked, interval_us)

    def _message(self, name, state, boot_ms):
        px4, located = self.firmware == "px4", self.estimator_flags & 16
        *place, altitude_m = geodetic(tuple(state.ned))
        place = [round(degrees * 1e7) if located else 0 for degrees in place]
        altitude_mm = round((altitude_m + self.altitude_error_m) * 1000)
        fields = None
        if name == "HEARTBEAT":
            fields = 2, 12 if px4 else 3, 128 * state.armed, 0, 4, 3
        elif name == "ATTITUDE":
            fields = boot_ms, *np.radians(state.angles), 0, 0, 0
        elif name == "ATTITUDE_QUATERNION":
            fields = boot_ms, *wxyz(state.angles), 0, 0, 0
        elif name == "LOCAL_POSITION_NED" and self.estimator_flags & 8:
            fields = boot_ms, *np.subtract(state.ned, self.origin_ned), *state.velocity
        elif name == "GLOBAL_POSITION_INT" and (located or not px4):
            above_home_mm = round((self.home_ned[2] - state.ned[2]) * 1000)
            velocity = [round(speed * 100) for speed in state.velocity]
            fields = boot_ms, *place, altitude_mm, above_home_mm, *velocity, 0
        elif name == "GPS_RAW_INT":
            fields = 0, self.fix_type, *place, altitude_mm, 90, 120, 0, 0, 12
            fields += (altitude_mm + round(GEOID_M * 1000), 1500, 2500)
        elif name == "HOME_POSITION" and located:
            latitude, longitude, height_m = geodetic(self.home_ned)
            fields = round(latitude * 1e7), round(longitude * 1e7), round(height_m * 1000)
            fields += (*np.subtract(self.home_ned, self.origin_ned), [1, 0, 0, 0], 0, 0, 0)
        elif name == "ESTIMATOR_STATUS" and px4:
            fields = 0, self.estimator_flags, *[0] * 8
        elif name == "EKF_STATUS_REPORT" and not px4:
            fields = self.estimator_flags, *[0] * 5
        elif name == "DISTANCE_SENSOR" and state.range_m is not None:
            centimetres = [round(m * 100) for m in (*self.range_limits_m, state.range_m)]
            fields = boot_ms, *centimetres, 0, 0, mavlink.MAV_SENSOR_ROTATION_PITCH_270, 0
        elif name == "GIMBAL_DEVICE_ATTITUDE_STATUS" and state.gimbal_angles is not None:
            fields = 0, 0, boot_ms, self.gimbal_flags, wxyz(state.gimbal_angles), 0, 0, 0, 0
        return fields and getattr(mavlink, f"MAVLink_{name.lower()}_message")(*fields)


class RecordedInputs(defaultdict):
    """The arguments of each call, by method; `calls` has them all in order."""

    def __init__(self):
        super().__init__(list)
        self.calls = []

    def __getattr__(self, method):
        def record(*values):
            self[method].append(values)
            self.calls.append((method, *values))

        return record


class Bench:
    """Autopilots and a session in simulated time. The images' clock is that plus `epoch_ns`."""

    def __init__(self, *autopilots, url="udpin:127.0.0.1:14551"):
        self.autopilots = list(autopilots)
        self.session = Session(parse_url(url))
        self.time_s = 0.0
        self.epoch_ns = 1_800_000_000 * 10**9
        self.delay_s = lambda time_s: 0.0
        self.connected = True
        self.bytes_sent = self.bytes_heard = 0
        self._in_flight = []
        self._order = itertools.count()
        self._tick()

    def seconds(self, stamp_ns):
        return (stamp_ns - self.epoch_ns) / 1e9

    def run(self, duration_s, each_step=lambda: None):
        """Return what was handed over meanwhile."""
        inputs = RecordedInputs()
        for step in range(round(duration_s * 100)):
            self.time_s = round(self.time_s + 0.01, 2)
            self._tick()
            each_step()
            for autopilot in self.autopilots:
                self._post(autopilot.send(self.time_s), self.session.hear)
            requests = self.session.requests()
            self.bytes_sent += sum(map(len, requests))
            self._post(requests, self._to_autopilots)
            while self._in_flight and self._in_flight[0][0] <= self.time_s + 1e-6:
                *_, deliver, packet = heapq.heappop(self._in_flight)
                deliver(packet)
            if step % 10 == 9:
                self.session.take()(inputs)
        return inputs

    def _tick(self):
        self.session.tick(self.epoch_ns + round(self.time_s * 1e9), self.time_s)

    def _to_autopilots(self, packet):
        for autopilot in self.autopilots:
            self._post(autopilot.receive(packet), self.session.hear)

    def _post(self, packets, deliver):
        for packet in packets if self.connected else ():
            if deliver == self.session.hear:
                self.bytes_heard += len(packet)
            arrival_s = self.time_s + self.delay_s(self.time_s)
            heapq.heappush(self._in_flight, (arrival_s, next(self._order), deliver, packet))


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(autopilot, kind="udpin", where=None):
    """Run it on loopback or a pseudo-terminal, and yield the URL that reaches it.

    `where` is a port, or for "serial" the path at which to link the terminal. The flight's time
    is the seconds since `autopilot.started_ns`, which is on the system's clock.
    """
    stop = threading.Event()
    with ExitStack() as stack:
        peer = listener = port = None
        if kind == "serial":
            port, device = os.openpty()
            stack.callback(os.close, port)
            stack.callback(os.close, device)
            tty.setraw(device)
            os.set_blocking(port, False)
            where.symlink_to(os.ttyname(device))
            stack.callback(where.unlink)
            url = f"{where},921600"
        else:
            if kind == "tcp":
                listener = stack.enter_context(socket.create_server(("127.0.0.1", where or 0)))
                where = listener.getsockname()[1]
            else:
                port = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
                port.bind(("127.0.0.1", (where or 0) if kind == "udpout" else 0))
                if kind == "udpin":
                    where = where or free_port()
                    peer = "127.0.0.1", where
                else:
                    where = port.getsockname()[1]
            url = f"{kind}:127.0.0.1:{where}"

        def exchange(time_s):
            nonlocal peer, port
            packets = []
            if select.select([listener if port is None else port], [], [], 0.005)[0]:
                if port is None:
                    port = stack.enter_context(listener.accept()[0])
                elif kind == "serial":
                    packets = autopilot.receive(os.read(port, 4096))
                else:
                    data, sender = port.recvfrom(4096)
                    peer = peer or sender
                    packets = autopilot.receive(data)
            for packet in packets + autopilot.send(time_s()):
                if kind == "serial":
                    os.write(port, packet)
                elif kind == "tcp" and port is not None:
                    port.sendall(packet)
                elif peer:
                    port.sendto(packet, peer)

        def fly():
            while not stop.is_set():
                with suppress(ConnectionError, BlockingIOError):
                    exchange(lambda: (time.time_ns() - autopilot.started_ns) / 1e9)

        autopilot.started_ns = time.time_ns()
        thread = threading.Thread(target=fly)
        thread.start()
        try:
            yield url
        finally:
            stop.set()
            thread.join()
