"""Running the detector, and the tracker if it is wanted, on each source in turn."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.backends.choice import Plan
from uavdet_ros.backends.side_by_side import open_side_by_side
from uavdet_ros.cli.console import say, with_progress
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.listing import Listed, frames_at_once
from uavdet_ros.media.read_ahead import computed
from uavdet_ros.media.source import Source, SourceFrame
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Detector, Result, Settings
from uavdet_ros.perception.frame import Frame
from uavdet_ros.telemetry.dji.stills import read_still
from uavdet_ros.tracking.weak import threshold_of, with_weak_boxes

DEFAULT_RATE_HZ = 10.0
_EXIF_STEP_S = 1.0  # a still's time is in whole seconds


class Processed(NamedTuple):
    listed: Listed
    source: Source
    each: SourceFrame
    time_s: float | None
    stamp_ns: int  # its own, or one made up from the rate
    detections: Detections  # above the threshold
    shown: Detections  # those, or the tracks
    ids: NDArray[np.int64] | None


class Run:
    """Goes through the sources. One that fails is reported, and the next is read."""

    def __init__(
        self,
        listed: list[Listed],
        plan: Plan,
        settings: Settings,
        track: bool,
        image_topic: str,
        wait_s: float,
        in_full: bool,
    ) -> None:
        self._listed, self._plan, self._settings, self._track = listed, plan, settings, track
        self._image_topic, self._wait_s, self._in_full = image_topic, wait_s, in_full
        self._bad_frames: dict[int, int] = {}
        self.done = self._boxes = self.failures = 0
        self.whole = False

    def frames(self, show_progress: bool) -> Generator[Processed, None, None]:
        with ExitStack() as stack:
            detectors: list[Detector] = []
            for number, listed in enumerate(self._listed):
                try:
                    source = listed.open(say, self._image_topic, self._wait_s)
                except (UavdetError, OSError) as error:
                    self._failed(listed, error)
                    continue
                with closing(source):
                    # Only now, so that a mistyped source does not wait for an engine's build.
                    detectors = detectors or open_side_by_side(
                        self._plan, say, frames_at_once(self._listed), stack
                    )
                    try:
                        yield from self._process(listed, source, detectors, show_progress)
                    finally:
                        self._bad_frames[number] = source.bad_frames
        if not self.done:
            raise UavdetError("no source has a frame that can be read; see the messages above")
        self.whole = True

    def count(self, frame: Processed) -> None:
        self.done, self._boxes = self.done + 1, self._boxes + len(frame.shown)
        # A live source has no end of its own, so its results are whole however it stops.
        self.whole = frame.source.live and frame.listed is self._listed[-1]

    def summary(self) -> str:
        bad = sum(self._bad_frames.values())
        sources = sum(len(each.named) or 1 for each in self._listed)
        return (
            f"{self._boxes} detections in {self.done} frames"
            + (f"; {bad} bad frames skipped" if bad else "")
            + (f"; {self.failures} of {sources} sources failed" if self.failures else "")
            + ("" if self.whole else "; the run stopped early, so the results are partial")
        )

    def _process(
        self, listed: Listed, source: Source, detectors: list[Detector], show_progress: bool
    ) -> Iterator[Processed]:
        detector = detectors[0]
        source.input_size = None if self._in_full and not source.stills else detector.decode_size
        tracker, settings, threshold = None, self._settings, threshold_of(detector, self._settings)
        if self._track:
            from uavdet_ros.tracking.tracker import Tracker  # its solvers take a while to import

            tracker, settings = Tracker(), with_weak_boxes(settings, threshold)
        workers = [partial(each.detect, settings=settings) for each in detectors]
        with closing(self._results(listed, source, workers)) as results:
            in_turn = with_progress(results, source.count) if show_progress else results
            paused_s, last_s = 0.0, None
            for done, (each, result) in enumerate(in_turn):
                time_s = _time_s(each, source)
                # Stills that were taken seconds apart are not neighbouring frames of a video.
                if source.stills and time_s and last_s and abs(time_s - last_s) > _EXIF_STEP_S:
                    paused_s += abs(time_s - last_s)
                last_s, counted_s = time_s, done / (source.rate_hz or DEFAULT_RATE_HZ)
                stamp_ns = each.stamp_ns or round((counted_s + paused_s) * 1e9)
                found = shown = result.detections
                ids = None
                if tracker:
                    shown, ids, _ = tracker.update(found, stamp_ns, threshold)
                    found = found[found.scores >= np.float32(threshold)]
                yield Processed(listed, source, each, time_s, stamp_ns, found, shown, ids)

    def _results(
        self, listed: Listed, source: Source, workers: Sequence[Callable[[Frame], Result]]
    ) -> Generator[tuple[SourceFrame, Result], None, None]:
        """An image that the user named is a source of its own. One in a folder is a frame."""
        unread, errors = set(listed.named), list[Exception]()

        def frames() -> Iterator[SourceFrame]:
            try:
                for each in source:
                    unread.discard(Path(each.name).name)
                    yield each
            except (UavdetError, OSError) as error:  # unlike the detector's, it ends one source
                errors.append(error)

        if source.live:  # its next frame should be the newest, so none is read ahead
            yield from ((each, workers[0](each.frame)) for each in frames())
        else:
            yield from computed(frames(), workers)
        if errors:
            self._failed(listed, errors[0], len(unread) or 1)
        else:
            self.failures += len(unread)

    def _failed(self, listed: Listed, error: Exception, sources: int = 1) -> None:
        if len(self._listed) == 1 and not self.done:
            raise error
        self.failures += sources
        if not listed.stills:  # each of which has been reported as a bad frame
            say(f"uavdet: {error}")


def _time_s(each: SourceFrame, source: Source) -> float | None:
    time_ns = (
        read_still(Path(each.name), check_edits=False).time_ns if source.stills else each.stamp_ns
    )
    if time_ns is None:
        return None
    if source.live:  # its stamps count from the machine's start, which would mean nothing later
        time_ns += time.time_ns() - time.monotonic_ns()
    return round(time_ns / 1e9, 6)
