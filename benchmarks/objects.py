"""How many of the objects are false or double.

./run python benchmarks/objects.py tracks DATA [--tuning]    on the sequences of tracking.py
./run python benchmarks/objects.py laps FOLDER [--seeds N…]  two laps of a town in Gazebo
./run python benchmarks/objects.py speed                     a long flight over car parks

An object, or a track's id, stands for the true thing that its best sighting overlaps most. It is
false if there is none, and a double if another stands for that thing too.
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from common import show
from ground import (
    CHI_SQUARED_95,
    MOVING_M_S,
    NOISE,
    PEOPLE,
    VEHICLES,
    Moment,
    detect,
    disturbed,
    read_flight,
    recorded,
)
from tracking_scores import TUNING, Clip, Followed, outside, read_clip

from uavdet_ros.backends import choice
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.ground import LevelGround
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.view import Pose, View
from uavdet_ros.objects.inventory import Inventory
from uavdet_ros.objects.record import FoundObject
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.nms import box_iou
from uavdet_ros.tracking.tracker import DEFAULT_THRESHOLD

OVERLAP = 0.3  # looser than for detection: the question is only which thing a box shows
VISDRONE_NAMES = (
    *("ignored", "pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle"),
    *("awning-tricycle", "bus", "motor", "others"),
)
TWO_LAPS = ("--frames", "131", "--rate-hz", "1")  # the longest route takes 65 s
SEEDS = (101, 102)  # the constants were chosen on seed 1
NOISY_RUNS = 5
AWAY_S = 10.0  # out of view, after which a moving thing has come back


def thing_at(xyxy: Sequence[float], boxes: Any, ids: Sequence[Hashable]) -> Hashable:
    overlap = box_iou(np.reshape(xyxy, (4, 1)), boxes.T)
    return ids[overlap.argmax()] if len(ids) and overlap.max() >= OVERLAP else None


def tally(things: Iterable[Hashable]) -> Counter[str]:
    """Count what some objects stand for."""
    times = Counter(things)
    false = times.pop(None, 0)
    return Counter(true=len(times), false=false, double=times.total() - len(times))


def with_share(counts: Counter[str]) -> dict[str, Any]:
    wrong = counts["false"] + counts["double"]
    return {**counts, "false or double %": 100 * wrong / max(wrong + counts["true"], 1)}


def follow(clip: Clip) -> dict[str, Counter[str]]:
    locator, inventory, best = Locator(NOISE), Inventory(), {}
    for number, frame in enumerate(clip):
        targets = locator.follow(
            frame.boxes, VISDRONE_NAMES, frame.stamp_ns, DEFAULT_THRESHOLD, None
        )
        inventory.update(targets, VISDRONE_NAMES, frame.stamp_ns, frame_number=number)
        boxes, ids, seen = targets.tracks
        for id_, score, xyxy in zip(ids[seen], boxes.scores[seen], boxes.xyxy[seen], strict=True):
            if id_ not in best or score > best[id_][0]:
                best[id_] = score, number, xyxy

    def things(sightings: Iterable[tuple[int, Any]]) -> Iterator[Hashable]:
        for number, xyxy in sightings:
            frame = clip[number]
            if len(outside(Followed(np.array([xyxy]), np.zeros(1)), frame.ignored).ids):
                yield thing_at(xyxy, *frame.truth)

    inventory.finish()
    objects = [(each.best.frame_number, each.best.xyxy) for each in inventory.objects()]
    return {
        "ids": tally(things(each[1:] for each in best.values())),
        "objects": tally(things(objects)),
    }


def tracks(data: Path, tuning: bool, every: int) -> None:
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    folders = [path for path in sorted(data.iterdir()) if (path.name in TUNING) == tuning]
    for folder in folders:
        for name, counts in follow(read_clip(folder)[::every]).items():
            totals[name].update(counts)
    print(", ".join(folder.name for folder in folders))
    show("", {name: with_share(counts) for name, counts in totals.items()})


class Town:
    """A recorded flight's truth, with even the things that are mostly hidden."""

    def __init__(self, path: Path, plan: choice.Plan) -> None:
        self.info, self.boxes = plan.model.info, detect(path, plan)
        names = VEHICLES + PEOPLE
        self.moments = read_flight(path, (*names, *(f"ignored-region:{each}" for each in names)))
        self.places, self.moving, self.stays = {}, set(), {}
        last_ns, returns = {}, Counter[str]()
        for number, moment in enumerate(self.moments):
            for id_, place in zip(moment.ids, moment.position, strict=True):
                if np.hypot(*(self.places.setdefault(id_, place) - place)) > MOVING_M_S / 2:
                    self.moving.add(id_)
                returns[id_] += moment.stamp_ns - last_ns.get(id_, 0) > AWAY_S * 1e9
                last_ns[id_], self.stays[id_, number] = moment.stamp_ns, returns[id_]
        seen = {
            thing_at(xyxy, moment.xyxy, moment.ids)
            for moment, found in zip(read_flight(path), self.boxes, strict=True)
            for xyxy in found.xyxy[found.scores >= self.info.score_threshold]
        } - {None}
        self.seen_vehicles, self.seen_traffic = seen - self.moving, seen & self.moving

    def fly(self, moments: Iterable[Moment]) -> list[FoundObject]:
        locator, inventory, names = Locator(NOISE), Inventory(), self.info.class_names
        for number, (moment, found) in enumerate(zip(moments, self.boxes, strict=True)):
            stamp_ns, threshold = moment.stamp_ns, self.info.score_threshold
            targets = locator.follow(found, names, stamp_ns, threshold, moment.view)
            inventory.update(targets, names, stamp_ns, frame_number=number)
        inventory.finish()
        return inventory.objects()

    def thing(self, found: FoundObject) -> Any:
        moment = self.moments[found.best.frame_number]
        return thing_at(found.best.xyxy, moment.xyxy, moment.ids)

    def judge(self, objects: list[FoundObject]) -> dict[str, Counter[str]]:
        things = {each: self.thing(each) for each in objects}
        times = Counter(things.values())
        standing = Counter(seen=len(self.seen_vehicles))
        standing["traffic"] = len(self.seen_traffic & set(times))
        for each, id_ in things.items():
            if id_ in self.seen_vehicles and each.position and each.east_north_covariance:
                miss = each.position[:2] - self.places[id_]
                inside = miss @ np.linalg.solve(each.east_north_covariance, miss) < CHI_SQUARED_95
                standing.update(once=times[id_] == 1, placed=1, inside=int(inside))
        counts = {"standing": standing}
        stays = {
            each: (id_, self.stays[id_, each.best.frame_number]) if id_ in self.moving else id_
            for each, id_ in things.items()
        }
        for name, chosen in (
            ("vehicles", [each for each in objects if each.class_name in VEHICLES]),
            ("people", [each for each in objects if each.class_name in PEOPLE]),
            ("all", objects),
        ):
            counts[name] = tally(stays[each] for each in chosen)
            counts[name]["came back"] = (
                counts[name]["true"] - tally(map(things.get, chosen))["true"]
            )
        return counts


