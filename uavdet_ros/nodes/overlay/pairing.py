"""Pairs detections with the frames that they belong to, whichever arrives first."""

from collections import deque
from typing import Generic, TypeVar

from uavdet_ros.wire.header import Header

Picture = TypeVar("Picture")
Boxes = TypeVar("Boxes")

MAX_HELD_BYTES = 256 << 20
_MAX_EARLY_BOXES = 10


class Pairing(Generic[Picture, Boxes]):
    """Matches by header. Of frames that share one, as unstamped frames do, the newest is taken."""

    def __init__(self) -> None:
        self._pictures: deque[tuple[Header, Picture, int]] = deque()
        self._early: deque[tuple[Header, Boxes]] = deque(maxlen=_MAX_EARLY_BOXES)
        self._held_bytes = 0

    def add_picture(self, header: Header, picture: Picture, size: int) -> Boxes | None:
        """Return the picture's boxes if they came first. Otherwise hold it."""
        for index, (its_header, boxes) in enumerate(self._early):
            if its_header == header:
                del self._early[index]
                return boxes
        self._pictures.append((header, picture, size))
        self._held_bytes += size
        while self._held_bytes > MAX_HELD_BYTES and len(self._pictures) > 1:
            self._drop_oldest()
        return None

    def add_boxes(self, header: Header, boxes: Boxes) -> Picture | None:
        """Return the boxes' picture, and forget the older ones, which the detector skipped."""
        picture = None
        while any(its_header == header for its_header, _, _ in self._pictures):
            picture = self._drop_oldest()
        if picture is None:
            self._early.append((header, boxes))
        return picture

    def _drop_oldest(self) -> Picture:
        _, picture, size = self._pictures.popleft()
        self._held_bytes -= size
        return picture
