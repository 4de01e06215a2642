"""Chooses how to read a URL, an SDP file or a device."""

from functools import partial
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

from av.container import InputContainer

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.source import Source, Warn
from uavdet_ros.media.streams import endpoint, ffmpeg_link
from uavdet_ros.media.streams.link import Link, LinkDown, Refused
from uavdet_ros.media.streams.live_source import LiveSource, refusal
from uavdet_ros.media.streams.rtsp_link import RtspReader
from uavdet_ros.media.streams.udp_link import UdpListener
from uavdet_ros.media.video_source import VideoSource

_LISTENING = ("rtp", "udp")
_SLOW_OPEN_S = 7.0
_NEED_PORT = ("tcp", "srt")


def open_sdp(name: str, path: Path, warn: Warn, wait_s: float) -> Source:
    return LiveSource(name, UdpListener(endpoint.from_sdp(path)).listen, warn, wait_s)


def open_device(name: str, path: Path, warn: Warn, wait_s: float) -> Source:
    return _connected(name, str(path), "v4l2", warn, wait_s)


def open_url(name: str, url: str, warn: Warn, wait_s: float) -> Source:
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    url = f"{scheme}://{rest}"
    if scheme == "file":
        return VideoSource(name, url, warn)
    if not _well_formed(url):
        raise UavdetError(
            f"the address {name} is malformed; write {scheme}://USER:PASSWORD@HOST:PORT/PATH, "
            "with any / ? # or @ in the password as %2F %3F %23 or %40"
        )
    if scheme in _LISTENING and not urlsplit(url).query:  # a query holds options for FFmpeg
        return LiveSource(name, UdpListener(endpoint.from_url(url)).listen, warn, wait_s)
    return _connected(name, url, None, warn, wait_s)


def _well_formed(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        return False
    if port == 0 or " " in host or not url.isprintable():
        return False
    if parts.scheme in _NEED_PORT:
        return port is not None
    return bool(host) or parts.scheme in _LISTENING


def _is_recording(container: InputContainer) -> bool:
    has_length = container.name.startswith("http") and (container.size or 0) > 0
    return has_length or bool(container.duration)


def _connected(
    name: str, address: str, container_format: str | None, warn: Warn, wait_s: float
) -> Source:
    """Connect at once, to report a wrong password and to tell a recording from a camera."""
    connect = partial(ffmpeg_link.connect, address, container_format)
    try:
        first = [connect()]
    except LinkDown as error:
        if isinstance(error, Refused) or container_format:
            raise refusal(name, error) from None
        first = []
    if first and _is_recording(first[0]):
        first[0].close()
        return VideoSource(name, address, warn)
    rate = first[0].streams.video[0].average_rate if first else None

    # Short attempts find a camera soon after it returns. Long ones suit a camera that is slow.
    limits_s = cycle((_SLOW_OPEN_S, ffmpeg_link.OPEN_S))
    rtsp = RtspReader(address) if address.startswith("rtsp://") else None

    def link() -> Link:
        container = first.pop() if first else connect(next(limits_s))
        if _is_recording(container):
            container.close()
            raise Refused("it is a recording, and was out of reach at the start")
        if rtsp:
            return rtsp.read(container)
        return ffmpeg_link.read(container, datagrams=address.startswith(_LISTENING))

    source = LiveSource(name, link, warn, wait_s)
    source.rate_hz = float(rate) if rate else None
    return source
