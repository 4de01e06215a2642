"""Pairs detections with the frames that they belong to, whichever arrives first."""

from collections import deque
from typing import Generic, TypeVar

from uavdet_ros.wire.header import Header

Image = TypeVar("Image")
Boxes = TypeVar("Boxes")

MAX_HELD_BYTES = 256 << 20
_MAX_EARLY_BOXES = 10


class Pairing(Generic[Image, Boxes]):
    """Matches by header. Of frames that share one, as unstamped frames do, the newest is taken."""

    def __init__(self) -> None:
        self._images: deque[tuple[Header, Image, int]] = deque()
        self._early: deque[tuple[Header, Boxes]] = deque(maxlen=_MAX_EARLY_BOXES)
        self._held_bytes = 0

    def add_image(self, header: Header, image: Image, size: int) -> Boxes | None:
        """Return the image's boxes if they came first. Otherwise hold it."""
        for index, (its_header, boxes) in enumerate(self._early):
            if its_header == header:
                del self._early[index]
                return boxes
        self._images.append((header, image, size))
        self._held_bytes += size
        while self._held_bytes > MAX_HELD_BYTES and len(self._images) > 1:
            self._drop_oldest()
        return None

    def add_boxes(self, header: Header, boxes: Boxes) -> Image | None:
        """Return the boxes' image, and forget the older ones, which the detector skipped."""
        image = None
        while any(its_header == header for its_header, _, _ in self._images):
            image = self._drop_oldest()
        if image is None:
            self._early.append((header, boxes))
        return image

    def _drop_oldest(self) -> Image:
        _, image, size = self._images.popleft()
        self._held_bytes -= size
        return image
