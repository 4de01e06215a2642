"""The bytes of a CoT connection: its URL, and a UDP or TCP socket."""

import fcntl
import re
import socket
import sys
import termios
from contextlib import suppress
from typing import NamedTuple

from uavdet_ros.errors import UavdetError
from uavdet_ros.host.addresses import is_host

_URL = re.compile(r"(udp|tcp)://([^:]+):([0-9]{1,5})/?", re.IGNORECASE)
_HEADER_BYTES = {"udp": 14 + 20 + 8, "tcp": 14 + 20 + 32}  # Ethernet, IPv4 and its own
_CONNECT_S = 5.0
_DEAD_TCP_MS = 20_000
_READ_BYTES = 1 << 20
_IP_RECVERR = 11  # Python lacks the name


class Address(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"

    @property
    def header_bytes(self) -> int:
        return _HEADER_BYTES[self.scheme]


def parse_url(url: str) -> Address:
    """The refusal never quotes the URL, which may hold a password."""
    found = _URL.fullmatch(url.strip())
    if found and found[2] == "0.0.0.0":
        raise UavdetError(
            "cot_url names no receiver; give udp://HOST:PORT or tcp://HOST:PORT of one"
        )
    if found and is_host(found[2]) and 0 < int(found[3]) < 65_536:
        return Address(found[1].lower(), found[2], int(found[3]))
    if url.strip().lower().startswith(("tls", "ssl")):
        raise UavdetError(
            "cot_url asks for TLS, which uavdet lacks; give the tcp://HOST:PORT of a TLS tunnel"
        )
    raise UavdetError(
        "cot_url is not udp://HOST:PORT or tcp://HOST:PORT; "
        "write it in that form, with a name or an IPv4 address without leading zeros, "
        "a port from 1 to 65535, and nothing else"
    )


class Link:
    """Only opening it waits. OSError means that it has to be opened again."""

    def __init__(self, address: Address) -> None:
        self._is_stream = address.scheme == "tcp"
        self._socket = socket.socket(
            type=socket.SOCK_STREAM if self._is_stream else socket.SOCK_DGRAM
        )
        try:
            if self._is_stream:
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _DEAD_TCP_MS)
            else:
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                # Without it, the kernel keeps quiet about a device that is off or out of range.
                self._socket.setsockopt(socket.IPPROTO_IP, _IP_RECVERR, 1)
            self._socket.settimeout(_CONNECT_S)
            # A connected UDP socket hears of a closed port or an unreachable host.
            self._socket.connect((address.host, address.port))
            self._socket.setblocking(False)
        except OSError:
            self._socket.close()
            raise

    def backlog_bytes(self) -> int:
        """Return how much has not left yet, or over TCP has not been acknowledged."""
        # A server passes on its other clients' events, and drops a client that does not read.
        with suppress(BlockingIOError):
            if not self._socket.recv(_READ_BYTES) and self._is_stream:
                raise ConnectionError("the server closed the connection")
        queued = fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4))
        return int.from_bytes(queued, sys.byteorder)

    def send(self, event: bytes) -> None:
        self._socket.sendall(event)

    def close(self) -> None:
        self._socket.close()
