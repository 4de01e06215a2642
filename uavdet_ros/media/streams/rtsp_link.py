"""H.264 and H.265 from an RTSP camera (RFC 2326), a frame's period sooner than FFmpeg gives them.

FFmpeg always connects first. It finds the codec, reports faults, and keeps the stream if this
second session cannot be had or does not suit the camera.
"""

import re
import socket
import time
from base64 import b64encode
from contextlib import ExitStack, closing, suppress
from http.client import HTTPException, HTTPMessage, parse_headers
from itertools import count
from urllib.parse import unquote, urlsplit
from urllib.request import (
    HTTPDigestAuthHandler,
    HTTPPasswordMgr,
    Request,
    parse_http_list,
    parse_keqv_list,
)

from av.container import InputContainer

from uavdet_ros.media.streams import ffmpeg_link, rtp
from uavdet_ros.media.streams.capture_clock import DRIFT_OF_CONNECTIONS
from uavdet_ros.media.streams.link import SILENCE_S, Link, LinkDown

_USUAL_PORT, _USUAL_TIMEOUT_S = 554, 60
_MAX_TEXT_BYTES = 65_536
_FAULTS = (OSError, EOFError, HTTPException, LookupError, ValueError)


class RtspReader:
    def __init__(self, url: str) -> None:
        self._url, self._suits = url, True

    def read(self, container: InputContainer) -> Link:
        """Give the frames as they arrive, until LinkDown. Closes FFmpeg's container."""
        decoder, session = container.streams.video[0].codec_context, None
        codec, parameter_sets = decoder.name, decoder.extradata or b""
        if self._suits and codec in ("h264", "hevc"):
            with suppress(*_FAULTS):
                session = _Session(self._url)
        if not session:
            yield from ffmpeg_link.read(container)
            return
        with closing(session):
            container.close()
            self._suits = False  # until a link has given frames, and has ended by no fault of ours
            yield from self._frames(session, codec, parameter_sets)

    def _frames(self, session: "_Session", codec: str, parameter_sets: bytes) -> Link:
        stream, pace, latest_s = None, ffmpeg_link.Pace(), None
        try:
            while True:
                packet = session.next_packet()
                stream = stream or rtp.RtpStream(
                    codec, packet, parameter_sets, DRIFT_OF_CONNECTIONS
                )
                for frame in stream.add(packet):
                    if frame.time_s == latest_s:
                        raise LinkDown("it marks the ends of its frames wrongly")
                    frame.after_loss |= pace.paused_before(frame.time_s)
                    latest_s = frame.time_s
                    yield frame
        except _FAULTS as error:
            self._suits = latest_s is not None and isinstance(error, OSError | EOFError)
            silent = isinstance(error, TimeoutError)
            raise LinkDown("it is silent" if silent else "it closed the stream") from None


