"""One source of a survey. Its frames come from the journal as far as that goes, then from disk."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.listing import Listed
from uavdet_ros.media.read_ahead import computed
from uavdet_ros.media.source import IsWanted, Source, SourceFrame, Warn
from uavdet_ros.media.sources import ImageSource
from uavdet_ros.perception.frame import Frame
from uavdet_ros.survey.journal import Entry, Journal, identity, key_of
from uavdet_ros.survey.odometry import are_consecutive, grey_of
from uavdet_ros.telemetry.dji.stills import read_still

_SEQUENCE_STEP_NS = 100_000_000
_SHORTEST_SEQUENCE, _PAIRS_TRIED = 10, 5
_FAULTS_NAMED = 3  # of one video's frames
_JUMP_FRAMES = 200  # beyond this, opening a video again is quicker than decoding on

Worker = Callable[[Frame], bytes]


class Task(NamedTuple):
    """Something that is worked out from pixels, and kept."""

    key: str
    workers: Callable[[], Sequence[Worker]]  # called only if there is a frame to work on
    rate_hz: float | None = None  # the most frames a second that it needs


class Shot(NamedTuple):
    source: str  # the video, bag or folder of consecutive frames; or the still itself
    entry: Entry
    frame: Frame | None  # None if the entry comes from the journal
    done: int  # how many of the footage's frames this makes


class Footage(ABC):
    is_stills = False  # no frame follows on from another

    def __init__(self, listed: Listed, journal: Journal, warn: Warn) -> None:
        self.listed, self.path = listed, Path(listed.text)
        self.name = str(listed.relative) if listed.relative.name else self.path.absolute().name
        self._journal, self._warn = journal, warn

    @property
    @abstractmethod
    def identity(self) -> str: ...

    @property
    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def shots(self, task: Task) -> Generator[Shot, None, None]: ...

    @abstractmethod
    def again(self, wanted: Sequence[tuple[str, int]]) -> Iterator[tuple[tuple[str, int], Frame]]:
        """Read these sources' frame numbers once more. They are in order."""

    @abstractmethod
    def frame_key(self, source: str, number: int) -> str: ...


class Images(Footage):
    """A folder's stills, or the frames of a video that were saved one by one."""

    def __init__(self, listed: Listed, journal: Journal, warn: Warn) -> None:
        super().__init__(listed, journal, warn)
        self.files = listed.stills
        self._keys = [identity([file]) for file in self.files]
        self._names = [str(listed.relative / file.name) for file in self.files]
        self._indices = {name: index for index, name in enumerate(self._names)}
        self.is_stills = not self._are_consecutive()

    @property
    def identity(self) -> str:
        return key_of(self._keys)

    @property
    def count(self) -> int:
        return len(self.files)

    def shots(self, task: Task) -> Generator[Shot, None, None]:
        keys = [key_of(task.key, each) for each in self._keys]
        due = {index for index, key in enumerate(keys) if not self._journal.count(key)}
        with closing(self._computed(sorted(due), task.workers)) as results:
            for index, key in enumerate(keys):
                frame, data = next(results) if index in due else (None, b"")
                if frame:
                    self._journal.add(key, Entry(0, 0, frame.width, frame.height, data))
                for entry in self._journal.entries(key):
                    if self.is_stills:
                        yield Shot(self._names[index], entry, frame, index + 1)
                    else:
                        entry = entry._replace(number=index, stamp_ns=index * _SEQUENCE_STEP_NS)
                        yield Shot(self.name, entry, frame, index + 1)

    def again(self, wanted: Sequence[tuple[str, int]]) -> Iterator[tuple[tuple[str, int], Frame]]:
        indices = [self._index(*each) for each in wanted]
        with closing(self._computed(indices, lambda: [lambda _: b""])) as results:
            for where, (frame, _) in zip(wanted, results, strict=True):
                if frame:
                    yield where, frame

    def frame_key(self, source: str, number: int) -> str:
        return self._keys[self._index(source, number)]

    def _index(self, source: str, number: int) -> int:
        return self._indices[source] if self.is_stills else number

    def _computed(
        self, indices: list[int], workers: Callable[[], Sequence[Worker]]
    ) -> Generator[tuple[Frame | None, bytes], None, None]:
        """Yield each file's frame and result; no frame for one that is named as bad."""
        files = [self.files[index] for index in indices]
        images = _if_any(ImageSource(self.name, files, self._warn))
        with closing(computed(images, workers())) as results:
            ready = None
            for file in files:
                ready = ready or next(results, None)
                if ready and ready[0].name == str(file):
                    yield ready[0].frame, ready[1]
                    ready = None
                else:
                    yield None, b""

    def _are_consecutive(self) -> bool:
        """Counted as stills, each car in a video's frames would be a hundred."""
        if len(self.files) < _SHORTEST_SEQUENCE:
            return False
        matches = 0
        for first in np.linspace(0, len(self.files) - 2, _PAIRS_TRIED).astype(int):
            pair = self.files[first : first + 2]
            if any(tags.place or tags.time_ns for tags in map(read_still, pair)):
                return False
            greys = (grey_of(each.frame) for each in _if_any(ImageSource("", pair, _ignore)))
            for before, after in pairwise(greys):
                if not are_consecutive(before, after):
                    return False
                matches += 1
        return matches > _PAIRS_TRIED / 2


