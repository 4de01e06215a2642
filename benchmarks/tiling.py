"""Tiling on 4K mosaics of labelled images, beside the images one by one and beside SAHI.

./run python benchmarks/tiling.py accuracy DATA [--layout full]
./run python benchmarks/tiling.py time DATA [--layout full]
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
from mosaics import CELLS, HEIGHT, WIDTH, mosaics
from numpy.typing import NDArray
from sahi.models.base import DetectionModel
from sahi.predict import POSTPROCESS_NAME_TO_CLASS, get_sliced_prediction
from sahi.prediction import ObjectPrediction

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.evaluation.predictions import SCORE_FLOOR
from uavdet_ros.perception.backend import Level
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import MAX_BOXES_WITH_TILES, Detector, Settings
from uavdet_ros.perception.frame import Frame

SAHI_DEFAULT = ("GREEDYNMM", "IOS", 0.5)
SAHI_MERGES = (
    SAHI_DEFAULT,
    ("GREEDYNMM", "IOU", 0.55),
    *(("NMS", "IOU", limit) for limit in (0.45, 0.55, 0.65)),
    ("NMS", "IOS", 0.9),
)
NO_MERGE = ("NMS", "IOU", 2.0)


class Sahi(DetectionModel):
    """SAHI on the detector's own tiles. Each slice gets uavdet's resizing, network and NMS."""

    def __init__(self, tiled: Detector, threshold: float) -> None:
        super().__init__(confidence_threshold=threshold, device="cpu", load_at_init=False)
        grid = tiled.tiles.lay_out(WIDTH, HEIGHT, tiled.input_size)
        self._detector = Detector(tiled.backend, tiled.info, grid.size)
        self._tiles = grid.rectangles()[1:].tolist()

    def perform_inference(self, image: NDArray[np.uint8]) -> None:
        settings = Settings(self.confidence_threshold, max_boxes=MAX_BOXES_WITH_TILES)
        self._found = self._detector.detect(Frame(image, "rgb"), settings).detections

    def _create_object_prediction_list_from_original_predictions(
        self, shift_amount_list: Any, full_shape_list: Any
    ) -> None:
        shift, shape = (np.ravel(each).tolist() for each in (shift_amount_list, full_shape_list))
        found, names = self._found, self._detector.info.class_names
        rows = zip(found.xyxy.tolist(), found.scores.tolist(), found.classes.tolist(), strict=True)
        self._object_prediction_list_per_image = [
            [
                ObjectPrediction(box, kind, names[kind], None, value, shift, shape)
                for box, value, kind in rows
            ]
        ]

    @contextmanager
    def same_tiles(self) -> Iterator[None]:
        with patch("sahi.slicing.get_slice_bboxes", lambda **_: self._tiles):
            yield

    def predict(self, rgb: NDArray[np.uint8], merge: tuple[str, str, float]) -> Any:
        return get_sliced_prediction(
            rgb,
            self,
            postprocess_type=merge[0],
            postprocess_match_metric=merge[1],
            postprocess_match_threshold=merge[2],
            force_postprocess_type=True,
            verbose=0,
        ).object_prediction_list


def as_detections(objects: Sequence[Any]) -> Detections:
    xyxy = np.reshape([each.bbox.to_xyxy() for each in objects], (-1, 4))
    return Detections(xyxy, [o.score.value for o in objects], [o.category.id for o in objects])


def accuracy(data: LabelledSet, tiled: Detector, layout: str) -> None:
    def report(name: str, truths: Sequence[LabelledImage], found: Sequence[Detections]) -> None:
        scores = score(truths, found, data.class_names)
        print(f"{name:40} {scores.ap50:6.2f} {scores.ap:6.2f}", flush=True)

    floor = Settings(SCORE_FLOOR, max_boxes=tiled.max_boxes)
    whole = Detector(tiled.backend, tiled.info, tiled.input_size)
    print(f"{'':40} {'AP50':>6} {'AP':>6}")
    frames = (Frame(cv2.imread(str(image.path))) for image in data.images)
    report("one by one", data.images, [whole.detect(each, floor).detections for each in frames])

    sahi, truths, found = Sahi(tiled, SCORE_FLOOR), [], defaultdict(list)
    seamless = Detector(tiled.backend, tiled.info, WIDTH)
    for bgr, truth in mosaics(data.images, layout):
        truths.append(truth)
        found["mosaics, no tiles"].append(whole.detect(Frame(bgr), floor).detections)
        found["mosaics, no tiles, full size"].append(seamless.detect(Frame(bgr), floor).detections)
        found["mosaics, tiles"].append(tiled.detect(Frame(bgr), floor).detections)
        with sahi.same_tiles():
            objects = sahi.predict(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), NO_MERGE)
        from_whole = set(map(id, sahi.object_prediction_list))  # its last pass
        choices = {"": objects, ", tiles only": [o for o in objects if id(o) not in from_whole]}
        for (kind, metric, limit), (which, chosen) in product(SAHI_MERGES, choices.items()):
            # Merging rewrites the list that it is given.
            merged = POSTPROCESS_NAME_TO_CLASS[kind](limit, metric, False)(list(chosen))
            found[f"SAHI, {kind} {metric} {limit}{which}"].append(as_detections(merged))
    for name, detections in found.items():
        report(name, truths, detections)


def outside_network(data: LabelledSet, tiled: Detector, layout: str) -> None:
    """Both get the same RGB array and the model's threshold, in turns."""
    run = tiled.backend.run
    marks: list[tuple[float, float]] = []  # at the start and end of a frame and of each run

    def mark() -> None:
        marks.append((process_time(), perf_counter()))

    def timed_run() -> list[Level]:
        mark()
        levels = run()
        mark()
        return levels

    sahi = Sahi(tiled, tiled.info.score_threshold)
    contenders: dict[str, Callable[[NDArray[np.uint8]], Any]] = {
        "uavdet": lambda rgb: tiled.detect(Frame(rgb, "rgb")).detections,
        "SAHI, its default merge": lambda rgb: sahi.predict(rgb, SAHI_DEFAULT),
        "SAHI, NMS": lambda rgb: sahi.predict(rgb, ("NMS", "IOU", 0.55)),
    }
    rows = defaultdict(list)
    with patch.object(tiled.backend, "run", timed_run), sahi.same_tiles():
        for bgr, _ in mosaics(data.images, layout):
            rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
            for name, contender in contenders.items():
                marks.clear()
                mark()
                boxes = len(contender(rgb))
                mark()
                spans_ms = np.diff(marks, axis=0) * 1e3
                rows[name].append([*spans_ms[::2].sum(axis=0), spans_ms[1::2, 1].sum(), boxes])
    print(f"{'medians':24} outside the network, ms: processor, clock; network ms; boxes")
    for name, values in rows.items():
        print(f"{name:24}", *(f"{value:9.1f}" for value in np.median(values, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("accuracy", "time"))
    parser.add_argument("data", type=Path, help="a labelled data set with VisDrone's classes")
    parser.add_argument("--layout", choices=CELLS, default="centred")
    arguments = parser.parse_args()
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
    tiled = open_detector(Choice(variant="uavdet-n", tiles="auto"), print)
    measure = accuracy if arguments.what == "accuracy" else outside_network
    measure(read_labelled(arguments.data), tiled, arguments.layout)


if __name__ == "__main__":
    main()
