"""Listens for a camera that sends datagrams, and finds what they hold."""

import errno
import ipaddress
import re
import socket
import tempfile
import time
from collections.abc import Generator
from contextlib import ExitStack

from uavdet_ros.media.streams import ffmpeg_link, rtp
from uavdet_ros.media.streams.endpoint import Endpoint
from uavdet_ros.media.streams.ffmpeg_link import OPEN_S
from uavdet_ros.media.streams.link import SILENCE_S, CodedFrame, Link, LinkDown

_BUFFER_BYTES = 8 << 20  # a keyframe comes in one burst; net.core.rmem_max limits this
_TAKE_OVER_S = 0.5
_UNKNOWN_CODEC_S = 4.0
_TS_SYNC = b"\x47"
_TS_PACKETS = re.compile(rb"(?:\x47.{187}){4}", re.DOTALL)  # datagrams may start inside one
_TS_TYPE = 33
_OTHER_VIDEO_TYPES = (26, 32)  # JPEG and MPEG-2


class UdpListener:
    """Keeps its decoder between links, as a camera may send its parameter sets only once."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._stream: rtp.RtpStream | None = None
        self._sender: tuple[int, int] | None = None
        self._heard_s = -_TAKE_OVER_S

    def listen(self) -> Link:
        """Give the frames as they arrive, until LinkDown."""
        endpoint = self._endpoint
        try:
            with _bound(endpoint) as receiver:
                host = receiver.getsockname()[0]
                scheme = "sdp" if endpoint.other_sdp else (yield from self._receive(receiver))
        except OSError as error:
            raise LinkDown(f"cannot listen on port {endpoint.port}: {error.strerror}") from None
        yield from _through_ffmpeg(scheme, endpoint._replace(host=host))

    def _receive(self, receiver: socket.socket) -> Generator[CodedFrame, None, str]:
        """Read H.264 or H.265 over RTP. For anything else, return the scheme that FFmpeg needs."""
        if self._stream:
            self._stream.forget_clock()
        framed_s = time.monotonic()
        while time.monotonic() - framed_s < _UNKNOWN_CODEC_S:
            try:
                datagram = receiver.recv(65536)
            except TimeoutError:
                host, port = receiver.getsockname()[:2]
                raise LinkDown(f"nothing arrives at {host} port {port}") from None
            now_s = time.monotonic()
            packet = rtp.parse(datagram, now_s)
            if packet and (stream := self._stream_of(packet)):
                framed_s = self._heard_s = now_s
                yield from stream.add(packet)
            elif now_s - self._heard_s > _TAKE_OVER_S and (scheme := _scheme_of(datagram, packet)):
                return scheme
        raise LinkDown(
            "its packets hold no H.264 or H.265 parameter sets; have the camera repeat them, "
            "or give its .sdp file"
        )

    def _stream_of(self, packet: rtp.RtpPacket) -> rtp.RtpStream | None:
        endpoint, sender = self._endpoint, (packet.sender, packet.payload_type)
        codec = rtp.codec_of(packet.payload)
        if self._stream and sender == self._sender and codec in (None, self._stream.codec):
            return self._stream
        codec = codec or (endpoint.codec if packet.payload_type == endpoint.payload_type else None)
        # A restarted camera is a new sender. A second camera must not displace the first.
        if not codec or (
            sender != self._sender and packet.arrived_s - self._heard_s < _TAKE_OVER_S
        ):
            return None
        sets = endpoint.parameter_sets if codec == endpoint.codec else b""
        self._stream, self._sender = rtp.RtpStream(codec, packet, sets), sender
        return self._stream


def _through_ffmpeg(scheme: str, endpoint: Endpoint) -> Link:
    host = endpoint.host
    # Without localaddr, FFmpeg listens on every interface.
    local = {} if ipaddress.ip_address(host).is_multicast else {"localaddr": host}
    if scheme == "sdp":
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            print(endpoint.other_sdp, file=file, flush=True)
            container = ffmpeg_link.connect(
                file.name, "sdp", OPEN_S, protocol_whitelist="file,udp,rtp", **local
            )
    else:
        url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{endpoint.port}"
        container = ffmpeg_link.connect(url, None, OPEN_S, buffer_size=str(_BUFFER_BYTES), **local)
    return ffmpeg_link.read(container, datagrams=True)


def _bound(endpoint: Endpoint) -> socket.socket:
    found = socket.getaddrinfo(endpoint.host or "0.0.0.0", endpoint.port, type=socket.SOCK_DGRAM)
    family, kind, _, _, address = min(found)  # IPv4, if the name has both
    host = ipaddress.ip_address(address[0])
    with ExitStack() as on_failure:
        receiver = on_failure.enter_context(socket.socket(family, kind))
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        receiver.settimeout(SILENCE_S)
        if host.is_multicast:
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            join_v4 = socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP
            join = join_v4 if host.version == 4 else (socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP)
            receiver.setsockopt(*join, host.packed + bytes(4))
        try:
            receiver.bind(address)
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:
                raise
            receiver.bind(("", endpoint.port))  # the address is the camera's, as players allow
        on_failure.pop_all()
    return receiver


def _scheme_of(datagram: bytes, packet: rtp.RtpPacket | None) -> str | None:
    if packet and packet.payload_type == _TS_TYPE and packet.payload.startswith(_TS_SYNC):
        return "rtp"
    if datagram.startswith((_TS_SYNC, rtp.START_CODE)) or _TS_PACKETS.search(datagram):
        return "udp"
    return "rtp" if packet and packet.payload_type in _OTHER_VIDEO_TYPES else None
