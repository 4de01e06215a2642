"""H.264 and H.265 from real encoders, in the messages that cameras send."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np

from uavdet_ros.wire.definitions import typestore
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.packets import COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET

FRAMES, KEY_EVERY = 48, 12
WIDTH, HEIGHT = 160, 96
_GROUND = cv2.resize(np.random.RandomState(0).randint(0, 255, (12, 40, 3), "u1"), (320, HEIGHT))


def header(index):
    return Header(100 + index // 10, index % 10 * 10**8, "gimbal")


def encode(codec, settings="bframes=0"):
    """Return (the frame's index, its packet) in the order sent, for a flight over rough ground."""
    return _encode_once(codec, settings)


@cache  # so that `pixels` decodes the very packets that a test sends
def _encode_once(codec, settings):
    library = {"h264": "x264", "hevc": "x265"}[codec]
    encoder = av.CodecContext.create(f"lib{library}", "w")
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
    encoder.time_base = Fraction(1, 10)
    quiet = ":log-level=none" if codec == "hevc" else ""
    common = f"keyint={KEY_EVERY}:scenecut=0:repeat-headers=1{quiet}"
    encoder.options = {f"{library}-params": f"{common}:{settings}"}
    packets = []
    for index in range(FRAMES):
        frame = av.VideoFrame.from_ndarray(_GROUND[:, 3 * index :][:, :WIDTH].copy(), "bgr24")
        frame.pts = index
        packets += encoder.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in packets + encoder.encode(None)]


@cache
def pixels(codec, settings="bframes=0"):
    """Return each frame as FFmpeg decodes it when nothing is lost."""
    decoder = av.CodecContext.create(codec, "r")
    packets = [*(av.Packet(data) for _, data in encode(codec, settings)), None]
    return [each.to_ndarray(format="bgr24") for p in packets for each in decoder.decode(p)]


def message(type_name, header, text, data):
    """Serialise a packet with rosbags, which shares no code with the reader."""
    types = typestore().types
    stamp = types["builtin_interfaces/msg/Time"](header.sec, header.nanosec)
    head = types["std_msgs/msg/Header"](stamp, header.frame_id)
    data = np.frombuffer(data, np.uint8)
    fields = {
        COMPRESSED_IMAGE: (head, text, data),
        COMPRESSED_VIDEO: (stamp, header.frame_id, data, text),
        FFMPEG_PACKET: (head, WIDTH, HEIGHT, text, 7, 1, False, data),
    }[type_name]
    return bytes(typestore().serialize_cdr(types[type_name](*fields), type_name))
