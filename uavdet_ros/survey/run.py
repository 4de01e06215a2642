"""A survey from start to end: each frame's boxes, their places, the objects and the results."""

import time
import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uavdet_ros.backends.choice import Plan
from uavdet_ros.backends.side_by_side import open_side_by_side
from uavdet_ros.errors import GpuLost, UavdetError
from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.geolocation.view import Noise
from uavdet_ros.media.listing import Listed, frames_at_once
from uavdet_ros.objects.inventory import Inventory
from uavdet_ros.objects.record import FoundObject
from uavdet_ros.objects.review.page import Notes
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Detector, Settings
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.tiling import Tiles
from uavdet_ros.survey.copies import without_copies
from uavdet_ros.survey.coverage import Trace
from uavdet_ros.survey.footage import Footage, Images, Recording, Shot, Task, Worker
from uavdet_ros.survey.journal import Journal, identity, key_of
from uavdet_ros.survey.notes import Notebook
from uavdet_ros.survey.options import Options
from uavdet_ros.survey.pictures import Pictures
from uavdet_ros.survey.poses import Poses
from uavdet_ros.survey.results import digests, set_aside, write_results
from uavdet_ros.telemetry.dji.subtitles import subtitles_beside
from uavdet_ros.tracking.weak import with_weak_boxes

_BOX = np.dtype([("xyxy", "<f4", 4), ("score", "<f4"), ("class", "<i4")])
_WRITE_EVERY_S, _WRITE_SHARE = 10.0, 0.02  # of the time, at most
_OFF_THE_GROUND = "some boxes are above the horizon, or where the lens's calibration does not reach"


class Progress(NamedTuple):
    doing: str
    done: int
    total: int


