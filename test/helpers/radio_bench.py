"""Objects to send, and a receiver that reads them with takproto's parser."""

import socket
import threading
import time
from contextlib import suppress

from takproto import parse_proto

from uavdet_ros.objects.record import FoundObject, Sighting


def found(number, class_name="car", score=0.8, **fields):
    best = Sighting("camera", 0, 0, (0, 0, 9, 9), score)
    fields = {"latitude": 47 + number / 1e4, "longitude": 8.0, "sigma_m": 1.5, **fields}
    return FoundObject(number, class_name, score, 3, 0, 0, best, **fields)


def parsed(xml):
    return parse_proto(xml).cotEvent


class Receiver:
    """Listens on loopback. `heard` has each event's time of arrival, size and content."""

    def __init__(self, scheme="udp", port=0):
        self.heard, self._stop, self._is_stream = [], threading.Event(), scheme == "tcp"
        if self._is_stream:
            self._socket = socket.create_server(("127.0.0.1", port))
        else:
            self._socket = socket.socket(type=socket.SOCK_DGRAM)
            self._socket.bind(("127.0.0.1", port))
        self._socket.settimeout(0.05)
        self.url = f"{scheme}://127.0.0.1:{self._socket.getsockname()[1]}"
        self._thread = threading.Thread(target=self._listen)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    @property
    def uids(self):
        """By callsign."""
        return {event.detail.contact.callsign: event.uid for *_, event in list(self.heard)}

    def _listen(self):
        with self._socket:
            while not self._stop.is_set():
                with suppress(TimeoutError):
                    self._read(self._socket.accept()[0] if self._is_stream else self._socket.dup())

    def _read(self, connection):
        rest = b""
        with connection:
            connection.settimeout(0.05)
            while not self._stop.is_set():
                with suppress(TimeoutError):
                    if not (data := connection.recv(65_536)):
                        return
                    *events, rest = (rest + data).split(b"</event>")
                    for xml in (each + b"</event>" for each in events):
                        self.heard.append((time.monotonic(), len(xml), parsed(xml)))
