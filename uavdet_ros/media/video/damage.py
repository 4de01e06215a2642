"""Which frames a damaged one has smeared: they would show objects where those used to be."""

from collections.abc import Iterable, Iterator

import av
from av.video.frame import PictureType

# A frame's timestamp, and its image, the reason that it has none, or None if it was passed over.
Decoded = tuple[int | None, av.VideoFrame | str | None]

# A camera that refreshes its image gradually may never send another key frame.
_MOST_FRAMES = 300
_DAMAGED, _SMEARED = "it is damaged", "it refers to a damaged frame"


class Damage:
    """Follows a decoder. Its images come out some packets later than they go in."""

    def __init__(self) -> None:
        self._frames_left = 0
        self._awaits_key_packet = False

    def sent(self, packet: av.Packet) -> None:
        self._awaits_key_packet &= not packet.is_keyframe

    def refused(self) -> None:
        self._frames_left, self._awaits_key_packet = _MOST_FRAMES, True

    def fault_of(self, image: av.VideoFrame) -> str | None:
        if image.is_corrupt:
            self._frames_left = _MOST_FRAMES
            return _DAMAGED
        if not self._frames_left or (image.key_frame and not self._awaits_key_packet):
            self._frames_left = 0
            return None
        self._frames_left -= 1
        return _SMEARED


def without_smeared_b_frames(frames: Iterable[Decoded]) -> Iterator[Decoded]:
    """Hold each run of B-frames until the frame after them, to which they refer, proves whole."""
    held: list[Decoded] = []
    for pts, image in frames:
        if isinstance(image, av.VideoFrame) and image.pict_type == PictureType.B:
            held.append((pts, image))
            continue
        yield from ((each[0], _SMEARED) if image is _DAMAGED else each for each in held)
        held.clear()
        yield pts, image
    yield from held
