"""Scores models in towns, at sea, in thermal images, close up, turned and among rocks.

    ./run python benchmarks/anywhere.py uavdet-n uavdet-thermal runs/mine

docs/model-card.md gives the figures, and says where the sets come from.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from common import ROOT, progress, save, show

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.datasets.bag_boxes import as_truth, read_box_topic
from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.matching import close_pairs, greedy
from uavdet_ros.evaluation.metrics import crowd_share, score
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.sources import open_source
from uavdet_ros.model.catalogue import VARIANTS
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Detector, Settings
from uavdet_ros.perception.frame import Frame, decode_image
from uavdet_train.data.crops import labels_in_view
from uavdet_train.data.frames import read_frames
from uavdet_train.training.start import find_weights
from uavdet_train.training.validation import detector_of
from uavdet_train.weights import load_weights

# Names in one group are scored as one class, whichever of them the set or the model uses.
PEOPLE = [{"pedestrian", "people", "person", "swimmer"}]
CARS = [{"car", "van"}]
VEHICLES = [{"car", "van", "truck", "bus", "minibus", "other-vehicle"}]
CLOSE_UPS = 30

Groups = Sequence[set[str]]
Views = Iterator[tuple[LabelledImage, Frame]]


class Test(NamedTuple):
    data: LabelledSet
    views: Callable[[LabelledSet], Views]
    rows: dict[str, Groups]


def as_they_are(data: LabelledSet) -> Views:
    return ((image, decode_image(image.path.read_bytes())) for image in data.images)


def turned(data: LabelledSet) -> Views:
    """By 90° anticlockwise."""
    for image, frame in as_they_are(data):
        xyxy = image.xyxy[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, image.width) * 2
        upright = LabelledImage(image.path, image.height, image.width, xyxy, image.classes)
        yield upright, Frame(cv2.rotate(frame.to_bgr(), cv2.ROTATE_90_COUNTERCLOCKWISE))


def inverted(data: LabelledSet) -> Views:
    return ((image, Frame(255 - frame.to_bgr())) for image, frame in as_they_are(data))


def in_16_bits(data: LabelledSet) -> Views:
    """As a narrow band of raw counts, which the detector stretches."""
    for image, frame in as_they_are(data):
        yield image, Frame(7000 + 4 * frame.to_bgr()[..., 0].astype(np.uint16), "mono")


def close_ups(data: LabelledSet, size: tuple[int, int], share: float) -> Views:
    """In the images with the tallest people, that person enlarged to `share` of a frame's height.

    Others who are mostly in view count too; those cut off are ignored.
    """
    group = places(data.class_names, PEOPLE)
    heights = {i: (i.xyxy[:, 3] - i.xyxy[:, 1]) * (group[i.classes] == 0) for i in data.images}
    for image in sorted(heights, key=lambda image: -heights[image].max(initial=0))[:CLOSE_UPS]:
        box, scale = image.xyxy[heights[image].argmax()], share * size[1] / heights[image].max()
        shift = np.divide(size, 2) - (box[:2] + box[2:]) / 2 * scale
        shift = shift.clip(size - np.multiply((image.width, image.height), scale), 0)
        matrix = np.column_stack([np.eye(2) * scale, shift + (scale - 1) / 2])
        bgr = cv2.warpAffine(decode_image(image.path.read_bytes()).to_bgr(), matrix, size)
        xyxy, numbers, cut = labels_in_view(image, scale, shift, size)
        cut_as = np.full(len(cut), group.argmax(), np.int32)
        yield (
            LabelledImage(image.path, *size, xyxy, image.classes[numbers], cut, cut_as),
            Frame(bgr),
        )


def demo_truth() -> LabelledSet:
    flight = ROOT / "assets/demo-flight"
    frames = open_source(str(flight)).survey()
    return as_truth(read_box_topic(Bag(flight), "/ground_truth"), frames, str(flight))


def demo_frames(data: LabelledSet) -> Views:
    return zip(data.images, (each.frame for each in open_source(data.name)), strict=True)


def tests(folder: Path) -> list[Test]:
    town = read_labelled(folder / "visdrone/val")
    manipal, heat, sea, cars = (
        read_labelled(folder / "elsewhere" / name)
        for name in ("manipal", "hit-uav", "seadronessee", "aerial-cars")
    )
    rocks = read_frames(folder / "flights/brighton-beach")
    each_class = [{name} for name in town.class_names]
    close, warm = (
        partial(close_ups, size=s, share=n) for s, n in (((1280, 720), 0.5), ((640, 512), 0.2))
    )
    return [
        Test(town, as_they_are, {"val-146": each_class, "val-146, people": PEOPLE}),
        Test(town, close, {"val-146, people close up": PEOPLE}),
        Test(manipal, as_they_are, {"manipal, people": PEOPLE}),
        Test(manipal, turned, {"manipal turned, people": PEOPLE}),
        Test(heat, as_they_are, {"hit-uav, people": PEOPLE, "hit-uav, cars": CARS}),
        Test(heat, inverted, {"hit-uav black-hot, people": PEOPLE}),
        Test(heat, in_16_bits, {"hit-uav in 16 bits, people": PEOPLE}),
        Test(heat, warm, {"hit-uav, people close up": PEOPLE}),
        Test(sea, as_they_are, {"seadronessee, swimmers": PEOPLE}),
        Test(cars, as_they_are, {"aerial-cars, vehicles": VEHICLES}),
        Test(demo_truth(), demo_frames, {"demo, people": PEOPLE}),
        Test(rocks, as_they_are, {"brighton-beach, people": PEOPLE}),
    ]


def places(names: Sequence[str], groups: Groups) -> np.ndarray:
    """Each name's group, or -1. The last place serves regions ignored for every class."""
    numbers = {name: number for number, group in enumerate(groups) for name in group}
    return np.array([*(numbers.get(name.lower(), -1) for name in names), -1], np.int32)


