"""Whole sources, against cameras on loopback."""

import socket
import threading
import time
import traceback
from base64 import b64encode
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice
from signal import SIGCONT, SIGSTOP

import cv2
import pytest
from labelled_sets import grey
from numbered_frames import COUNT, clip, number
from stream_cameras import Sender, free_port

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.sources import open_source
from uavdet_ros.media.streams import udp_link
from uavdet_ros.media.video_writer import VideoWriter

WAIT_S = 60
CODECS = pytest.mark.parametrize("codec", ["h264", "hevc"])


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)


@pytest.fixture
def reports():
    return []


@pytest.fixture
def opened(reports):
    with ExitStack() as stack:
        yield lambda text, wait_s=WAIT_S: stack.enter_context(
            closing(open_source(str(text), reports.append, wait_s=wait_s))
        )


def numbers(frames, many, codec="h264"):
    """The places in the clip of the next frames, each of which must be exactly as it was sent."""
    found = [number(each.frame.pixels, codec) for each in islice(frames, many)]
    assert len(found) == many and None not in found
    return found


def until(condition):
    deadline_s = time.monotonic() + WAIT_S
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def udp_address():
    return f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"


def sending(codec, address, container, **more):
    """FFmpeg's RTP muxer over plain UDP, bound to loopback, also sends its RTCP to that port."""
    return Sender(clip(codec), f"udp://{address}?localaddr=127.0.0.1", container, **more)


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class MjpegCamera(BaseHTTPRequestHandler):
    """Wants the password `s3cret`, and closes after four frames, one of them bad."""

    def do_GET(self):
        allowed = self.headers["Authorization"] == f"Basic {b64encode(b'me:s3cret').decode()}"
        self.send_response(200 if allowed else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        for level in (40, 80, 120, 160) if allowed else ():
            jpeg = cv2.imencode(".jpg", grey(level))[1].tobytes()[: 30 if level == 120 else None]
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            with suppress(OSError):
                self.wfile.write(head.encode() + jpeg + b"\r\n")
            time.sleep(0.05)

    def log_message(self, *_):
        pass


@CODECS
def test_rtsp_is_awaited_and_comes_back_after_the_server_dies(rtsp_server, opened, reports, codec):
    rtsp_server.stop()
    source = opened(rtsp_server.url)
    frames = iter(source)
    until(lambda: "Connection refused" in source.problem())
    with Sender(clip(codec), rtsp_server.url, "rtsp"):
        for _ in range(2):
            rtsp_server.start()
            numbers(frames, 5, codec)
            until(lambda: "no video" not in str(source.problem()))
            rtsp_server.stop()
            until(lambda: "no video" in str(source.problem()))
    assert reports.count(f"receiving rtsp://{rtsp_server.address}") >= 2
    assert "hunter2" not in str(reports)


@pytest.mark.slow
def test_rtsp_comes_back_after_a_stall_that_closes_nothing(rtsp_server, opened):
    with Sender(clip(), rtsp_server.url, "rtsp"):
        source = opened(rtsp_server.url)
        frames = iter(source)
        numbers(frames, 2)
        rtsp_server.process.send_signal(SIGSTOP)
        until(lambda: "silent" in str(source.problem()))
        rtsp_server.process.send_signal(SIGCONT)
        numbers(frames, 5)


@CODECS
def test_frames_lost_before_an_rtsp_server_smear_none(rtsp_server, opened, reports, codec):
    with Sender(clip(codec), rtsp_server.url, "rtsp", lose=lambda index: index % 10 == 4):
        assert {each % 10 for each in numbers(opened(rtsp_server.url), 12, codec)} <= {0, 1, 2, 3}
    assert any("loses data" in each for each in reports)


def test_a_wrong_password_is_one_line_that_does_not_show_it(rtsp_server, capfd):
    with serving(MjpegCamera) as address:
        for place in (f"http://me:n0pe@{address}", f"rtsp://pilot:n0pe@{rtsp_server.address}"):
            with pytest.raises(UavdetError, match="refused the user name or password") as refused:
                open_source(f"{place}/main?{'long' * 100}")
            shown = traceback.format_exception(refused.type, refused.value, None)
            assert "n0pe" not in str([shown, capfd.readouterr()])


def test_a_wrong_password_is_found_when_the_camera_has_booted(rtsp_server, opened):
    rtsp_server.stop()
    source = opened(rtsp_server.url.replace("hunter2", "n0pe"))
    rtsp_server.start()
    with pytest.raises(UavdetError, match="refused the user name or password"):
        next(iter(source))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("rtsp://me:n0pe@127.0.0.1:port/main", "malformed"),
        ("rtsp://me:n0pe@127.0.0.1:99999/main", "malformed"),
        ("rtsp://me:n0pe/x@127.0.0.1/main", "malformed"),
        ("rtsp://me:n0pe@/main", "malformed"),
        ("rtsp://me:n0pe@[::1/main", "malformed"),
        ("tcp://127.0.0.1", "malformed"),
        ("rtps://me:n0pe@127.0.0.1/main", "protocol is unknown"),
    ],
)
def test_a_malformed_address_is_refused_at_once(url, cause):
    with pytest.raises(UavdetError, match=cause) as refused:
        open_source(url)
    assert "n0pe" not in str(refused.value)


def test_a_camera_that_never_answers_ends_the_wait_with_the_cause(opened):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        source = opened(f"rtsp://me:n0pe@127.0.0.1:{deaf.getsockname()[1]}", wait_s=0.1)
        until(lambda: "Connection refused" in source.problem())
        with pytest.raises(UavdetError, match=r"cannot open rtsp://127.*Connection refused"):
            next(iter(source))


