"""How far the targets are from the truth in Gazebo, from 40 m, with the shipped detector.

./run python benchmarks/ground.py FOLDER [--hills]

It records the three flights into FOLDER unless they are there, and keeps each model's boxes there.
With --hills there is one flight, over hills, whose targets are placed with and without `terrain`.
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import progress, show
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from uavdet_ros.backends import choice
from uavdet_ros.geolocation.ground import LevelGround
from uavdet_ros.geolocation.lens import lens_of
from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.geolocation.view import Noise, Pose, View
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.sources import open_source
from uavdet_ros.nodes.params.parameters import TARGETS
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Settings
from uavdet_ros.perception.nms import box_iou
from uavdet_ros.simulation.options import CAMERA_FRAME, FIX_TOPIC, TERRAIN_FILE
from uavdet_ros.telemetry.aircraft import Aircraft
from uavdet_ros.telemetry.messages import MessageReader
from uavdet_ros.telemetry.views import view_of
from uavdet_ros.tracking.weak import with_weak_boxes
from uavdet_ros.wire.definitions import typestore

TILTS = (90, 60, 30)
FLIGHT = ("--height", "40", "--frames", "50", "--rate-hz", "5")
HILLS = ("--scenery", "hills", "--height", "40", "--frames", "24", "--rate-hz", "2")
VEHICLES = ("car", "van", "truck", "bus")
PEOPLE = ("pedestrian", "people")
NOISE = Noise(*(TARGETS[name].default for name in Noise._fields))
SLOPE_SIGMA = TARGETS["ground_slope_sigma"].default
NOISY_RUNS = 40
MOVING_M_S = 1.0
CHI_SQUARED_95 = 5.991


class Moment(NamedTuple):
    stamp_ns: int
    view: View
    ids: list[str]  # of the vehicles in view, as are the rest
    xyxy: Any
    position: Any
    velocity: Any


def read_flight(path: Path, classes: tuple[str, ...] = VEHICLES) -> list[Moment]:
    by_topic = defaultdict(list)
    for each in Bag(path).messages({"/tf", "/camera/camera_info", "/ground_truth"}):
        by_topic[each.topic.name].append(
            typestore().deserialize_cdr(each.data, each.topic.type_name)
        )
    lens = lens_of(by_topic["/camera/camera_info"][0])
    links = {
        (stamp_ns(link), link.child_frame_id): link
        for message in by_topic["/tf"]
        for link in message.transforms
    }
    paths = defaultdict(list)
    for truth in by_topic["/ground_truth"]:
        for each in truth.detections:
            place = each.results[0].pose.pose.position
            paths[each.id].append((stamp_ns(truth), place.x, place.y))
    states = {}
    for name, rows in paths.items():
        stamps, places = np.array([row[0] for row in rows]), np.array(rows)[:, 1:]
        speeds = np.gradient(places, stamps / 1e9, axis=0) if len(rows) > 1 else places * np.nan
        states |= {(t, name): (*p, *v) for t, p, v in zip(stamps, places, speeds, strict=True)}

    moments = []
    for truth in by_topic["/ground_truth"]:
        stamp, frame = stamp_ns(truth), truth.header.frame_id
        rotation, position = Rotation.identity(), np.zeros(3)
        while frame != "map":
            link = links[stamp, frame]
            q, t = link.transform.rotation, link.transform.translation
            turn, frame = Rotation.from_quat([q.x, q.y, q.z, q.w]), link.header.frame_id
            rotation, position = turn * rotation, turn.apply(position) + np.array([t.x, t.y, t.z])
        vehicles = [d for d in truth.detections if d.results[0].hypothesis.class_id in classes]
        boxes = [(d.bbox.center.position, d.bbox.size_x / 2, d.bbox.size_y / 2) for d in vehicles]
        xyxy = np.reshape([(c.x - w, c.y - h, c.x + w, c.y + h) for c, w, h in boxes], (-1, 4))
        state = np.reshape([states[stamp, each.id] for each in vehicles], (-1, 4))
        view = View(lens, Pose(rotation.as_matrix(), position), LevelGround(0))
        ids = [each.id for each in vehicles]
        moments.append(Moment(stamp, view, ids, xyxy, state[:, :2], state[:, 2:]))
    return moments


def over_hills(path: Path, moments: list[Moment], terrain: Terrain | None) -> Iterator[Moment]:
    """Give each moment the view that the node makes of the bag's poses and fixes."""
    aircraft, by_stamp = Aircraft(), {moment.stamp_ns: moment for moment in moments}
    reader = MessageReader(aircraft, lambda: 0)
    for each in Bag(path).messages({FIX_TOPIC, "/tf"}):
        message = typestore().deserialize_cdr(each.data, each.topic.type_name)
        if each.topic.name == FIX_TOPIC:
            reader.fix(message)
            continue
        reader.transforms(message, static=False)
        moment, record = by_stamp[each.log_ns], aircraft.record(CAMERA_FRAME, each.log_ns)
        view, doubt = view_of(record, moment.view.lens, terrain, SLOPE_SIGMA)
        if doubt:
            raise SystemExit(doubt)
        yield moment._replace(view=view)


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def detect(path: Path, plan: choice.Plan) -> list[Detections]:
    cache = path.with_name(f"{path.name}-{plan.model.sha256[:12]}.npz")
    if not cache.exists():
        settings = with_weak_boxes(Settings(), plan.model.info.score_threshold)
        with closing(choice.open_plan(plan, progress)) as detector:
            found = [detector.detect(e.frame, settings).detections for e in open_source(str(path))]
        np.savez(cache, *(np.column_stack([f.xyxy, f.scores, f.classes]) for f in found))
    return [Detections(rows[:, :4], rows[:, 4], rows[:, 5]) for rows in np.load(cache).values()]


