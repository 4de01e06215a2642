"""Where to listen for a camera that sends datagrams: from a URL, or from an SDP file."""

import base64
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.streams.rtp import START_CODE

USUAL_PORT = 5600
_MAX_SDP_BYTES = 65_536
_CODECS = {"H264": "h264", "H265": "hevc", "HEVC": "hevc"}


class Endpoint(NamedTuple):
    host: str  # empty for every interface
    port: int
    codec: str | None = None
    payload_type: int | None = None
    parameter_sets: bytes = b""
    other_sdp: str = ""  # the description of a codec that is left to FFmpeg


def from_url(url: str) -> Endpoint:
    parts = urlsplit(url)
    return Endpoint(parts.hostname or "", parts.port or USUAL_PORT)


def from_sdp(path: Path) -> Endpoint:
    """Read the first video stream of a description (RFC 8866)."""
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_SDP_BYTES).decode("utf-8-sig")
        return _described(re.sub(r"(?m)^[ \t]+", "", "\n".join(text.splitlines())))
    except OSError as error:
        raise UavdetError(f"cannot read {path} ({error.strerror}); check the file") from None
    except UnicodeError:
        raise UavdetError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise UavdetError(f"{path} describes no RTP video: {error}") from None


def _described(text: str) -> Endpoint:
    session, *sections = re.split(r"(?m)^(?=m=)", text)
    video = next((each for each in sections if each.startswith("m=video")), "")
    media = re.match(r"m=video\s+(\d+)\S*\s+RTP/AVPF?\s+(\d+)", video)
    if not media or not 0 < int(media[1]) < 65536:
        raise ValueError(f"it needs a line such as 'm=video {USUAL_PORT} RTP/AVP 96'")
    address = re.search(r"(?m)^c=IN\s+IP[46]\s+([^\s/]+)", f"{video}\n{session}")
    endpoint = Endpoint(address[1] if address else "", int(media[1]), None, int(media[2]))
    named = re.search(rf"(?m)^a=rtpmap:\s*{media[2]}\s+([^\s/]+)", video)
    if named and named[1].upper() not in _CODECS:
        return endpoint._replace(other_sdp=text)
    listed = ",".join(re.findall(r"sprop-(?:parameter-sets|vps|sps|pps)=([^;\s]+)", video))
    try:
        sets = [base64.b64decode(each + "==") for each in listed.split(",") if each]
    except ValueError:
        raise ValueError("its sprop parameter sets are not base64; copy them again") from None
    return endpoint._replace(
        codec=_CODECS[named[1].upper()] if named else None,
        parameter_sets=b"".join(START_CODE + each for each in sets),
    )
