"""Pose, fix, range and gimbal attitude from PX4 or ArduPilot, with no MAVROS."""

import errno
import threading
import time
from collections.abc import Callable
from contextlib import closing

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.telemetry.inputs import Inputs
from uavdet_ros.telemetry.mavlink_link import Link, parse_url

_POLL_S = 0.05
_REOPEN_S = 0.5
_DEAD_TCP_S = 5.0
_CLOSE_S = 0.5
_REMEDIES = {
    errno.EACCES: "give this user access; for a serial port, add it to the group dialout",
    errno.EADDRINUSE: "another program listens there, so give uavdet a port of its own",
    errno.EADDRNOTAVAIL: "udpin takes an address of this computer, and udpout that of another",
    errno.EAGAIN: "another program has the port, so share it through a MAVLink router",
    errno.ECONNREFUSED: "start the server, or correct the port",
    errno.ENOENT: "plug the autopilot in, or correct the device's name",
}


class MavlinkSource:
    """Reads on a thread of its own, which also calls `now_ns`, and reconnects until closed."""

    def __init__(self, url: str, now_ns: Callable[[], int]) -> None:
        self._url = url.strip()
        self._address = parse_url(url)
        try:
            from uavdet_ros.telemetry.mavlink_session import Session

            if self._address.kind == "serial":
                import serial  # noqa: F401
        except ImportError as error:
            raise UavdetError(
                f"mavlink_url needs pymavlink and pyserial ({one_line(error)}); "
                "run `python3 -m pip install pymavlink pyserial`"
            ) from error
        self._now_ns = now_ns
        self._session = Session(self._address)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._failure: str | None = "connecting"
        self._thread = threading.Thread(target=self._run, name="mavlink", daemon=True)
        self._thread.start()

    def drain(self, inputs: Inputs) -> None:
        """Hand over what has arrived since the last call; after a long pause, its newest part."""
        with self._lock:
            self._tick()
            hand_over = self._session.take()
        hand_over(inputs)

    def say(self, text: str) -> bool:
        """Send a status text to the ground station. False means that it has to be offered again."""
        with self._lock:
            self._tick()
            return not self._failure and self._session.say(text)

    @property
    def problem(self) -> str | None:
        """What is wrong with the link, and the remedy."""
        with self._lock:
            cause = self._failure or self._session.problem
        if not self._thread.is_alive():
            cause = "reading has stopped; restart the node"
        return cause and f"MAVLink at {self._url}: {cause}"

    def close(self) -> None:
        self._closed.set()
        # A name lookup or a TCP handshake cannot be interrupted. The thread ends after it.
        self._thread.join(_CLOSE_S)

    def _tick(self) -> None:
        self._session.tick(self._now_ns(), time.monotonic())

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                with closing(Link(self._address)) as link:
                    self._converse(link)
            except OSError as error:
                remedy = _REMEDIES.get(error.errno or 0, "check the connection and mavlink_url")
                self._failure = f"{one_line(error.strerror or error)}; {remedy}"
                self._closed.wait(_REOPEN_S)

    def _converse(self, link: Link) -> None:
        with self._lock:
            self._session.reconnected()
            self._failure = None
        heard_s = time.monotonic()
        while not self._closed.is_set():
            data, sender = link.read(_POLL_S)
            with self._lock:
                self._tick()
                if data:
                    self._session.hear(data, sender)
                requests = self._session.requests()
            link.reply_to(self._session.autopilot_sender)
            for request in requests:
                link.write(request)
            if data:
                heard_s = time.monotonic()
            elif self._address.kind == "tcp" and time.monotonic() - heard_s > _DEAD_TCP_S:
                # A server that lost power never closes its end.
                raise TimeoutError("the server sends nothing")
