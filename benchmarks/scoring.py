"""How fast `uavdet eval` scores, beside pycocotools, and how it grows with a bag's length.

./run python benchmarks/scoring.py speed DATA
./run python benchmarks/scoring.py bags DATA [options of uavdet eval]
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import chain, cycle, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.datasets.to_bag import write_frames
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.evaluation.protocols import PROTOCOLS
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.sources import ImageSource
from uavdet_ros.perception.detections import Detections

IMAGES, BOXES = 548, 500


def guesses(image: LabelledImage, classes: int, random: np.random.Generator) -> Detections:
    """Boxes scattered around the true ones, a quarter of them given a class at random."""
    near = random.integers(len(image.xyxy), size=BOXES)
    sides = np.tile(image.xyxy[near, 2:] - image.xyxy[near, :2], 2)
    xyxy = image.xyxy[near] + sides * random.uniform(-0.4, 0.4, (BOXES, 4))
    other = random.integers(classes, size=BOXES)
    kinds = np.where(random.random(BOXES) < 0.25, other, image.classes[near])
    return Detections(xyxy, np.sort(random.random(BOXES))[::-1], kinds)


def pycocotools_ap(
    truths: Sequence[LabelledImage], found: Sequence[Detections], classes: int
) -> tuple[float, float]:
    """AP in percent, and the processor seconds of evaluate() and accumulate() alone."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    def as_coco(images: Sequence[LabelledImage] | Sequence[Detections]) -> COCO:
        rows: list[dict[str, object]] = []
        for index, each in enumerate(images):
            scores = getattr(each, "scores", np.ones(len(each.xyxy))).tolist()
            for box, kind, value in zip(each.xyxy.tolist(), each.classes, scores, strict=True):
                w, h = box[2] - box[0], box[3] - box[1]
                row = {"id": len(rows) + 1, "image_id": index, "category_id": int(kind)}
                row |= {"bbox": [*box[:2], w, h], "area": w * h, "iscrowd": 0, "score": value}
                rows.append(row)
        coco = COCO()
        coco.dataset = {
            "images": [{"id": index} for index in range(len(images))],
            "categories": [{"id": index} for index in range(classes)],
            "annotations": rows,
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        peer = COCOeval(as_coco(truths), as_coco(found), "bbox")
        peer.params.maxDets = [BOXES]
        started = time.process_time()
        peer.evaluate()
        peer.accumulate()
        seconds = time.process_time() - started
    precision = peer.eval["precision"][..., 0, 0]
    return 100 * precision[precision >= 0].mean(), seconds


def speed(data: LabelledSet) -> None:
    truths = list(islice(cycle(image for image in data.images if len(image.xyxy)), IMAGES))
    random, classes = np.random.default_rng(0), len(data.class_names)
    found = [guesses(image, classes, random) for image in truths]
    ap, peer_s = pycocotools_ap(truths, found, classes)
    print(f"{IMAGES} images of {BOXES} boxes, processor time")
    print(f"pycocotools  {peer_s:6.2f} s  AP {ap:.4f}")
    for protocol in PROTOCOLS:
        started = time.process_time()
        ap = score(truths, found, data.class_names, protocol).ap
        seconds = time.process_time() - started
        print(f"{protocol:12} {seconds:6.2f} s  AP {ap:.4f}  {peer_s / seconds:.0f} times as fast")


def bags(data: LabelledSet, options: list[str]) -> None:
    source = ImageSource(data.name, [image.path for image in data.images])
    for times in (1, 10):
        with TemporaryDirectory() as scratch:
            with BagWriter(Path(scratch, "bag")) as bag:
                count = write_frames(bag, chain(*repeat(source, times)), True, 10, data)
            command = [sys.executable, "-m", "uavdet_ros.cli.main", "eval", bag.path, *options]
            started = time.monotonic()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("uavdet eval failed")
            print(
                f"{count:5} frames: {time.monotonic() - started:6.1f} s, "
                f"{usage.ru_utime + usage.ru_stime:6.1f} s of processor, "
                f"peak {usage.ru_maxrss / 1024:.0f} MB"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("speed", "bags"))
    parser.add_argument("data", type=Path, help="a labelled data set")
    parser.add_argument("options", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
    data = read_labelled(arguments.data)
    if arguments.what == "speed":
        speed(data)
    else:
        bags(data, arguments.options)


if __name__ == "__main__":
    main()
