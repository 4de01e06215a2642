"""What `uavdet detect` writes. Each file has a `.partial` name until the run is complete."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import chain, count
from pathlib import Path
from typing import TextIO

import cv2
import numpy as np

from uavdet_ros.cli.detect.run import DEFAULT_RATE_HZ, Processed
from uavdet_ros.datasets.frame_picker import FramePicker
from uavdet_ros.datasets.yolo_writer import YoloWriter
from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.media.image_files import read_image
from uavdet_ros.media.listing import Listed
from uavdet_ros.media.outputs import check_output_file, partial_path, unused
from uavdet_ros.media.source import Source
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.drawing import draw_detections
from uavdet_ros.tracking.trails import Trails

_STILLS_APART_S = 1.0


class JsonLines:
    """One line for each frame, in a file or on standard output."""

    def __init__(self, path: Path | None, class_names: Sequence[str]) -> None:
        self._path = path
        self._names = [json.dumps(name) for name in class_names]
        self._file: TextIO | None = None
        self._whole_bytes = 0

    def add(self, frame: Processed) -> None:
        line = self._line(frame)
        if self._path and not self._file:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = partial_path(self._path).open("w", encoding="ascii")
        print(line, file=self._file or sys.stdout, flush=True)
        self._whole_bytes += len(line) + 1

    def close(self, whole: bool) -> list[Path]:
        """Return what is left under a partial name."""
        if not (self._path and self._file):
            return []
        partial = partial_path(self._path)
        with suppress(OSError):  # each line was flushed, so only one that failed is left to fail
            self._file.close()
        with partial.open("r+b") as file:
            file.truncate(self._whole_bytes)
            os.fsync(file.fileno())
        if whole:
            partial.replace(self._path)
        elif self._whole_bytes:
            return [partial]
        partial.unlink(missing_ok=True)
        return []

    def _line(self, frame: Processed) -> str:
        """Formatted by hand: in a crowded frame json.dumps takes as long as a GPU's inference."""
        boxes, pixels = frame.shown, frame.each.frame
        ids = [""] * len(boxes) if frame.ids is None else [f', "id": {n}' for n in frame.ids]
        scores, corners = boxes.scores.astype(float).round(6), boxes.xyxy.astype(float).round(3)
        rows = zip(boxes.classes.tolist(), scores.tolist(), corners.tolist(), ids, strict=True)
        detections = ", ".join(
            f'{{"class": {self._names[index]}, "score": {score}, "xyxy": {xyxy}{id_}}}'
            for index, score, xyxy, id_ in rows
        )
        facts = {"source": frame.each.name, "width": pixels.width, "height": pixels.height}
        head = json.dumps({**facts, "time_s": frame.time_s})
        return f'{head[:-1]}, "detections": [{detections}]}}'


def annotated_files(folder: Path, listed: Sequence[Listed]) -> dict[str, Path]:
    """Where each still's, and each other source's, annotated copy goes. No two share a file."""
    if folder.exists() and not folder.is_dir():
        raise UavdetError(f"{folder} is a file; name a folder for the annotated images and video")
    check_output_file(folder / ".result")
    files: dict[str, Path] = {}
    taken: set[str] = set()

    def take(key: str, *wanted: Path, skip_existing: bool = False) -> None:
        numbered = (wanted[0].with_stem(f"{wanted[0].stem}-{n}") for n in count(2))
        for file in chain(wanted, numbered):
            names = {str(each).casefold() for each in (file, partial_path(file))}
            exists = os.path.lexists(file) or os.path.lexists(partial_path(file))
            if not (names & taken or (skip_existing and exists)):
                break
        taken.update(names)
        files[key] = unused(file)

    for each in listed:
        for still in each.stills:
            # Formats such as PGM cannot hold the colours.
            suffix = "" if still.suffix.lower() in (".jpg", ".jpeg", ".png") else ".png"
            take(str(still), folder / each.relative / f"{still.name}{suffix}")
        if each.live:  # it can never be read again, so every run's video stays
            take(each.text, folder / "live.mp4", skip_existing=True)
        elif not each.stills:
            file = folder / _named(each)
            take(each.text, file.with_suffix(".mp4"), file.with_name(f"{file.name}.mp4"))
    return files


def _named(listed: Listed) -> Path:
    """Its relative path, which is empty for a bag whose folder holds the other sources."""
    return listed.relative if listed.relative.name else Path(Path(listed.text).resolve().name)


class AnnotatedCopies:
    """Stills with their boxes drawn, and one video for each other source."""

    def __init__(self, files: dict[str, Path], class_names: Sequence[str]) -> None:
        self._files, self._names = files, class_names
        self._begun: list[Path] = []
        self._source: Source | None = None
        self._video = ExitStack()

    def add(self, frame: Processed) -> None:
        if frame.source is not self._source:
            self._begin(frame)
        name, pixels = frame.each.name, frame.each.frame
        if frame.source.stills and pixels.reduction > 1:  # decoded at a fraction of its size
            pixels = read_image(Path(name))
        bgr = pixels.to_bgr()
        if frame.ids is not None:
            self._trails.draw(bgr, frame.shown, frame.ids.astype("S"), frame.stamp_ns)
        draw_detections(bgr, frame.shown, self._names)
        if frame.source.stills:
            with atomic_path(partial_path(self._files[name])) as file:
                file.write_bytes(cv2.imencode(file.suffix, bgr)[1].tobytes())
            self._begun.append(self._files[name])
        else:
            self._writer.write(bgr, frame.each.stamp_ns)

    def close(self, whole: bool) -> list[Path]:
        """Return what is left under a partial name."""
        self._video.close()
        written = [file for file in self._begun if partial_path(file).exists()]
        for file in written if whole else ():
            partial_path(file).rename(unused(file))
        return [] if whole else [*map(partial_path, written)]

    def _begin(self, frame: Processed) -> None:
        self._video.close()
        self._source, self._trails = frame.source, Trails()
        if not frame.source.stills:
            from uavdet_ros.media.video_writer import VideoWriter

            file, rate_hz = self._files[frame.listed.text], frame.source.rate_hz or DEFAULT_RATE_HZ
            self._writer = self._video.enter_context(VideoWriter(partial_path(file), rate_hz))
            self._begun.append(file)


class Labels:
    """The frames that differ, with their boxes, as a YOLO set of the `chosen` classes."""

    def __init__(
        self, folder: Path, class_names: Sequence[str], chosen: Sequence[int], origin: str
    ) -> None:
        self.writer = YoloWriter(folder, [class_names[index] for index in chosen], origin)
        self._numbers = np.zeros(len(class_names), np.int32)
        self._numbers[list(chosen)] = range(len(chosen))
        self._picker = FramePicker()
        self._last: Processed | None = None

    def add(self, frame: Processed) -> None:
        last, self._last = self._last, frame
        if last is None or last.source is not frame.source:
            step_s = float("inf")
        elif frame.source.stills:
            step_s = _STILLS_APART_S
        else:
            step_s = abs(frame.stamp_ns - last.stamp_ns) / 1e9
        name, pixels, _ = frame.each
        if not self._picker.picks(pixels, step_s):
            return
        found = frame.detections
        boxes = Detections(found.xyxy, found.scores, self._numbers[found.classes])
        if frame.source.stills:
            stem = "-".join([*frame.listed.relative.parts, Path(name).stem])
        else:
            clip = "-".join(_named(frame.listed).with_suffix("").parts)
            stem = f"{clip}_{name.rpartition('#')[2]:0>6}"
        self.writer.add(stem, pixels, boxes, Path(name) if frame.source.stills else None)
