import pytest
from coded_video import FRAMES, KEY_EVERY, encode, header, message

from uavdet_ros.media.camera_messages.key_frames import needs_earlier
from uavdet_ros.wire.packets import COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET


@pytest.mark.parametrize("type_name", [COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET])
@pytest.mark.parametrize(
    ("codec", "settings"),
    [("h264", "bframes=0"), ("hevc", "bframes=0"), ("h264", "bframes=0:intra-refresh=1")],
)
def test_video_can_start_only_at_its_key_frames(type_name, codec, settings):
    starts = [
        index
        for index, data in encode(codec, settings)
        if not needs_earlier(type_name, message(type_name, header(index), codec, data))
    ]
    assert starts == list(range(0, FRAMES, KEY_EVERY))


@pytest.mark.parametrize(("text", "data"), [("jpeg", b"\xff\xd8\0\0\1AA"), ("h264", b"\0\0\7AA")])
def test_an_image_or_an_unknown_packet_is_kept(text, data):
    assert not needs_earlier(COMPRESSED_IMAGE, message(COMPRESSED_IMAGE, header(0), text, data))
    assert not needs_earlier(COMPRESSED_IMAGE, b"")
