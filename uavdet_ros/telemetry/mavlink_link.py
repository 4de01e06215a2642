"""The bytes of a MAVLink connection: its URL, and UDP, TCP or a serial port.

pymavlink's own connections are not used. They run a URL that names a program, play one that
names a file, and block while they reconnect.
"""

import os
import re
import select
import socket
import termios
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uavdet_ros.errors import UavdetError
from uavdet_ros.host.addresses import is_host

_NETWORK = re.compile(r"(udpin|udp|udpout|tcp):([A-Za-z0-9_.-]+):([0-9]{1,5})")
_SERIAL = re.compile(r"(?:serial:)?(/[^,?\x00-\x1f]*?)(?:[,:]([0-9]{1,8}))?")
_SYSTEM = re.compile(r"(.*?)(?:\?system=([0-9]{1,3}))?", re.DOTALL)
_DEFAULT_BAUD = 115_200
_CONNECT_S = 2.0
_READ_BYTES = 65_536


@dataclass(frozen=True)
class Address:
    kind: str
    """udpin, udpout, tcp or serial."""
    place: str
    """A host or a device."""
    number: int
    """A port or a baud rate."""
    system: int | None = None

    @property
    def bytes_per_s(self) -> float:
        return self.number / 10 if self.kind == "serial" else float("inf")


def parse_url(url: str) -> Address:
    def refusal(cause: str) -> UavdetError:
        return UavdetError(
            f"mavlink_url {url!r} {cause}; write udpin:HOST:PORT, udpout:HOST:PORT, "
            "tcp:HOST:PORT or /dev/DEVICE,BAUD, optionally followed by ?system=ID"
        )

    parts = _SYSTEM.fullmatch(url.strip())
    assert parts is not None
    system = int(parts[2]) if parts[2] else None
    if system is not None and not 1 <= system <= 255:
        raise refusal("names a system outside 1 to 255")
    if found := _NETWORK.fullmatch(parts[1]):
        kind, host, port = found.groups()
        if not 1 <= int(port) <= 65_535:
            raise refusal("names a port outside 1 to 65535")
        if not is_host(host):
            raise refusal("has a malformed host")
        return Address("udpin" if kind == "udp" else kind, host, int(port), system)
    if found := _SERIAL.fullmatch(parts[1]):
        device, baud = found[1], int(found[2] or _DEFAULT_BAUD)
        if not 9600 <= baud <= 12_000_000:
            raise refusal("names a baud rate outside 9600 to 12000000")
        # A device that is absent or out of reach may appear later.
        with suppress(OSError):
            if Path(device).exists() and not Path(device).is_char_device():
                raise refusal("is not a serial port")
        return Address("serial", device, baud, system)
    raise refusal("is not a connection")


class Link:
    """An open connection. OSError means that it has to be opened again."""

    def __init__(self, address: Address) -> None:
        self._kind = address.kind
        self._peer: Any = None
        self._port = self._open(address)

    def _open(self, address: Address) -> Any:
        if address.kind == "serial":
            import serial

            try:
                return serial.Serial(address.place, address.number, timeout=0, exclusive=True)
            except (ValueError, termios.error) as error:  # A refused baud rate, or unplugged.
                raise OSError(str(error)) from error
        if address.kind == "tcp":
            port = socket.create_connection((address.place, address.number), _CONNECT_S)
            port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            port.setblocking(False)
            return port
        where = (socket.gethostbyname(address.place), address.number)
        port = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        if address.kind == "udpout":
            self._peer = where
            return port
        try:
            port.bind(where)
        except OSError:
            port.close()
            raise
        return port

    def read(self, timeout_s: float) -> tuple[bytes, object]:
        """Return what has arrived, which may be nothing, and who sent it."""
        waiting = select.poll()
        waiting.register(self._port, select.POLLIN)
        if waiting.poll(timeout_s * 1000):
            with suppress(BlockingIOError):
                if self._kind.startswith("udp"):
                    return self._port.recvfrom(_READ_BYTES)
                if data := os.read(self._port.fileno(), _READ_BYTES):
                    return data, None
                raise ConnectionError("the other end closed it")
        return b"", None

    def reply_to(self, sender: object) -> None:
        if self._kind == "udpin":
            self._peer = sender

    def write(self, data: bytes) -> None:
        """Send without waiting. What does not fit is lost, as it may be on any MAVLink link."""
        if not self._kind.startswith("udp"):
            with suppress(BlockingIOError):
                os.write(self._port.fileno(), data)
        elif self._peer is not None:
            # The socket outlives a network that is down: PX4 keeps to the first port it hears.
            with suppress(OSError):
                self._port.sendto(data, self._peer)

    def close(self) -> None:
        self._port.close()
