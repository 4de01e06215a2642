"""Clips whose frames can be told apart, and told from smeared ones."""

from functools import cache

import av
import cv2
import numpy as np
from stream_cameras import encode

COUNT, RATE_HZ, KEYFRAME_EVERY = 40, 20, 10


@cache
def clip(codec="h264", settings=""):
    """A moving texture, so that each frame takes several packets and depends on the one before."""
    noise = np.random.default_rng(0).integers(0, 256, (24, 40 + COUNT, 3), np.uint8)
    ground = cv2.resize(noise, None, fx=6, fy=6, interpolation=cv2.INTER_CUBIC)
    images = [np.ascontiguousarray(ground[:, 5 * n : 5 * n + 240]) for n in range(COUNT)]
    return encode(images, codec, RATE_HZ, KEYFRAME_EVERY, f"qp=12:{settings}")


@cache
def _numbers(codec, settings):
    decoder = av.CodecContext.create(codec, "r")
    packets = [av.Packet(data) for data, _ in clip(codec, settings).packets]
    images = [image for packet in (*packets, None) for image in decoder.decode(packet)]
    return {image.to_ndarray(format="bgr24").tobytes(): n for n, image in enumerate(images)}


def number(bgr, codec="h264", settings=""):
    """The frame's place in the clip, or None if any pixel differs from a clean decoding."""
    return _numbers(codec, settings).get(bgr.tobytes())
