"""The crop of each object's best sighting, and a reduced copy of its frame."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from uavdet_ros.errors import UavdetError
from uavdet_ros.objects.crops import Cutter
from uavdet_ros.objects.record import FoundObject, Sighting
from uavdet_ros.objects.review.images import MAX_FRAMES
from uavdet_ros.perception.frame import Frame, decode_image
from uavdet_ros.survey.footage import Footage, Shot
from uavdet_ros.survey.journal import Journal

_HELD_BYTES, _HELD_FRAMES = 150_000_000, 40
_STILL_SIDE_PX, _VIDEO_SIDE_PX = 2048, 1400
_QUALITY = 85

_Where = tuple[str, int]  # a source and a frame's number
_Image = tuple[str, bytes, object]  # its key, its JPEG, and how that lies in the frame


class Pictures:
    """Recent frames are held, since an object counts only some time after it is first seen.

    Whatever that misses, `read_missing` fetches from the files.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._footage: dict[str, Footage] = {}  # by source
        self._held: deque[tuple[_Where, Frame]] = deque()
        self._encoder = ThreadPoolExecutor(1, "pictures")
        self._encoding: list[Future[list[_Image]]] = []

    def hold(self, footage: Footage, shot: Shot) -> bool:
        """Return whether it is time to `keep`."""
        self._footage[shot.source] = footage
        if shot.frame:
            self._held.append(((shot.source, shot.entry.number), shot.frame))
        held_bytes = sum(frame.pixels.nbytes for _, frame in self._held)
        return footage.is_stills or held_bytes > _HELD_BYTES or len(self._held) > _HELD_FRAMES

    def keep(self, objects: Iterable[FoundObject], is_last: bool = False) -> None:
        """Take these objects' pictures from the held frames, and let the older frames go."""
        self._store()
        wanted = _by_frame(found.best for found in objects)
        for where, frame in self._held:
            self._encode(where, frame, wanted.get(where, []))
        for _ in range(len(self._held) if is_last else (len(self._held) + 2) // 3):
            self._held.popleft()

    def read_missing(self, objects: Sequence[FoundObject]) -> Iterator[None]:
        """Yield after each frame, so that the caller can stop."""
        self._store()
        wanted, shown = _by_frame(_ranked(objects)), self._shown(objects)
        lacking: dict[Footage, list[_Where]] = defaultdict(list)
        for where, sightings in sorted(wanted.items()):
            keys = [*map(self._crop_key, sightings), *[self._frame_key(where)] * (where in shown)]
            if not all(map(self._journal.has_image, keys)):
                lacking[self._footage[where[0]]].append(where)
        for footage, places in lacking.items():
            with suppress(UavdetError, OSError):  # the file has gone; its objects still count
                for where, frame in footage.again(places):
                    self._store()
                    self._encode(where, frame, wanted[where])
                    yield

    def with_crops(self, objects: Sequence[FoundObject]) -> list[FoundObject]:
        self._store()
        return [self._with_crop(found) for found in objects]

    def frame_of(self, sighting: Sighting) -> Frame | None:
        stored = self._journal.image(self._frame_key((sighting.source, sighting.frame_number)))
        return replace(decode_image(stored[0]), reduction=stored[1]) if stored else None

    def drop_others(self, objects: Sequence[FoundObject]) -> None:
        crops = (self._crop_key(found.best) for found in objects)
        self._journal.keep_images({*crops, *map(self._frame_key, self._shown(objects))})

    def close(self) -> None:
        self._encoder.shutdown()

    def _shown(self, objects: Sequence[FoundObject]) -> set[_Where]:
        return {*[*_by_frame(_ranked(objects))][:MAX_FRAMES]}

    def _with_crop(self, found: FoundObject) -> FoundObject:
        if (stored := self._journal.image(self._crop_key(found.best))) is None:
            return found
        return replace(found, best=replace(found.best, crop=stored[0], crop_xyxy=tuple(stored[1])))

    def _encode(self, where: _Where, frame: Frame, sightings: list[Sighting]) -> None:
        is_held = self._journal.has_image
        boxes = {key: each.xyxy for each in sightings if not is_held(key := self._crop_key(each))}
        frame_key = self._frame_key(where)
        needs_frame = sightings and not is_held(frame_key)
        side_px = _STILL_SIDE_PX if self._footage[where[0]].is_stills else _VIDEO_SIDE_PX

        def encode() -> list[_Image]:
            cutter = Cutter(frame)
            images: list[_Image] = [(key, *cutter.cut(xyxy)) for key, xyxy in boxes.items()]
            return [*images, (frame_key, *_reduced(frame, side_px))] if needs_frame else images

        if boxes or needs_frame:
            self._encoding.append(self._encoder.submit(encode))

    def _store(self) -> None:
        while self._encoding:
            for image in self._encoding.pop().result():
                self._journal.add_image(*image)

    def _frame_key(self, where: _Where) -> str:
        return self._footage[where[0]].frame_key(*where)

    def _crop_key(self, sighting: Sighting) -> str:
        box = ",".join(f"{side:.0f}" for side in sighting.xyxy)
        return f"{self._frame_key((sighting.source, sighting.frame_number))}:{box}"


def _ranked(objects: Sequence[FoundObject]) -> list[Sighting]:
    return [found.best for found in sorted(objects, key=lambda found: (-found.score, found.id))]


def _by_frame(sightings: Iterable[Sighting]) -> dict[_Where, list[Sighting]]:
    found: dict[_Where, list[Sighting]] = {}
    for each in sightings:
        found.setdefault((each.source, each.frame_number), []).append(each)
    return found


def _reduced(frame: Frame, side_px: int) -> tuple[bytes, int]:
    """Return a JPEG, and by what whole number it is smaller than the frame."""
    factor = math.ceil(max(frame.width, frame.height) / side_px)
    rgb = np.empty((max(frame.height // factor, 1), max(frame.width // factor, 2), 3), np.uint8)
    frame.resize_into(rgb)
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes(), factor