def test_mjpeg_is_read_past_a_bad_frame_and_a_closed_connection(opened, reports, capfd):
    with serving(MjpegCamera) as address:
        source = opened(f"http://me:s3cret@{address}/video?key=s3cret")
        frames = list(islice(source, 7))
    assert source.live and {round(each.frame.pixels.mean() / 40) for each in frames} <= {1, 2, 4}
    assert frames[0].name.startswith(f"http://{address}#")
    assert "s3cret" not in str([reports, capfd.readouterr()])


@pytest.mark.parametrize("file", ["a.mkv", "a.ts"])
def test_a_file_on_a_web_server_is_read_whole_and_ends(tmp_path, opened, file):
    with VideoWriter(tmp_path / file, 25) as video:
        for index in range(5):
            video.write(grey(40 * index))
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as address:
        source = opened(f"http://{address}/{file}")
        assert not source.live and len(list(source)) == 5
        with pytest.raises(UavdetError, match="404"):
            opened(f"http://{address}/b.mkv")


@CODECS
@pytest.mark.parametrize(
    ("scheme", "container"),
    [("rtp", "rtp"), ("udp", "rtp"), ("udp", "mpegts"), ("rtp", "rtp_mpegts")],
)
def test_datagrams_need_no_description_and_smear_nothing(opened, scheme, container, codec):
    address = udp_address()
    source = opened(f"{scheme}://{address}")
    with sending(codec, address, container, lose=lambda index: index % 10 == 6):
        assert max(each % 10 for each in numbers(source, 10, codec)) < 6


@pytest.mark.parametrize("container", ["rtp", "mpegts"])
def test_a_sender_may_restart_with_another_codec(opened, container):
    address = udp_address()
    frames = iter(opened(f"udp://{address}"))
    with sending("h264", address, container):
        numbers(frames, 3)
    with sending("hevc", address, container):
        assert any(number(each.frame.pixels, "hevc") is not None for each in islice(frames, 30))


def test_a_second_sender_does_not_displace_the_first(opened, monkeypatch):
    monkeypatch.setattr(udp_link, "_TAKE_OVER_S", WAIT_S)  # however busy this machine is
    address = udp_address()
    frames = iter(opened(f"rtp://{address}"))
    with sending("h264", address, "rtp"):
        numbers(frames, 1)
        with sending("hevc", address, "rtp"):
            numbers(frames, 12)


@pytest.mark.parametrize(("codec", "name"), [("h264", "H264"), ("hevc", "H265")])
def test_an_sdp_file_names_the_port(tmp_path, opened, codec, name):
    address = udp_address()
    port = address.partition(":")[2]
    lines = f"v=0\nc=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 {name}/90000\n"
    (tmp_path / "camera.sdp").write_text(lines)
    with sending(codec, address, "rtp"):
        numbers(opened(tmp_path / "camera.sdp"), 3, codec)


@CODECS
def test_mpeg_ts_over_tcp_that_is_cut_inside_a_frame_smears_nothing(opened, codec):
    class CutLink:
        """Takes a new connection after every 50 kB."""

        def __init__(self):
            self.link, self.left = None, 0

        def write(self, data):
            with suppress(OSError):
                if self.left <= 0:
                    self.link, self.left = server.accept()[0], 50_000
                part, self.left = bytes(data[: self.left]), self.left - len(data)
                try:
                    self.link.sendall(part)
                finally:
                    if self.left <= 0:
                        self.link.close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with Sender(clip(codec), CutLink(), "mpegts"):
            numbers(opened(f"tcp://127.0.0.1:{server.getsockname()[1]}"), 10, codec)


def test_a_slow_reader_gets_the_newest_frame_stamped_with_its_capture(opened):
    address = udp_address()
    frames = iter(opened(f"rtp://{address}"))
    with sending("h264", address, "rtp") as camera:
        first = next(frames)
        sent = len(camera.taken_s)
        until(lambda: len(camera.taken_s) > sent + COUNT)
        newest = next(frames)
    assert int(newest.name.rpartition("#")[2]) > int(first.name.rpartition("#")[2]) + 1
    taken_s = camera.taken_s[number(newest.frame.pixels) :: COUNT]
    assert any(-0.001 < newest.stamp_ns / 1e9 - each < 0.5 for each in taken_s)


def test_dropping_the_iterator_frees_the_port_and_iterating_takes_it_again(opened):
    address = udp_address()
    source = opened(f"rtp://{address}")
    with sending("h264", address, "rtp"):
        numbers(source, 1)
        with closing(open_source(f"rtp://{address}", wait_s=WAIT_S)) as other:
            numbers(other, 1)
        numbers(source, 1)


@CODECS
def test_lost_mpeg_ts_datagrams_smear_nothing(opened, reports, codec):
    port, counts = free_port(socket.SOCK_DGRAM), count()

    class LossyLink:
        def write(self, data):
            for at in range(0, len(data), 1316):
                if next(counts) % 97 != 96:
                    link.sendto(data[at : at + 1316], ("127.0.0.1", port))

    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(("127.0.0.1", 0))
        with Sender(clip(codec)._replace(rate_hz=60), LossyLink(), "mpegts"):
            frames = iter(opened(f"udp://127.0.0.1:{port}"))
            numbers(frames, 40, codec)
            until(lambda: numbers(frames, 1, codec) and "loses data" in str(reports))


def test_a_source_is_not_well_before_its_first_frame(opened):
    assert "no video" in opened(f"rtp://{udp_address()}").problem()
