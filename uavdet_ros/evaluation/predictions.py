"""What a detector said about each frame: run now, saved in a folder, or recorded in the bag."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uavdet_ros.datasets.bag_boxes import read_box_topic
from uavdet_ros.datasets.predictions import read_predictions
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.eval_set import EvalSet
from uavdet_ros.evaluation.latency import describe_latency
from uavdet_ros.media.source import SourceFrame
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Detector, Settings
from uavdet_ros.perception.tiling import NO_TILES

SCORE_FLOOR = 0.001  # average precision needs the whole curve
_STAGES = ("prepare", "network", "merge")
_FIRST_TIMED, _THEN_TIMED_EVERY = 20, 10
_LONGEST_DELAY_MS = 60_000


@dataclass
class Predictions:
    origin: str
    class_names: tuple[str, ...]
    by_frame: dict[str, Detections]
    lists_every_class: bool = True  # False: class_names are only those that turned up
    threshold: float | None = None  # where the detector is meant to operate
    latency_ms: dict[str, Any] | None = None


def is_timed(index: int, whole_curve: bool) -> bool:
    return not whole_curve or index < _FIRST_TIMED or index % _THEN_TIMED_EVERY == 0


def run_detector(
    detector: Detector, frames: Iterable[SourceFrame], threshold: float | None, whole_curve: bool
) -> Predictions:
    """Time frames at the threshold, as they would fly. `whole_curve` keeps weaker boxes too.

    Those take the network longer, so a frame that is timed then runs twice, and only some are.
    """
    backend, info = detector.backend, detector.info
    threshold = info.score_threshold if threshold is None else threshold
    flying, floor = Settings(threshold), Settings(min(threshold, SCORE_FLOOR))
    by_frame, times_ms, last_shape = {}, [], None
    for index, (name, frame, _) in enumerate(frames):
        shape = detector.input_shape(frame)
        if shape != last_shape:
            # A new shape may have the network compiled again, which a camera pays only once.
            detector.detect(frame, flying)
        last_shape = shape
        if is_timed(index, whole_curve):
            result = detector.detect(frame, flying)
            times_ms.append((result.prepare_ms, result.network_ms, result.merge_ms))
        by_frame[name] = (detector.detect(frame, floor) if whole_curve else result).detections
    latency = describe_latency(np.sum(times_ms, axis=1), "decoded frame to boxes")
    latency["stages"] = dict(zip(_STAGES, np.median(times_ms, axis=0).tolist(), strict=True))
    origin = f"{info.variant}, {backend.name} {backend.precision}, input {detector.input_size}"
    origin += "" if detector.tiles == NO_TILES else f", tiles {detector.tiles}"
    return Predictions(origin, info.class_names, by_frame, threshold=threshold, latency_ms=latency)


def saved_predictions(folder: Path, eval_set: EvalSet) -> Predictions:
    if eval_set.truth is None:
        raise UavdetError(f"{eval_set.name} has no truth to score predictions against; give labels")
    names, found = read_predictions(folder, eval_set.truth)
    frames = [str(image.path) for image in eval_set.truth.images]
    if missing := len(frames) - len(found):
        eval_set.note(
            f"{missing} of {len(frames)} images have no prediction file, so they count as having "
            "no detections"
        )
    by_frame = {name: found.get(name, Detections.empty()) for name in frames}
    return Predictions(f"predictions in {folder}", names, by_frame)


def recorded_predictions(eval_set: EvalSet) -> Predictions:
    """Only the frames that were processed are scored."""
    assert eval_set.bag
    log = read_box_topic(eval_set.bag, eval_set.detections_topic)
    by_frame = {frame.name: boxes for frame, boxes in log.for_frames(eval_set.frames).items()}
    eval_set.note(*log.problems)
    if unprocessed := len(eval_set.frames) - len(by_frame):
        eval_set.note(
            f"{unprocessed} of {len(eval_set.frames)} frames were not processed, so they are not "
            "scored"
        )
    delays_ms = np.array([(at - stamp) / 1e6 for stamp, at in log.arrival_ns.items()])
    # The camera's clock may not be the recorder's, and then the difference means nothing.
    one_clock = delays_ms.min() > 0 and np.median(delays_ms) < _LONGEST_DELAY_MS
    latency = describe_latency(delays_ms, "header stamp to recording") if one_clock else None
    origin = f"recorded on {log.topic}"
    return Predictions(origin, log.class_names, by_frame, False, threshold=0, latency_ms=latency)
