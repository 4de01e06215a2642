"""What a connection to a camera gives, whatever its protocol."""

from collections.abc import Generator
from dataclasses import dataclass

import av

from uavdet_ros.media.streams.capture_clock import CaptureClock

SILENCE_S = 2.0  # a link that gives nothing for this long is made afresh


class LinkDown(Exception):
    """There is no video now, but another attempt may succeed. The message holds no credentials."""


class Refused(LinkDown):
    """The address or the password is wrong, unless it has worked before."""


@dataclass(eq=False)
class CodedFrame:
    packet: av.Packet
    decoder: av.VideoCodecContext  # the same for as long as the stream is
    clock: CaptureClock
    time_s: float  # on that clock
    damaged: bool = False  # part of it is missing
    after_loss: bool = False  # something before it is missing
    index: int = 0  # among all that the source has received

    @property
    def captured_s(self) -> float:
        """By time.monotonic(). The estimate improves as later frames arrive."""
        return self.clock.local_s(self.time_s)


Link = Generator[CodedFrame, None, None]