class _Session:
    """Plays the first video stream over the connection that asks for it."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._user, self._password = unquote(parts.username or ""), unquote(parts.password or "")
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._numbers, self._headers = count(1), {"User-Agent": "uavdet"}
        self._challenges: dict[str, str] = {}
        self._logins = HTTPPasswordMgr()
        self._digest = HTTPDigestAuthHandler(self._logins)
        with ExitStack() as stack:
            address = parts.hostname, parts.port or _USUAL_PORT
            self._socket = stack.enter_context(socket.create_connection(address, SILENCE_S))
            self._file = stack.enter_context(self._socket.makefile("rb"))
            self._play()
            self._opened = stack.pop_all()

    def _play(self) -> None:
        offered = self._ask("OPTIONS", self._url)[0].get("Public", "")
        self._keep_alive = "GET_PARAMETER" if "GET_PARAMETER" in offered else "OPTIONS"
        headers, description = self._ask("DESCRIBE", self._url, Accept="application/sdp")
        self._url = headers.get("Content-Base", self._url)
        video = re.findall(r"(?ms)^m=video\s+\S+\s+\S+\s+(\d+)(.*?)(?=^m=|\Z)", description)[0]
        control = "".join(re.findall(r"(?m)^a=control:\s*([^\s*]+)", video[1])[:1])
        if "://" not in control:
            control = f"{self._url.removesuffix('/')}/{control}" if control else self._url
        headers, _ = self._ask("SETUP", control, Transport="RTP/AVP/TCP;unicast;interleaved=0-1")
        self._payload_type = int(video[0])
        self._channel = int(re.findall(r"interleaved=(\d+)", headers.get("Transport", ""))[0])
        self._headers["Session"], _, terms = headers.get("Session", "").partition(";")
        timeout = re.search(r"timeout=([1-9]\d*)", terms)
        self._period_s = (int(timeout[1]) if timeout else _USUAL_TIMEOUT_S) / 2
        self._ask("PLAY", self._url, Range="npt=0.000-")

    def next_packet(self) -> rtp.RtpPacket:
        """Raises one of _FAULTS."""
        asked_s = now_s = time.monotonic()
        if now_s - self._sent_s > self._period_s:
            self._send(self._keep_alive, self._url)
        while now_s - asked_s < SILENCE_S:
            channel, data = self._next_data()
            now_s = time.monotonic()
            if channel is None:
                self._reply(data)
            elif channel == self._channel:
                packet = rtp.parse(data, now_s)
                if packet and packet.payload_type == self._payload_type:
                    return packet
        raise TimeoutError

    def close(self) -> None:
        with suppress(*_FAULTS):
            self._send("TEARDOWN", self._url)
        self._opened.close()

    def _ask(self, method: str, url: str, **headers: str) -> tuple[HTTPMessage, str]:
        for _ in range(2):  # the first may only bring the challenge
            self._send(method, url, **headers)
            while (found := self._next_data())[0] is not None:  # video may come before the reply
                if time.monotonic() - self._sent_s > SILENCE_S:
                    raise TimeoutError
            status, replied, body = self._reply(found[1])
            if status != 401:
                break
        if status != 200:
            raise ValueError(status)
        return replied, body

    def _send(self, method: str, url: str, **headers: str) -> None:
        headers |= {"CSeq": str(next(self._numbers)), **self._headers}
        if challenge := self._challenges.get("digest"):
            request, terms = Request(url, method=method), parse_http_list(challenge)
            request.selector = url
            fields = parse_keqv_list(terms)
            self._logins.add_password(fields["realm"], url, self._user, self._password)
            headers["Authorization"] = f"Digest {self._digest.get_authorization(request, fields)}"
        elif "basic" in self._challenges:
            secret = b64encode(f"{self._user}:{self._password}".encode()).decode()
            headers["Authorization"] = f"Basic {secret}"
        lines = [f"{method} {url} RTSP/1.0", *map(": ".join, headers.items()), "", ""]
        self._socket.sendall("\r\n".join(lines).encode())
        self._sent_s = time.monotonic()

    def _next_data(self) -> tuple[int | None, bytes]:
        """Return a channel and its packet, or None and the opening of a reply."""
        head = self._exactly(4)
        if not head.startswith(b"$"):
            return None, head
        return head[1], self._exactly(int.from_bytes(head[2:], "big"))

    def _reply(self, opening: bytes) -> tuple[int, HTTPMessage, str]:
        if opening != b"RTSP":
            raise ValueError(opening)
        status = int(self._file.readline(_MAX_TEXT_BYTES).split()[1])
        headers = parse_headers(self._file)
        for challenge in reversed(headers.get_all("WWW-Authenticate", [])):
            scheme, _, terms = challenge.partition(" ")
            if "SHA-256" not in terms:  # which urllib lacks
                self._challenges[scheme.lower()] = terms
        size = int(headers.get("Content-Length", 0))
        if not 0 <= size <= _MAX_TEXT_BYTES:
            raise ValueError(size)
        return status, headers, self._exactly(size).decode(errors="replace")

    def _exactly(self, size: int) -> bytes:
        if len(data := self._file.read(size)) < size:
            raise EOFError
        return data