def figures(
    results: list[tuple[LabelledImage, Detections]],
    true_as: np.ndarray,
    found_as: np.ndarray,
    threshold: float,
) -> dict[str, float]:
    """AP under the COCO protocol, and what is found and falsely found at the threshold."""
    truths, detections, hits, alarms = [], [], 0, 0
    for image, found in results:
        kept, classes = true_as[image.classes] >= 0, found_as[found.classes]
        truth = replace(
            image,
            xyxy=image.xyxy[kept].astype(np.float32),
            classes=true_as[image.classes[kept]],
            ignored_classes=true_as[image.ignored_classes],
        )
        truths.append(truth)
        detections.append(Detections(found.xyxy, found.scores, classes)[classes >= 0])
        sure = detections[-1][detections[-1].scores >= threshold]
        pairs = close_pairs(sure.xyxy, truth.xyxy, 0.5)
        pairs = pairs.where(sure.classes[pairs.detection] == truth.classes[pairs.truth])
        right = pairs.detection[greedy(pairs.detection, pairs.truth)]
        hits += len(right)
        alarms += int((np.delete(crowd_share(truth, sure), right) < 0.5).sum())
    row = {"false": alarms, "false per image": alarms / len(results)}
    if not (objects := sum(len(truth.xyxy) for truth in truths)):
        return row
    names = [str(number) for number in range(true_as.max() + 1)]
    scores = score(truths, detections, names)
    row["AP50 at threshold"] = score(
        truths, [d[d.scores >= threshold] for d in detections], names
    ).ap50
    return {"AP50": scores.ap50, "AP": scores.ap, "recall %": 100 * hits / objects, **row}


def open_model(name: str, input_size: int) -> Detector:
    if name in VARIANTS or name.endswith(".onnx"):
        choice = Choice(variant=name) if name in VARIANTS else Choice(model=name)
        return open_detector(replace(choice, input_size=input_size), progress)
    network, description = load_weights(find_weights(name))
    return detector_of(network, description, (input_size / description.input_size) or 1)


def score_model(detector: Detector, chosen: list[Test]) -> dict[str, dict[str, float]]:
    info, faint, rows = detector.info, Settings(score_threshold=0.001), {}
    for data, views, groups_by_row in chosen:
        progress(", ".join(groups_by_row))
        results = [(i, detector.detect(frame, faint).detections) for i, frame in views(data)]
        for name, groups in groups_by_row.items():
            true_as, found_as = places(data.class_names, groups), places(info.class_names, groups)
            if set(found_as) >= set(range(len(groups))):
                rows[name] = figures(results, true_as, found_as, info.score_threshold)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", help="variants, model files, runs or weights files")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--only", nargs="+", default=[""], help="rows with one of these words")
    parser.add_argument("--input-size", type=int, default=0)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here too")
    options, everything = parser.parse_args(), {}
    try:
        chosen = [
            test
            for test in tests(options.data)
            if any(word in row for word in options.only for row in test.rows)
        ]
        for name in options.models:
            detector = open_model(name, options.input_size)
            everything[name] = score_model(detector, chosen)
            show(f"{name}, threshold {detector.info.score_threshold}", everything[name])
            detector.close()
    except UavdetError as error:
        sys.exit(str(error))
    save(everything, options.json)


if __name__ == "__main__":
    main()
