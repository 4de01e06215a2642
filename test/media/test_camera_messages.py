"""Video in messages. A frame that comes out must equal, to the bit, the one of a whole stream."""

import random

import cv2
import numpy as np
import pytest
from coded_video import FRAMES, KEY_EVERY, encode, header, message, pixels

from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.camera_messages.reader import FrameReader
from uavdet_ros.media.sources import open_source
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.wire.packets import COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET

PLAIN = "bframes=0"
STREAMS = [
    ("h264", PLAIN),
    ("h264", "bframes=3:b-adapt=0"),
    ("h264", "bframes=0:cabac=0:8x8dct=0:slices=3:aud=1"),
    ("h264", "bframes=0:cqm=jvt"),
    ("h264", "bframes=0:intra-refresh=1"),
    ("hevc", PLAIN),
    ("hevc", "bframes=3:b-adapt=0"),
]
INDICES = {header(index): index for index in range(FRAMES)}
EVERY_FRAME = list(range(FRAMES))


def read(packets, text, type_name=COMPRESSED_IMAGE):
    reader, results = FrameReader(), []
    for index, data in packets:
        results += reader.read(type_name, message(type_name, header(index), text, data))
    return results + reader.finish()


def shown(results, codec, settings=PLAIN):
    """Return the indices of the frames that came out, having checked each one's pixels."""
    images = [each for each in results if not isinstance(each, BadFrame)]
    for image in images:
        expected = pixels(codec, settings)[INDICES[image.header]]
        assert np.array_equal(image.load(None).to_bgr(), expected), image.header
    return [INDICES[image.header] for image in images]


@pytest.mark.parametrize("type_name", [COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET])
@pytest.mark.parametrize(
    ("codec", "text"),
    [
        *(("h264", text) for text in ("h264", "H.264", "libx264", "h264;nv12;bgr8;bgr8", "avc")),
        *(("hevc", text) for text in ("h265", "hevc_nvenc", "libx265", "rgb8; hevc compressed")),
    ],
)
def test_each_type_is_decoded_under_each_name(type_name, codec, text):
    assert shown(read(encode(codec), text, type_name), codec) == EVERY_FRAME


@pytest.mark.parametrize(("codec", "settings"), STREAMS)
def test_frames_come_in_display_order_with_their_own_headers(codec, settings):
    assert shown(read(encode(codec, settings), codec), codec, settings) == EVERY_FRAME


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_without_b_frames_no_frame_waits_for_the_next_packet(codec):
    reader = FrameReader()
    for index, data in encode(codec):
        cdr = message(COMPRESSED_IMAGE, header(index), codec, data)
        assert [each.header for each in reader.read(COMPRESSED_IMAGE, cdr)] == [header(index)]


@pytest.mark.parametrize(("codec", "settings"), STREAMS)
def test_no_loss_or_late_start_gives_a_smeared_frame(codec, settings):
    packets = encode(codec, settings)
    losses = [(start, length) for start in range(14) for length in (1, 2)] + [(0, 7), (6, 16)]
    for start, length in losses:
        kept = packets[:start] + packets[start + length :]
        results = read(kept, codec)
        assert shown(results, codec, settings)[-1] == FRAMES - 1
        assert len(results) == len(kept)  # each is a frame or a reason


@pytest.mark.parametrize("lost", [15, 16])
def test_a_loss_that_wraps_the_frame_number_is_noticed(lost):
    settings = "bframes=0:keyint=40"
    packets = encode("h264", settings)
    results = read(packets[:10] + packets[10 + lost :], "h264")
    assert shown(results, "h264", settings) == [*range(10), *range(40, FRAMES)]


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_packet_cut_short_costs_the_frames_up_to_the_next_key_frame(codec):
    packets = list(encode(codec))
    packets[4] = (4, packets[4][1][: len(packets[4][1]) // 2])
    results = read(packets, codec)
    assert shown(results, codec) == [*range(4), *range(KEY_EVERY, FRAMES)]
    assert "key frame" in str(results[4])


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_noise_raises_nothing_and_the_next_video_is_whole(codec):
    chance = random.Random(0)
    noise = [(0, b"\0\0\1" * chance.randrange(3) + chance.randbytes(n)) for n in range(300)]
    results = read(noise + encode(codec), codec, COMPRESSED_VIDEO)
    assert shown(results, codec)[KEY_EVERY - FRAMES :] == EVERY_FRAME[KEY_EVERY:]


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_parameter_sets_may_come_in_messages_of_their_own(codec):
    start = b"\0\0\1"
    units = [(i, start + unit) for i, data in encode(codec) for unit in data.split(start)[1:]]
    results = read(units, codec)
    assert shown(results, codec) == EVERY_FRAME
    assert len(results) == FRAMES


def test_a_camera_may_change_its_codec():
    reader = FrameReader()
    for codec in ("h264", "hevc", "h264"):
        messages = [message(FFMPEG_PACKET, header(i), codec, data) for i, data in encode(codec)]
        results = [each for cdr in messages for each in reader.read(FFMPEG_PACKET, cdr)]
        assert shown(results, codec) == EVERY_FRAME


def test_a_jpeg_is_read_as_one_whatever_the_text_says():
    jpeg = cv2.imencode(".jpg", pixels("h264")[0])[1].tobytes()
    (image,) = read([(0, jpeg)], "h264")
    assert image.load(None).width == 160


@pytest.mark.parametrize(
    ("text", "data", "said"),
    [("av1", b"\x12\0", "'av1' is not supported"), ("h264", b"\0\0\0\x02\x65\x88", "Annex B")],
)
def test_other_formats_are_named(text, data, said):
    (reason,) = read([(0, data)], text, COMPRESSED_VIDEO)
    assert said in str(reason)


@pytest.mark.parametrize("type_name", [COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET])
def test_a_bag_that_starts_late_gives_the_rest_in_place_and_one_warning(tmp_path, type_name):
    settings, late = "bframes=3:b-adapt=0", 5
    with BagWriter(tmp_path / "bag") as bag:
        for sent, (index, data) in enumerate(encode("h264", settings)[late:]):
            bag.write("/video", type_name, sent, message(type_name, header(index), "h264", data))
    warnings = []
    source = open_source(str(tmp_path / "bag"), warnings.append)
    for each, index in zip(source, range(KEY_EVERY, FRAMES), strict=True):
        assert each.name.endswith(f"#{index - late}")
        assert each.stamp_ns == header(index).stamp_ns
        assert np.array_equal(each.frame.to_bgr(), pixels("h264", settings)[index])
    assert source.bad_frames == KEY_EVERY - late
    assert ["H.264 key frame" in text for text in warnings] == [True]
