import pytest

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.streams.endpoint import Endpoint, from_sdp, from_url

SDP = """v=0
s=Caméra
c=IN IP4 192.0.2.1
m=audio 5004 RTP/AVP 97
a=rtpmap:97 opus/48000
m=video 5602 RTP/AVP 97
c=IN IP4 239.0.0.1/32
a=rtpmap:97 h264/90000
a=fmtp:97 packetization-mode=1; sprop-parameter-sets=Z0I=,aM4; profile-level-id=42001f
"""


@pytest.mark.parametrize(
    ("url", "host", "port"),
    [("rtp://", "", 5600), ("udp://@:5000", "", 5000), ("rtp://[::1]", "::1", 5600)],
)
def test_a_url_may_leave_out_the_host_and_the_port(url, host, port):
    assert from_url(url) == Endpoint(host, port)


@pytest.mark.parametrize(
    "saved",
    [
        SDP.encode(),
        SDP.replace("\n", "\r\n").encode("utf-8-sig"),
        SDP.replace("\n", " \n  ").encode(),
        f"SDP:\n{SDP}".strip().encode(),
    ],
)
def test_a_description_gives_its_video_stream_however_it_was_saved(tmp_path, saved):
    (tmp_path / "a.sdp").write_bytes(saved)
    sets = b"\0\0\0\1\x67\x42\0\0\0\1\x68\xce"
    assert from_sdp(tmp_path / "a.sdp") == Endpoint("239.0.0.1", 5602, "h264", 97, sets)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "m=video"),
        (SDP.replace("5602", "0").encode(), "m=video"),
        (SDP.replace("Z0I=", "Z").encode(), "base64"),
        (SDP.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_description_is_refused_with_the_cause(tmp_path, saved, cause):
    (tmp_path / "a.sdp").write_bytes(saved)
    with pytest.raises(UavdetError, match=cause):
        from_sdp(tmp_path / "a.sdp")