class Recording(Footage):
    """A video or a bag."""

    def __init__(self, listed: Listed, journal: Journal, warn: Warn, topic: str) -> None:
        super().__init__(listed, journal, warn)
        self._topic = topic
        source = self.open(_ignore)  # so that one that is no use fails now
        self._count = source.count or 0
        self.length_s = self._count / source.rate_hz if source.rate_hz else 0.0  # 0 if unknown

    @cached_property
    def identity(self) -> str:
        return key_of(identity(self.listed.files), self._topic)

    @property
    def count(self) -> int:
        return self._count

    def open(self, warn: Warn) -> Source:
        return self.listed.open(warn, self._topic)

    def shots(self, task: Task) -> Generator[Shot, None, None]:
        key, journal, last = key_of(task.key, task.rate_hz, self.identity), self._journal, None
        is_finished, faults = journal.fact(key, (False, []))
        for last in journal.entries(key):
            yield Shot(self.name, last, None, last.number + 1)
        for fault in faults:
            self._warn(fault)
        if is_finished:
            return

        def take_fault(text: str) -> None:  # on the decoder's thread
            if text not in faults and (len(faults) < _FAULTS_NAMED or "#" not in text):
                faults.append(text)
                self._warn(text)

        source, saved = self.open(take_fault), len(faults)
        is_wanted = _thinning(task.rate_hz, last.stamp_ns if last else None)
        rest = source.frames_from(last.number + 1 if last else 0, is_wanted)
        with closing(computed(rest, task.workers())) as results:
            for each, data in results:
                size = each.frame.width, each.frame.height
                last = Entry(_number(each), each.stamp_ns or 0, *size, data)
                if saved < len(faults):
                    saved = len(faults)
                    journal.set_fact(key, (False, faults[:saved]))
                journal.add(key, last)
                yield Shot(self.name, last, each.frame, last.number + 1)
        if source.bad_frames > _FAULTS_NAMED:
            faults.append(f"{self.name}: more of its frames were bad, and were skipped")
            self._warn(faults[-1])
        # A card that was pulled out looks like a video that ends early, so that end is tried again.
        journal.set_fact(key, (not faults, faults))

    def again(self, wanted: Sequence[tuple[str, int]]) -> Iterator[tuple[tuple[str, int], Frame]]:
        source, at = self.open(_ignore), None
        frames: Iterator[SourceFrame] = iter(())
        for name, number in wanted:
            if at is None or (number - at > _JUMP_FRAMES and not self.is_bag):
                frames = source.frames_from(number)
            at = number
            found = next((each for each in frames if _number(each) >= number), None)
            if found and _number(found) == number:
                yield (name, number), found.frame

    @property
    def is_bag(self) -> bool:
        return bool(bag_files(self.path))

    def frame_key(self, source: str, number: int) -> str:
        return f"{self.identity}#{number}"


def _if_any(images: ImageSource) -> Iterator[SourceFrame]:
    with suppress(UavdetError):  # they are all bad, and each has been named
        yield from images


def _thinning(rate_hz: float | None, last_ns: int | None) -> IsWanted:
    """Want the first frame of each period. Stamps are rounded, so periods begin a little early."""

    def period(stamp_ns: int) -> int:
        return int((stamp_ns + 1_000_000) * (rate_hz or 0) // 10**9)

    def is_wanted(stamp_ns: int) -> bool:
        nonlocal last_ns
        if rate_hz and stamp_ns and last_ns is not None and period(stamp_ns) == period(last_ns):
            return False
        last_ns = stamp_ns
        return True

    return is_wanted


def _number(frame: SourceFrame) -> int:
    return int(frame.name.rpartition("#")[2])


def _ignore(_text: str) -> None:
    pass
