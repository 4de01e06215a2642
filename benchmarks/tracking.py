"""The tracker beside every tracker of the `trackers` package, on the same boxes.

./run python benchmarks/tracking.py score DATA    HOTA and IDF1 by TrackEval
./run python benchmarks/tracking.py tune DATA     searches the peers' settings again
./run python benchmarks/tracking.py speed         300 objects a frame

DATA has a folder for each VisDrone-MOT sequence, with truth.txt and detections.txt.
"""

import argparse
import json
import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import supervision
import trackers
from tracking_scores import RATE_HZ, TUNING, Clip, Followed, read_clip, score

from uavdet_ros.perception.detections import Detections
from uavdet_ros.tracking.tracker import Tracker

TUNED = Path(__file__).with_name("tracking_peers.json")
PEERS = [name for name in trackers.__all__ if name.endswith("Tracker")]
# One pass over these, keeping each change that helps. A peer takes the settings that it has.
SEARCH: list[list[dict[str, Any]]] = [
    [
        {"track_activation_threshold": start, "high_conf_det_threshold": high}
        for start, high in ((0.3, 0.3), (0.4, 0.3), (0.4, 0.4), (0.5, 0.5))
    ],
    [{"minimum_consecutive_frames": frames} for frames in (1, 2)],
    [
        {"minimum_iou_threshold": iou, "minimum_iou_threshold_first_assoc": iou}
        for iou in (0.05, 0.2, 0.3)
    ],
    [{"lost_track_buffer": frames} for frames in (60, 90)],
    [{"minimum_iou_threshold_second_assoc": 0.2}],
    [{"minimum_iou_threshold_unconfirmed_assoc": 0.1}],
    [{"buffer_ratio_first": 0.1, "buffer_ratio_second": 0.3}],
    [{"direction_consistency_weight": 0.05}],
]

Step = Callable[[Detections, int], Followed]


def ours() -> Step:
    tracker = Tracker()

    def step(boxes: Detections, stamp_ns: int) -> Followed:
        tracks = tracker.update(boxes, stamp_ns)
        return Followed(tracks.boxes.xyxy, tracks.ids)

    return step


def peer(name: str, settings: dict[str, Any], rate_hz: float = RATE_HZ) -> Step:
    tracker = getattr(trackers, name)(frame_rate=rate_hz, **settings)

    def step(boxes: Detections, _stamp_ns: int) -> Followed:
        found = tracker.update(
            supervision.Detections(boxes.xyxy, confidence=boxes.scores, class_id=boxes.classes)
        )
        tracked = found.tracker_id >= 0
        return Followed(found.xyxy[tracked], found.tracker_id[tracked])

    return step


def run(make: Callable[[], Step], clips: Sequence[Clip]) -> tuple[float, float]:
    followed = []
    for clip in clips:
        step = make()
        followed.append([step(frame.boxes, frame.stamp_ns) for frame in clip])
    return score(clips, followed)


def tune(clips: Sequence[Clip]) -> None:
    tuned = {}
    for name in PEERS:
        known = getattr(trackers, name).__init__.__code__.co_varnames
        best: dict[str, Any] = {}
        tried = {"{}": sum(run(lambda: peer(name, {}), clips))}  # noqa: B023
        for changes in SEARCH:
            for change in changes:
                trial = best | {key: value for key, value in change.items() if key in known}
                if (key := json.dumps(trial)) not in tried:
                    tried[key] = sum(run(lambda: peer(name, trial), clips))  # noqa: B023
            best = json.loads(max(tried, key=tried.__getitem__))
        print(f"{name}: {len(tried)} trials, {max(tried.values()) / 2:.1f}, {best}", flush=True)
        tuned[name] = best
    TUNED.write_text(json.dumps(tuned, indent=2) + "\n")


def contenders(rate_hz: float = RATE_HZ) -> Iterator[tuple[str, Callable[[], Step]]]:
    yield "uavdet", ours
    for name, tuned in json.loads(TUNED.read_text()).items():
        yield f"{name}, defaults", lambda name=name: peer(name, {}, rate_hz)
        yield f"{name}, tuned", lambda name=name, tuned=tuned: peer(name, tuned, rate_hz)


def crowd(objects: int, frames: int) -> list[Detections]:
    """Small objects, a third of them moving, under a swaying camera. A tenth are missed."""
    random = np.random.default_rng(0)
    centres = random.uniform((0, 0), (1920, 1080), (objects, 2))
    sizes = random.uniform(8, 40, (objects, 2))
    speeds = random.normal(0, 1, (objects, 2)) * (random.random((objects, 1)) < 1 / 3)
    classes = random.integers(10, size=objects)
    made = []
    for index in range(frames):
        at = centres + speeds * index + 40 * np.sin(index / 20) + random.normal(0, 0.5, sizes.shape)
        xyxy = np.hstack([at - sizes / 2, at + sizes / 2])
        boxes = Detections(xyxy, random.uniform(0.4, 0.95, objects), classes)
        made.append(boxes[random.permutation(objects)[: round(objects * 0.9)]])
    return made


def speed(boxes: int) -> None:
    frames = crowd(round(boxes / 0.9), 100)
    steps = {name: make() for name, make in contenders()}
    times: dict[str, list[float]] = {name: [] for name in steps}
    for index, frame in enumerate(frames):
        for name, step in steps.items():
            started = time.process_time()
            step(frame, round(index * 1e9 / RATE_HZ))
            times[name].append(time.process_time() - started)
    print(f"{boxes} boxes a frame, median processor time; load {os.getloadavg()[0]:.1f}")
    for name, seconds in times.items():
        print(f"{name:28} {np.median(seconds) * 1e3:6.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("score", "tune", "speed"))
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--every", type=int, default=1, help="use one frame in so many")
    parser.add_argument("--boxes", type=int, default=300, help="in a frame, for speed")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers ask for images, which this data lacks
    if arguments.what == "speed":
        return speed(arguments.boxes)
    if arguments.data is None:
        parser.error(f"{arguments.what} needs DATA")
    tuning = arguments.what == "tune"
    folders = [path for path in sorted(arguments.data.iterdir()) if (path.name in TUNING) == tuning]
    clips = [read_clip(folder)[:: arguments.every] for folder in folders]
    print(", ".join(folder.name for folder in folders))
    if tuning:
        return tune(clips)
    for name, make in contenders(RATE_HZ / arguments.every):
        print("{:28} HOTA {:.1f}  IDF1 {:.1f}".format(name, *run(make, clips)), flush=True)


if __name__ == "__main__":
    main()
