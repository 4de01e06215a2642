"""Network cameras on loopback: the real mediamtx, and a sender that plays a clip in real time.

with RtspServer(folder) as server, Sender(encode(images), server.url, "rtsp"):
    ...  # read server.url; server.stop() and server.start() drop and restore the stream
"""

import itertools
import json
import socket
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import pytest

MEDIAMTX = Path(__file__).resolve().parents[2] / ".run/mediamtx/bin/mediamtx"
_ENCODERS = {
    "h264": ("libx264", "x264-params", "scenecut=0"),
    "hevc": ("libx265", "x265-params", "scenecut=0:open-gop=0:repeat-headers=1:log-level=none"),
}


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Clip(NamedTuple):
    codec: str
    rate_hz: int
    size: tuple[int, int]
    packets: list[tuple[bytes, bool]]  # each frame's bytes, and whether it is a keyframe


def encode(images, codec="h264", rate_hz=10, keyframe_every=10, settings=""):
    """Encode BGR images as a gimbal does, with no B-frames. `settings` are x264's or x265's."""
    name, key, usual = _ENCODERS[codec]
    encoder = av.CodecContext.create(name, "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, rate_hz), 1
    chosen = f"{usual}:keyint={keyframe_every}:{settings}".rstrip(":")
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", key: chosen}
    packets = []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    size = encoder.width, encoder.height
    return Clip(codec, rate_hz, size, [(bytes(each), each.is_keyframe) for each in packets])


class Sender:
    """Sends a clip over and over from a thread, and connects again whenever it is cut off.

    `container` is FFmpeg's name: rtsp, rtp or mpegts. `target` is a URL, or an object with write().
    `taken_s` holds each frame's time.monotonic(). `lose(index)` says which to leave out.
    """

    def __init__(self, clip, target, container, lose=lambda index: False):
        self.taken_s = []
        self._clip, self._target, self._container, self._lose = clip, target, container, lose
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def _run(self):
        while not self._stopped.is_set():
            with suppress(av.FFmpegError, OSError):
                self._send()
            time.sleep(0.1)

    def _send(self):
        clip = self._clip
        options = {"rtsp_transport": "tcp", "timeout": "2000000", "flush_packets": "1"}
        if self._container != "rtsp":
            options = {"flush_packets": "1"}
        with av.open(self._target, "w", self._container, container_options=options) as output:
            width, height = clip.size
            stream = output.add_mux_stream(clip.codec, clip.rate_hz, width=width, height=height)
            start_s = time.monotonic()
            for count in itertools.count():
                taken_s, index = start_s + count / clip.rate_hz, len(self.taken_s)
                if self._stopped.wait(taken_s - time.monotonic()):
                    return
                self.taken_s.append(taken_s)
                data, is_keyframe = clip.packets[index % len(clip.packets)]
                packet = av.Packet(data)
                packet.stream, packet.time_base = stream, Fraction(1, clip.rate_hz)
                packet.pts, packet.dts, packet.is_keyframe = count, count, is_keyframe
                if not self._lose(index):
                    output.mux(packet)


class RtspServer:
    """mediamtx with one listener, RTSP over TCP on 127.0.0.1. `url` has the user and password."""

    def __init__(self, folder, password="hunter2", **settings):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"rtsp://pilot:{password}@{self.address}/main"
        self.process = None
        self._folder = Path(folder)
        others = ("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback")
        permissions = [{"action": "publish"}, {"action": "read"}]
        self._settings = {
            **dict.fromkeys(others, False),
            "rtspAddress": self.address,
            "rtspTransports": ["tcp"],
            "authInternalUsers": [{"user": "pilot", "pass": password, "permissions": permissions}],
            "paths": {"main": {}},
            **settings,
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Return once it listens. After stop(), it comes back on the same port."""
        settings, log = self._folder / "mediamtx.yml", self._folder / "mediamtx.log"
        settings.write_text(json.dumps(self._settings))
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [MEDIAMTX, settings], cwd=self._folder, stdout=output, stderr=output
            )
        while "listener opened" not in log.read_text():
            if self.process.poll() is not None:
                raise RuntimeError(f"mediamtx did not start: {log.read_text()}")
            time.sleep(0.02)

    def stop(self):
        """Kill it, as a power cut would."""
        self.process.kill()
        self.process.wait()


@pytest.fixture
def rtsp_server(tmp_path):
    if not MEDIAMTX.exists():
        pytest.skip("needs mediamtx, which ./run test installs with micromamba, mamba or conda")
    with RtspServer(tmp_path) as server:
        yield server