def laps(folder: Path, seeds: Sequence[int], model: str, runs: int) -> None:
    plan = choice.resolve(choice.Choice(model=model))
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        town = Town(recorded(folder / f"seed-{seed}", *TWO_LAPS, "--seed", str(seed)), plan)
        totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        random = np.random.default_rng(seed)
        for _ in range(runs):
            for name, counts in town.judge(town.fly(disturbed(town.moments, random))).items():
                totals[name].update(counts)
        standing = totals.pop("standing")
        print(
            f"Seed {seed}: of {len(town.seen_vehicles)} standing vehicles that were seen, "
            f"{standing['once'] / standing['seen']:.1%} appear exactly once, and "
            f"{standing['inside'] / standing['placed']:.1%} lie in their 95% ellipses. "
            f"Of {len(town.seen_traffic)} moving ones, {standing['traffic'] / runs:.1f} are listed"
        )
        show(f"Summed over {runs} runs", {name: with_share(each) for name, each in totals.items()})


def speed(objects: int) -> None:
    """Fly at 10 Hz and 15 m/s along five rows of parked cars, saving every 5 s."""
    random, fix = np.random.default_rng(0), Fix(np.zeros(3), 48.0, 11.8, 586.0)
    lens = Lens(np.array([[1000.0, 0, 639.5], [0, 1000, 359.5], [0, 0, 1]]), (1280, 720))
    bays = np.array([(2.5 * x, 7 * y) for x in range(objects // 4) for y in range(-2, 3)])
    cars = bays[np.sort(random.permutation(len(bays))[:objects])]
    half = np.array([22, 55])
    locator, inventory, times = Locator(NOISE), Inventory(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for number, x in enumerate(np.arange(-30, cars[-1, 0] + 30, 1.5)):
            view = View(lens, Pose(np.diag([1.0, -1, -1]), np.array([x, 0, 40])), LevelGround(0))
            centres = (cars[np.abs(cars[:, 0] - x) < 24] - (x, 0)) * (25, -25) + (640, 360)
            xyxy = np.hstack([centres - half, centres + half])
            boxes = Detections(xyxy, np.full(len(xyxy), 0.8), np.zeros(len(xyxy)))
            targets = locator.follow(boxes, ["car"], number * 10**8, DEFAULT_THRESHOLD, view)
            started = time.process_time()
            inventory.update(targets, ["car"], number * 10**8, fix)
            times["a frame"].append(time.process_time() - started)
            if number % 50 == 49:
                started = time.process_time()
                inventory.save(Path(folder, "objects.db"))
                times["saving"].append(time.process_time() - started)
    print(f"{len(inventory.objects())} objects for {objects} cars, about 75 of them in view")
    quarters = {name: np.array_split(each, 4) for name, each in times.items()}
    rows = {
        name: {f"quarter {index + 1}": 1e3 * part.mean() for index, part in enumerate(parts)}
        for name, parts in quarters.items()
    }
    show("Mean processor time, ms", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("tracks", "laps", "speed"))
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--tuning", action="store_true", help="the sequences that were tuned on")
    parser.add_argument("--every", type=int, default=1, help="use one frame in so many")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--runs", type=int, default=NOISY_RUNS, help="each with other pose errors")
    parser.add_argument("--model", default="", help="a model file, in place of the shipped one")
    parser.add_argument("--objects", type=int, default=6000, help="for speed")
    arguments = parser.parse_args()
    if arguments.what == "speed":
        speed(arguments.objects)
    elif arguments.folder is None:
        parser.error(f"{arguments.what} needs a folder")
    elif arguments.what == "tracks":
        tracks(arguments.folder, arguments.tuning, arguments.every)
    else:
        laps(arguments.folder, arguments.seeds, arguments.model, arguments.runs)


if __name__ == "__main__":
    main()
