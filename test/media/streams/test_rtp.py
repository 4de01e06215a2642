"""FFmpeg's RTP packets, disordered and damaged as a radio link does it."""

import random
from fractions import Fraction
from functools import cache

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numbered_frames import COUNT, RATE_HZ, clip, number

from uavdet_ros.media.streams import rtp
from uavdet_ros.media.streams.decoder import CleanDecoder

STREAMS = pytest.mark.parametrize(
    ("codec", "settings"),
    [
        ("h264", ""),
        ("h264", "slices=4"),
        ("h264", "intra-refresh=1"),
        ("h264", "bframes=2:cabac=1:8x8dct=1"),
        ("hevc", ""),
        ("hevc", "bframes=2:rc-lookahead=3"),
    ],
)


@cache
def datagrams(codec, settings=""):
    class Link(list):
        write = list.append

    link = Link()
    options = {"packetsize": "1200", "seq": "65500", "rtpflags": "skip_rtcp"}
    with av.open(link, "w", "rtp", container_options=options) as output:
        stream = output.add_mux_stream(codec, RATE_HZ, width=240, height=144)
        for index, (data, _) in enumerate(clip(codec, settings).packets):
            packet = av.Packet(data)
            packet.stream, packet.time_base = stream, Fraction(1, RATE_HZ)
            packet.pts = packet.dts = index
            output.mux(packet)
    return [bytes(each) for each in link]


def received(sent, codec, settings=""):
    packets = [rtp.parse(each, 0.01 * index) for index, each in enumerate(sent)]
    stream, decoder, numbers = rtp.RtpStream(codec, packets[0]), CleanDecoder(), []
    for index, frame in enumerate(frame for each in packets for frame in stream.add(each)):
        frame.index = index
        for _, image in decoder.decode(frame):
            numbers.append(number(image.to_ndarray(format="bgr24"), codec, settings))
    return numbers


@STREAMS
def test_packets_out_of_order_or_repeated_lose_nothing(codec, settings):
    sent = list(datagrams(codec, settings))
    for at in range(1, len(sent) - 9, 7):
        sent[at], sent[at + 2] = sent[at + 2], sent[at]
    sent.insert(20, sent[15])
    numbers = received(sent, codec, settings)
    assert numbers == list(range(len(numbers))) and len(numbers) >= COUNT - 2


@STREAMS
def test_lost_packets_smear_no_frame_and_the_stream_recovers(codec, settings):
    sent, choose = datagrams(codec, settings), random.Random(0)
    for _ in range(25):
        at = choose.randrange(1, len(sent) // 3)
        numbers = received(sent[:at] + sent[at + choose.choice([1, 1, 2, 9]) :], codec, settings)
        assert None not in numbers and numbers[-1] >= COUNT - 3


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_the_codec_is_found_from_the_packets(codec):
    assert {rtp.codec_of(rtp.parse(each, 0).payload) for each in datagrams(codec)} == {codec, None}


def test_extensions_and_padding_are_no_part_of_the_payload():
    header = b"\xb1\x60" + bytes(10) + b"csrc" + b"\xbe\xde\0\1" + b"more"
    assert rtp.parse(header + b"video\0\0\3", 0).payload == b"video"
    assert rtp.parse(b"\x80\xc8" + bytes(26), 0) is None


@given(st.sampled_from(["h264", "hevc"]), st.lists(st.binary(max_size=12), min_size=1, max_size=8))
def test_packets_of_noise_give_no_image(codec, payloads):
    sent = [bytes([128, 224, 0, n, 0, 0, n]) + bytes(5) + each for n, each in enumerate(payloads)]
    assert not any(map(rtp.codec_of, payloads)) and received(sent, codec) == []