def disturbed(moments: list[Moment], random: np.random.Generator) -> Iterator[Moment]:
    """Add the errors that the node assumes by default. Half their variance stays all flight."""
    lasting = random.normal(size=7)
    for moment in moments:
        error = (lasting + random.normal(size=7)) / np.sqrt(2)
        turn = Rotation.from_rotvec(error[:3] * np.radians(NOISE.attitude_sigma_deg)).as_matrix()
        rotation, position = moment.view.pose
        pose = Pose(turn @ rotation, position + error[3:6] * NOISE.position_sigma_m)
        yield moment._replace(
            view=View(moment.view.lens, pose, LevelGround(lasting[6] * NOISE.ground_sigma_m))
        )


def errors(moments: Any, boxes: list[Detections], plan: choice.Plan) -> Any:
    """Return a row for each vehicle in each frame that a track overlaps by half.

    It has the error of place, the error of speed, the true speed, whether the ellipse holds the
    truth, and whether the id has changed.
    """
    info, locator, rows, last_ids = plan.model.info, Locator(NOISE), [], {}
    for moment, found in zip(moments, boxes, strict=True):
        targets = locator.update(
            found, info.class_names, moment.stamp_ns, info.score_threshold, moment.view
        )
        overlap = box_iou(moment.xyxy.T[:, :, None], targets.tracks.boxes.xyxy.T[:, None])
        for true, own in zip(*linear_sum_assignment(-overlap), strict=True):
            if overlap[true, own] >= 0.5:
                miss = targets.position[own, :2] - moment.position[true]
                inside = miss @ np.linalg.solve(targets.covariance[own, :2, :2], miss)
                speed, id_ = np.hypot(*moment.velocity[true]), targets.tracks.ids[own]
                wrong = abs(np.linalg.norm(targets.velocity[own]) - speed)
                switched = last_ids.get(moment.ids[true], id_) != id_
                last_ids[moment.ids[true]] = id_
                rows.append((np.hypot(*miss), wrong, speed, inside < CHI_SQUARED_95, switched))
    return np.array(rows)


def measure(path: Path, plan: choice.Plan) -> dict[str, Any]:
    moments, boxes = read_flight(path), detect(path, plan)
    place, speed, true_speed, _, switched = errors(moments, boxes, plan).T
    random = np.random.default_rng(0)
    noisy = np.vstack([errors(disturbed(moments, random), boxes, plan) for _ in range(NOISY_RUNS)])
    moving = true_speed > MOVING_M_S
    return {
        "sightings": f"{len(place)} of {sum(len(moment.ids) for moment in moments)}",
        "moving": int(moving.sum()),
        "id changes": int(switched.sum()),
        "place m": np.median(place),
        "speed m/s": np.nanmedian(speed),
        "of moving": np.median(speed[moving]),
        "noisy: place m": np.median(noisy[:, 0]),
        "noisy: speed m/s": np.nanmedian(noisy[:, 1]),
        "in ellipse %": 100 * noisy[:, 3].mean(),
    }


def measure_hills(path: Path, plan: choice.Plan) -> dict[str, dict[str, Any]]:
    moments, boxes, rows = read_flight(path, VEHICLES + PEOPLE), detect(path, plan), {}
    with closing(Terrain(path / TERRAIN_FILE)) as terrain:
        for name, given in (("without terrain", None), ("with terrain", terrain)):
            place, _, _, inside, _ = errors(over_hills(path, moments, given), boxes, plan).T
            rows[name] = {
                "sightings": f"{len(place)} of {sum(len(moment.ids) for moment in moments)}",
                "median m": np.median(place),
                "90th percentile m": np.percentile(place, 90),
                "largest m": place.max(),
                "in ellipse %": 100 * inside.mean(),
            }
    return rows


def recorded(path: Path, *options: str) -> Path:
    if not path.exists():
        sim = [sys.executable, "-m", "uavdet_ros.cli.main", "sim", path, *options]
        subprocess.run(sim, check=True)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the flights are kept")
    parser.add_argument("--model", default="", help="a model file, in place of the shipped one")
    parser.add_argument("--hills", action="store_true", help="with and without terrain")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    plan, rows = choice.resolve(choice.Choice(model=arguments.model)), {}
    if arguments.hills:
        path = recorded(arguments.folder / "hills", *HILLS)
        show("Errors of people and vehicles", measure_hills(path, plan))
        return
    for tilt in TILTS:
        options = (*FLIGHT, "--tilt", str(tilt), "--seed", str(tilt))
        path = recorded(arguments.folder / f"tilt-{tilt}", *options)
        rows[f"{tilt} degrees down"] = measure(path, plan)
    show("Median errors of vehicles", rows)


if __name__ == "__main__":
    main()
