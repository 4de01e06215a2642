"""A connection through FFmpeg: RTSP, MPEG-TS, HTTP, V4L2 and whatever else it opens."""

import time
from collections import deque

import av
import av.container
import av.error
import numpy as np

from uavdet_ros.media.streams.capture_clock import (
    DRIFT_OF_CONNECTIONS,
    DRIFT_OF_DATAGRAMS,
    CaptureClock,
)
from uavdet_ros.media.streams.link import SILENCE_S, CodedFrame, Link, LinkDown, Refused
from uavdet_ros.media.video.container import ANY_METADATA

OPEN_S = 4.0
_OPTIONS = {
    # By default FFmpeg studies five seconds of a stream before it gives the first frame.
    "analyzeduration": "1",
    "fpsprobesize": "0",
    "fflags": "-genpts",
}
_RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video"}
_REFUSALS = {
    av.error.HTTPUnauthorizedError: "the camera refused the user name or password",
    av.error.HTTPForbiddenError: "the camera denied access",
    av.error.ProtocolNotFoundError: "its protocol is unknown",
}
# An RTSP server answers like this while its camera starts. A web server means it.
_WEB_REFUSALS = (av.error.HTTPNotFoundError, av.error.InvalidDataError)
# FFmpeg makes up the timestamps of other formats, such as MJPEG over HTTP.
_TIMED = {"rtsp", "rtp", "sdp", "mpegts", "flv", "matroska", "video4linux2"}
# In these, FFmpeg finds the end of an H.264 or H.265 frame only when the next one begins.
_UNFRAMED = {"rtsp", "rtp", "sdp", "mpegts", "h264", "hevc"}
_PAUSE_PERIODS = 4.5


def connect(
    address: str, container_format: str | None = None, open_s: float = OPEN_S, **options: str
) -> av.container.InputContainer:
    """FFmpeg's exceptions quote the address, credentials and all, so none is chained or shown."""
    try:
        container = av.open(
            address,
            "r",
            container_format,
            container_options=_OPTIONS | (_RTSP_OPTIONS if address.startswith("rtsp") else options),
            timeout=(open_s, SILENCE_S),
            **ANY_METADATA,
        )
    except av.FFmpegError as error:
        on_web = address.startswith("http") and isinstance(error, _WEB_REFUSALS)
        if on_web or type(error) in _REFUSALS:
            raise Refused(_REFUSALS.get(type(error), error.strerror)) from None
        raise LinkDown(_reason(error)) from None
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise LinkDown("it holds no video that can be decoded")
    return container


def read(container: av.container.InputContainer, datagrams: bool = False) -> Link:
    """Give the frames as they arrive, until LinkDown. Closes the container."""
    with container:
        stream = container.streams.video[0]
        decoder, kind = stream.codec_context, container.format.name.partition(",")[0]
        held = kind in _UNFRAMED and decoder.name in ("h264", "hevc")
        clock = CaptureClock(DRIFT_OF_DATAGRAMS if datagrams else DRIFT_OF_CONNECTIONS)
        pace, latest, flagged = Pace(), deque[CodedFrame](maxlen=2), False
        asked_s = time.monotonic()
        try:
            for packet in container.demux(stream):
                arrived_s = time.monotonic()
                if arrived_s - asked_s >= SILENCE_S:  # FFmpeg gave up, and let out what it had
                    raise LinkDown("it is silent")
                if not packet.size:
                    continue
                paused, time_s = False, arrived_s
                if kind in _TIMED and packet.pts is not None:
                    time_s = float(packet.pts * packet.time_base)
                    paused = pace.paused_before(time_s)
                clock = clock.continued_by(time_s)
                clock.note(time_s, arrived_s - held * pace.period_s)
                # The flag of a held frame may belong to the next, which was read to find its end.
                damaged, flagged = packet.is_corrupt or (held and flagged), packet.is_corrupt
                latest.append(CodedFrame(packet, decoder, clock, time_s, damaged, paused))
                yield latest[-1]
                asked_s = time.monotonic()
        except av.FFmpegError as error:
            raise LinkDown(_reason(error)) from None
        finally:
            for frame in latest if held else ():  # let out at the end, whole or not
                frame.damaged = True
    raise LinkDown("it closed the stream")


def _reason(error: av.FFmpegError) -> str:
    return "it is silent" if isinstance(error, av.error.ExitError) else str(error.strerror)


class Pace:
    """Counters in the stream wrap round and can hide a long loss. Its timestamps show it."""

    def __init__(self) -> None:
        self.period_s = 0.0
        self._times_s: deque[float] = deque(maxlen=16)

    def paused_before(self, time_s: float) -> bool:
        # B-frames come out of order, so a frame may be several periods from the one before it.
        reordered = list(self._times_s) != sorted(self._times_s)
        limit_s = _PAUSE_PERIODS * self.period_s * (3 if reordered else 1)
        paused = len(self._times_s) > 4 and abs(time_s - self._times_s[-1]) > limit_s > 0
        self._times_s.append(time_s)
        if len(self._times_s) > 2:
            self.period_s = float(np.median(np.diff(sorted(self._times_s))))
        return paused
