"""A video's packets, and its rate."""

from collections.abc import Iterator

import av
import av.container
import av.format

FIELD_CODECS = ("h264", "hevc")  # these may put each field in a packet of its own


def has_flag(container: av.container.InputContainer, flag: av.format.Flags) -> bool:
    return bool(container.format.flags & flag.value)


def rate_hz(container: av.container.InputContainer, stream: av.VideoStream) -> float | None:
    """A raw stream's average rate is FFmpeg's default, whatever the stream itself says."""
    rates = [stream.average_rate, stream.guessed_rate]
    if has_flag(container, av.format.Flags.no_timestamps):
        rates = [stream.codec_context.framerate, *rates]
    return next((float(rate) for rate in rates if rate and rate < 1000), None)


def demux(container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """Yield the packets that hold data. Those of a raw stream are given timestamps."""
    raw, rate = has_flag(container, av.format.Flags.no_timestamps), rate_hz(container, stream)
    is_avi = container.format.name == "avi"
    for number, packet in enumerate(container.demux(stream)):
        if raw and rate and stream.time_base:
            packet.pts = packet.dts = round(number / rate / float(stream.time_base))
        elif is_avi and stream.codec_context.name in FIELD_CODECS:
            packet.pts = packet.dts  # FFmpeg only guesses at the rest
        if packet.size:
            yield packet
