"""The second RTSP session, against the real mediamtx."""

import time
from contextlib import closing
from itertools import islice

import pytest
from numbered_frames import clip, number
from stream_cameras import RtspServer, Sender

from uavdet_ros.media.sources import open_source
from uavdet_ros.media.streams import ffmpeg_link, rtp, rtsp_link
from uavdet_ros.media.streams.link import LinkDown


@pytest.fixture
def without_ffmpeg(monkeypatch):
    def refuse(container):
        container.close()
        raise LinkDown("it was not handed over")

    monkeypatch.setattr(ffmpeg_link, "read", refuse)


@pytest.fixture
def folder(rtsp_server, tmp_path_factory):
    """For a server with other settings."""
    return tmp_path_factory.mktemp("server")


def frames_are_whole(url, many=5, codec="h264"):
    with closing(open_source(url, print, wait_s=60)) as source:
        found = [number(each.frame.pixels, codec) for each in islice(source, many)]
    return len(found) == many and None not in found


def connected(url):
    deadline_s = time.monotonic() + 60
    while True:
        try:
            return ffmpeg_link.connect(url)
        except LinkDown:
            assert time.monotonic() < deadline_s
            time.sleep(0.05)


@pytest.mark.parametrize(
    ("codec", "login", "password"),
    [("h264", "basic", "hunter2"), ("hevc", "digest", "hunter2"), ("h264", "digest", "a@b#c")],
)
def test_ffmpeg_hands_the_stream_over(folder, without_ffmpeg, codec, login, password):
    with RtspServer(folder, password, rtspAuthMethods=[login]) as server:
        url = server.url.replace("a@b#c", "a%40b%23c")
        with Sender(clip(codec), url, "rtsp"):
            assert frames_are_whole(url, codec=codec)


def test_a_frame_does_not_wait_for_the_next(rtsp_server):
    last = [float("inf")]
    with Sender(clip(), rtsp_server.url, "rtsp", lose=lambda index: index > last[0]) as camera:
        link = rtsp_link.RtspReader(rtsp_server.url).read(connected(rtsp_server.url))
        with closing(link):
            next(link)
            last[0] = len(camera.taken_s) + 2
            final = clip().packets[last[0] % len(clip().packets)][0]
            assert any(bytes(each.packet)[-32:] == final[-32:] for each in link if not each.damaged)


def test_keeping_the_session_alive_harms_no_video(rtsp_server, without_ffmpeg, monkeypatch):
    sent, send = [], rtsp_link._Session._send

    def always_due(self, method, *others, **headers):
        sent.append(method)
        send(self, method, *others, **headers)
        self._period_s = 0

    monkeypatch.setattr(rtsp_link._Session, "_send", always_due)
    with Sender(clip(), rtsp_server.url, "rtsp"):
        assert frames_are_whole(rtsp_server.url)
    assert sent.count("GET_PARAMETER") > 3


def test_ffmpeg_keeps_a_camera_that_refuses_a_second_session(folder):
    paths = {"main": {"maxReaders": 1}}
    with RtspServer(folder, paths=paths) as server, Sender(clip(), server.url, "rtsp"):
        assert frames_are_whole(server.url)


def test_ffmpeg_takes_back_a_camera_that_marks_every_packet_as_a_frames_end(
    rtsp_server, monkeypatch
):
    parse = rtp.parse
    monkeypatch.setattr(rtp, "parse", lambda *given: parse(*given)._replace(ends_frame=True))
    with Sender(clip(), rtsp_server.url, "rtsp"):
        assert frames_are_whole(rtsp_server.url)
