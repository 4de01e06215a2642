"""Small videos in any container, whose frames show their own numbers."""

from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT, BITS = 64, 48, 8


def numbered(number):
    bits = (number >> np.arange(BITS) & 1).astype(np.uint8) * 160 + 40
    return np.broadcast_to(bits.repeat(WIDTH // BITS)[:, None], (HEIGHT, WIDTH, 3)).copy()


def number_on(frame):
    row = frame.to_bgr()[HEIGHT // 2, WIDTH // BITS // 2 :: WIDTH // BITS, 0]
    return int((row > 120) @ (1 << np.arange(BITS)))


def write_video(
    path, images=20, codec="libx264", pix_fmt="yuv420p", rate=10, times_ms=None, **more
):
    """`images` is a count or arrays. `more` takes options, muxer, source, aspect and title."""
    if isinstance(images, int):
        images = [numbered(number) for number in range(images)]
    with av.open(str(path), "w", options=more.get("muxer", {})) as file:
        file.metadata["title"] = more.get("title", "flight")
        stream = file.add_stream(codec, rate, options=dict(more.get("options", {})))
        context = stream.codec_context
        context.height, context.width = images[0].shape[:2]
        context.pix_fmt, context.thread_count = pix_fmt, 1
        if "aspect" in more:
            context.sample_aspect_ratio = more["aspect"]
        if times_ms:
            context.time_base = stream.time_base = Fraction(1, 1000)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, format=more.get("source", "bgr24"))
            if times_ms:
                frame.pts, frame.time_base = times_ms[number], Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def copy_packets(source, target, retime):
    """Copy a video into another container. `retime` turns a packet's number into milliseconds."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(each for each in old.demux(video=0) if each.size):
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            packet.pts = packet.dts = retime(number)
            packet.duration = 100
            new.mux(packet)
    return target