class Survey:
    """Go through `steps`, which may be left at any of them, then call `finish`."""

    def __init__(
        self,
        listed: Sequence[Listed],
        plan: Plan,
        options: Options,
        terrain: Terrain | None,
        journal: Journal,
        out: Path,
        say: Callable[[str], None],
    ) -> None:
        self.frames = self.reused = self.failures = 0
        self.is_whole = False
        self._plan, self._options, self._terrain = plan, options, terrain
        self._journal, self._out, self._say = journal, out, say
        info = plan.model.info
        self._threshold = info.score_threshold if options.score is None else options.score
        self._settings = with_weak_boxes(Settings(self._threshold), self._threshold)
        self._chosen = np.isin(info.class_names, options.classes or info.class_names)
        self._notebook, self._inventory = Notebook(say), Inventory()
        self._detectors: list[Detector] = []
        self._closing, self._frames_at_once = ExitStack(), frames_at_once(listed)
        self._traces: list[Trace] = []
        self._untimed: set[str] = set()  # sources whose frame rate is a guess
        listed = without_copies(listed, self._notebook.remark)
        self._footage = [footage for each in listed if (footage := self._open(each))]
        self._pictures = Pictures(journal, sum(each.count for each in self._footage))
        self._identity = self._identify()
        written, self._written_frames = journal.fact("written", (self._identity, 0))
        self._digests = journal.fact("digests", {})  # of the results that it may replace
        if written != self._identity:
            self._written_frames, self._digests = 0, {}
        self._write_at_s = 0.0

    def steps(self) -> Generator[Progress, None, None]:
        total, before = sum(each.count for each in self._footage), 0
        for footage in self._footage:
            try:
                with closing(self._survey(footage)) as steps:
                    for doing, done in steps:
                        yield Progress(doing, before + done, max(total, before + done))
            except _Fatal as error:
                raise error.args[0] from None
            except (UavdetError, OSError) as error:
                self._fail(footage.name, error)
            before += footage.count
        self.is_whole = True
        self._flush()
        for _ in self._pictures.read_missing(self._inventory.objects()):
            yield Progress("cutting crops", total, total)

    def finish(self) -> list[FoundObject] | None:
        """Write the results. Return None where those in the folder stay, as they go further."""
        if not self.frames or not (self.is_whole or self.frames >= self._written_frames):
            return None
        self._flush()
        return self._write()

    def close(self) -> None:
        self._pictures.close()
        self._closing.close()

    def _open(self, listed: Listed) -> Footage | None:
        remark = self._notebook.remark
        try:
            if listed.stills:
                return Images(listed, self._journal, remark)
            return Recording(listed, self._journal, remark, self._options.image_topic)
        except (UavdetError, OSError) as error:
            self._fail(listed.text, error)
            return None

    def _fail(self, name: str, error: Exception) -> None:
        self.failures += 1
        is_named = str(error).startswith(name)
        self._notebook.remark(f"skipped: {error}" if is_named else f"skipped {name}: {error}")

    def _identify(self) -> str:
        """All that decides which id an object gets, and so whether verdicts on them still hold."""
        if (folder := self._journal.fact("folder")) is None:
            self._journal.set_fact("folder", folder := str(uuid.uuid4()))
        videos = (each.path for each in self._footage if isinstance(each, Recording))
        beside = identity(filter(None, [self._options.terrain, *map(subtitles_beside, videos)]))
        sources = [each.identity for each in self._footage]
        options = replace(self._options, terrain=None)
        return key_of(folder, sources, beside, options, self._detector_key(""))

    def _detector_key(self, tiles: str) -> str:
        plan = self._plan
        return key_of(
            *(plan.model.sha256, plan.backend, plan.precision, plan.input_size),
            *(self._threshold, tiles),
        )

    def _survey(self, footage: Footage) -> Generator[tuple[str, int], None, None]:
        poses = Poses(footage, self._options, self._terrain, self._notebook.remark)
        if isinstance(footage, Images) and not footage.is_stills:
            self._untimed.add(footage.name)
            self._notebook.remark(
                f"{footage.name}: its images are tracked like the frames of a video"
            )
        if poses.needs_motion:
            with closing(poses.prepare()) as shots:
                yield from (("measuring the camera's motion", shot.done) for shot in shots)
        tiles = Tiles.parse(self._options.tiles or ("auto" if footage.listed.stills else "none"))
        key, rate_hz = self._detector_key(str(tiles)), self._options.rate_hz
        locator, trace = Locator(Noise()), Trace()
        self._traces.append(trace)
        with closing(footage.shots(Task(key, partial(self._workers, tiles), rate_hz))) as shots:
            for shot in shots:
                self._take(footage, shot, poses, locator, trace)
                if self.frames > self._written_frames and time.monotonic() > self._write_at_s:
                    self._write_so_far()
                yield "detecting" if shot.frame else "reading earlier results", shot.done

    def _workers(self, tiles: Tiles) -> list[Worker]:
        try:
            self._detectors = self._detectors or open_side_by_side(
                self._plan, self._say, self._frames_at_once, self._closing
            )
        except UavdetError as error:
            raise _Fatal(error) from None
        for detector in self._detectors:
            detector.tiles = tiles
        return [partial(self._detect, detector) for detector in self._detectors]

    def _detect(self, detector: Detector, frame: Frame) -> bytes:
        try:
            result = detector.detect(frame, self._settings)
        except GpuLost as error:
            raise _Fatal(error) from None
        found, rows = result.detections, np.zeros(len(result.detections), _BOX)
        rows["xyxy"], rows["score"], rows["class"] = found.xyxy, found.scores, found.classes
        is_crowded = result.saturated and found.scores.min(initial=1) >= self._threshold
        return bytes([bool(is_crowded)]) + rows.tobytes()

    def _take(
        self, footage: Footage, shot: Shot, poses: Poses, locator: Locator, trace: Trace
    ) -> None:
        entry, names, threshold = shot.entry, self._plan.model.info.class_names, self._threshold
        rows = np.frombuffer(entry.data, _BOX, offset=1)
        rows = rows[self._chosen[rows["class"]]]
        boxes = Detections(rows["xyxy"], rows["score"], rows["class"])
        placement, stamp_ns = poses.place(shot)
        view, fix = placement.view, placement.fix
        if entry.data[0]:
            crowded = "it has more objects in one frame than can be listed; try --tiles"
            placement = placement._replace(doubts=(*placement.doubts, crowded))
        if footage.is_stills:
            targets = locator.still(boxes, names, threshold, view)
        else:
            targets = locator.follow(boxes, names, stamp_ns, threshold, view)
        self._inventory.update(targets, names, stamp_ns, fix, shot.source, entry.number)
        positions = targets.places.position[targets.tracks.seen]
        if view and not placement.missing and np.isnan(positions).any():
            placement = placement._replace(missing=_OFF_THE_GROUND)
        self._notebook.take(shot.source, placement, footage.is_stills)
        trace.add(placement, None if footage.is_stills else stamp_ns)
        if self._pictures.hold(footage, shot):
            self._pictures.keep(*self._inventory.best_sightings(), is_last=footage.is_stills)
        self.frames, self.reused = self.frames + 1, self.reused + (shot.frame is None)

    def _flush(self) -> None:
        self._inventory.finish()
        self._pictures.keep(*self._inventory.best_sightings(), is_last=True)

    def _write_so_far(self) -> None:
        """After a kill or a power cut, the folder should still show what was found."""
        started_s = time.monotonic()
        try:
            self._write()
        except (UavdetError, OSError) as error:
            raise _Fatal(error) from None
        ended_s = time.monotonic()
        self._write_at_s = ended_s + max(_WRITE_EVERY_S, (ended_s - started_s) / _WRITE_SHARE)

    def _write(self) -> list[FoundObject]:
        objects = [
            replace(found, speed_mps=None) if found.best.source in self._untimed else found
            for found in self._pictures.with_crops(self._inventory.objects())
        ]
        notes = Notes(
            self._identity,
            [each.name for each in self._footage],
            f"{self._plan.model.info.variant}, at a score of {self._threshold:g} or more",
            self._notebook.unplaced,
            not self.is_whole,
            self._notebook.remarks,
        )
        flights = [each for trace in self._traces for each in trace.coverage()]
        if moved := set_aside(self._out, self._digests):
            self._say(
                "Moved the results that were edited, or that came from other sources or options, "
                f"to {moved[0].parent}: {', '.join(path.name for path in moved)}"
            )
        try:
            write_results(self._out, objects, flights, self._pictures.frame_of, notes)
        finally:
            self._digests = digests(self._out)
        self._journal.set_fact("digests", self._digests)
        self._journal.set_fact("written", (self._identity, self.frames))
        if self.is_whole or self.frames > self.reused:  # until then, later frames' may be held
            self._pictures.drop_others(objects)
        return objects


class _Fatal(Exception):
    """Carries an error that is not one source's fault, and would be every source's."""
