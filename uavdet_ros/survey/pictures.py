"""The crop of each object's best sighting, and a reduced copy of its frame."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from uavdet_ros.errors import UavdetError
from uavdet_ros.objects.crops import Cutter, bgr_of
from uavdet_ros.objects.record import FoundObject, Sighting
from uavdet_ros.objects.review.images import MAX_FRAMES, MAX_SIDE_PX, Reduced, frame_bytes, reduced
from uavdet_ros.perception.frame import Frame
from uavdet_ros.survey.footage import Footage, Shot
from uavdet_ros.survey.journal import Image, Journal

_HELD_BYTES, _HELD_FRAMES = 80_000_000, 40
_VIDEO_SIDE_PX = 1400
_AMPLE_BYTES = 1_000_000  # for any frame's copy
_TOO_SMALL = 0.5  # of its share of the page, under which a frame's copy is made again

_Where = tuple[str, int]  # a source and a frame's number


class Pictures:
    """Recent frames are held, since a better sighting of an object often follows soon.

    A frame's copy is made for the share of the page that it is likely to get. Whatever is
    misjudged or missed, `read_missing` fetches from the files.
    """

    def __init__(self, journal: Journal, frames: int) -> None:
        self._journal, self._frames, self._done = journal, frames, 0
        self._footage: dict[str, Footage] = {}  # by source
        self._held: deque[tuple[_Where, Frame]] = deque()
        self._best: dict[_Where, dict[int, Sighting]] = {}  # by object
        self._best_in: dict[int, _Where] = {}
        self._encoder = ThreadPoolExecutor(1, "pictures")
        self._encoding: list[Future[list[Image]]] = []

    def hold(self, footage: Footage, shot: Shot) -> bool:
        """Return whether it is time to `keep`."""
        self._footage[shot.source], self._done = footage, self._done + 1
        if shot.frame:
            self._held.append(((shot.source, shot.entry.number), shot.frame))
        held_bytes = sum(frame.pixels.nbytes for _, frame in self._held)
        return footage.is_stills or held_bytes > _HELD_BYTES or len(self._held) > _HELD_FRAMES

    def keep(
        self, changed: Mapping[int, Sighting | None], waiting: Iterable[Sighting], is_last: bool
    ) -> None:
        """Let the older frames go, after taking the images of `Inventory.best_sightings`."""
        self._store()
        for id_, sighting in changed.items():
            self._note(id_, sighting)
        unlisted = _by_frame(waiting)
        expected = len(self._best) * max(self._frames, self._done) // max(self._done, 1)
        for _ in range(len(self._held) if is_last else (len(self._held) + 2) // 3):
            where, frame = self._held.popleft()
            if sightings := [*self._best.get(where, {}).values(), *unlisted.get(where, ())]:
                self._encode(where, frame, sightings, frame_bytes(expected))

    def read_missing(self, objects: Sequence[FoundObject]) -> Iterator[None]:
        """Yield after each frame, so that the caller can stop."""
        self._store()
        wanted, shown = _by_frame(_ranked(objects)), self._shown(objects)
        most_bytes = frame_bytes(len(shown))
        lacking: dict[Footage, list[_Where]] = defaultdict(list)
        for where, sightings in sorted(wanted.items()):
            if self._uncut(sightings) or (where in shown and self._lacks(where, most_bytes)):
                lacking[self._footage[where[0]]].append(where)
        for footage, places in lacking.items():
            with suppress(UavdetError, OSError):  # the file has gone; its objects still count
                for where, frame in footage.again(places):
                    self._store()
                    self._encode(where, frame, wanted[where], most_bytes)
                    yield

    def with_crops(self, objects: Sequence[FoundObject]) -> list[FoundObject]:
        self._store()
        return [self._with_crop(found) for found in objects]

    def frame_of(self, sighting: Sighting) -> Reduced | None:
        stored = self._journal.image(self._frame_key(_where(sighting)))
        return Reduced(stored[0], tuple(stored[1]["size"])) if stored else None

    def drop_others(self, objects: Sequence[FoundObject]) -> None:
        crops = (self._crop_key(found.best) for found in objects)
        self._journal.keep_images({*crops, *map(self._frame_key, self._shown(objects))})

    def close(self) -> None:
        self._encoder.shutdown()

    def _note(self, id_: int, sighting: Sighting | None) -> None:
        if before := self._best_in.pop(id_, None):
            del self._best[before][id_]
            if not self._best[before]:
                del self._best[before]
        if sighting:
            where = self._best_in[id_] = _where(sighting)
            self._best.setdefault(where, {})[id_] = sighting

    def _shown(self, objects: Sequence[FoundObject]) -> set[_Where]:
        return {*[*_by_frame(_ranked(objects))][:MAX_FRAMES]}

    def _with_crop(self, found: FoundObject) -> FoundObject:
        if (stored := self._journal.image(self._crop_key(found.best))) is None:
            return found
        return replace(found, best=replace(found.best, crop=stored[0], crop_xyxy=tuple(stored[1])))

    def _uncut(self, sightings: Iterable[Sighting]) -> dict[str, Sighting]:
        is_held = self._journal.has_image
        return {key: each for each in sightings if not is_held(key := self._crop_key(each))}

    def _lacks(self, where: _Where, most_bytes: int) -> bool:
        facts = self._journal.image_facts(self._frame_key(where))
        return not facts or facts["most_bytes"] < _TOO_SMALL * min(most_bytes, _AMPLE_BYTES)

    def _encode(
        self, where: _Where, frame: Frame, sightings: list[Sighting], most_bytes: int
    ) -> None:
        uncut, needs_frame = self._uncut(sightings), self._lacks(where, most_bytes)
        frame_key = self._frame_key(where)
        side_px = MAX_SIDE_PX if self._footage[where[0]].is_stills else _VIDEO_SIDE_PX
        facts = {"size": (frame.width, frame.height), "most_bytes": most_bytes}

        def encode() -> list[Image]:
            bgr = bgr_of(frame)
            cut = Cutter(Frame(bgr)).cut
            images: list[Image] = [(key, *cut(each.xyxy)) for key, each in uncut.items()]
            if needs_frame:
                images.append((frame_key, reduced(bgr, most_bytes, side_px), facts))
            return images

        if uncut or needs_frame:
            self._encoding.append(self._encoder.submit(encode))

    def _store(self) -> None:
        encoding, self._encoding = self._encoding, []
        self._journal.add_images(image for each in encoding for image in each.result())

    def _frame_key(self, where: _Where) -> str:
        return f"{self._footage[where[0]].frame_key(*where)}:frame"

    def _crop_key(self, sighting: Sighting) -> str:
        frame_key = self._footage[sighting.source].frame_key(*_where(sighting))
        return "{}:{:.0f},{:.0f},{:.0f},{:.0f}".format(frame_key, *sighting.xyxy)


def _where(sighting: Sighting) -> _Where:
    return sighting.source, sighting.frame_number


def _ranked(objects: Sequence[FoundObject]) -> list[Sighting]:
    return [found.best for found in sorted(objects, key=lambda found: (-found.score, found.id))]


def _by_frame(sightings: Iterable[Sighting]) -> dict[_Where, list[Sighting]]:
    found: dict[_Where, list[Sighting]] = {}
    for each in sightings:
        found.setdefault(_where(each), []).append(each)
    return found
