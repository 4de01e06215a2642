"""`uavdet sim` with real Gazebo, and the flight that it recorded for the demo."""

import os
import subprocess
import sys
from collections import defaultdict

import cv2
import numpy as np
import pytest

from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.evaluation.eval_set import Where, open_eval_set
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.earth import geodetic
from uavdet_ros.simulation.flight import FOCAL_PX, Pose
from uavdet_ros.simulation.lockstep import scatter
from uavdet_ros.simulation.options import DEMO_FLIGHT, DEMO_FOLDER, FIX_TOPIC, Flight
from uavdet_ros.simulation.truth import whole_box
from uavdet_ros.simulation.world import World
from uavdet_ros.wire.definitions import typestore

TOPICS = {"/camera/image_raw/compressed", "/camera/camera_info", "/tf", "/ground_truth"}


def sim(*words, **env):
    command = [sys.executable, "-m", "uavdet_ros.cli.main", "sim", *map(str, words)]
    return subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True)


def pose_of(stamped):
    at, turn = stamped.transform.translation, stamped.transform.rotation
    return Pose.from_numbers([at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w])


def misfits_px(folder, flight):
    """For each frame, how far each box is from its mesh as seen from the recorded pose."""
    actors, frames = World.for_route(flight).scene.actors, defaultdict(dict)
    for message in Bag(folder).messages(TOPICS):
        decoded = typestore().deserialize_cdr(message.data, message.topic.type_name)
        frames[message.log_ns][message.topic.name] = decoded
    for stamp_ns, frame in frames.items():
        assert frame.keys() == TOPICS
        assert frame["/camera/camera_info"].k[[0, 2, 5]] == pytest.approx((FOCAL_PX, 640, 360))
        drone, mount = map(pose_of, frame["/tf"].transforms)
        assert drone.position[2] == pytest.approx(flight.height_m)
        misfits = []
        for each in frame["/ground_truth"].detections:
            actor, box = actors[int(each.id)], each.bbox
            if each.results[0].hypothesis.class_id == actor.model.class_name:
                centre = np.array([box.center.position.x, box.center.position.y])
                half = np.array([box.size_x, box.size_y]) / 2
                whole = whole_box(actor, stamp_ns / 1e9, drone * mount)
                misfits.append(np.abs(whole - np.append(centre - half, centre + half)).max())
        yield misfits


def test_two_recordings_of_a_seed_are_identical_and_their_truth_fits(gazebo, tmp_path):
    bags = [tmp_path / name / "flight" for name in "ab"]
    for bag in bags:
        done = sim(bag, "--seed", 3, "--frames", 2, "--height", 45, "--tilt", 55, "--rate-hz", 30)
        assert done.returncode == 0, done.stderr
    first, second = ({file.name: file.read_bytes() for file in bag.iterdir()} for bag in bags)
    assert first == second
    frames = list(misfits_px(bags[0], Flight(3, 45, 55)))
    assert len(frames) == 2
    assert all(len(misfits) > 10 and np.median(misfits) < 1 for misfits in frames)
    fixes, moves = (
        [typestore().deserialize_cdr(m.data, m.topic.type_name) for m in Bag(bags[0]).messages({t})]
        for t in (FIX_TOPIC, "/tf")
    )
    for fix, (drone, _) in zip(fixes, (each.transforms for each in moves), strict=True):
        assert fix.header.stamp == drone.header.stamp
        place = geodetic(pose_of(drone).position)
        assert (fix.latitude, fix.longitude) == pytest.approx(place[:2], abs=1e-8)


def test_a_data_set_has_unrelated_views_that_the_readers_open(gazebo, tmp_path):
    done = sim(tmp_path / "views", "--dataset", "--seed", 7, "--frames", 2)
    assert done.returncode == 0, done.stderr
    data = read_labelled(tmp_path / "views")
    assert not data.problems
    assert [(each.width, each.height) for each in data.images] == [(1280, 720)] * 2
    assert len({len(each.xyxy) for each in data.images}) == 2


def test_a_countryside_data_set_repeats_and_its_boxes_fit_people_in_every_pose(gazebo, tmp_path):
    flight = Flight(seed=4, height_m=40, scenery="countryside")
    words = ["--scenery", "countryside", "--seed", 4, "--height", 40, "--frames", 1]
    done = sim(tmp_path / "views", "--dataset", *words)
    assert done.returncode == 0, done.stderr
    (image,) = read_labelled(tmp_path / "views").images
    assert image.path.name == "seed4-place0000_000000.jpg"
    (shot,) = scatter(flight, 1)
    assert cv2.PSNR(cv2.imread(str(image.path)), shot.frame.to_bgr()) > 30
    counted = [each for each in shot.truth if not each.ignored]
    assert image.xyxy.tolist() == [each.xyxy.tolist() for each in counted]
    actors, camera = World.for_views(flight, 0).scene.actors, shot.drone * shot.gimbal
    for name in ("pedestrian", "people"):
        misfits = [
            np.abs(whole_box(actors[each.identity], shot.stamp_ns / 1e9, camera) - each.xyxy).max()
            for each in counted
            if each.class_name == name
        ]
        assert len(misfits) > 5 and np.median(misfits) < 1.5


def test_the_bundled_flight_is_small_and_shows_todays_world():
    folder = share_dir() / DEMO_FOLDER
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 8_000_000
    assert len(open_eval_set(str(folder), Where()).truth.images) >= 50
    assert Bag(folder).count(FIX_TOPIC) >= 50
    assert all(np.median(misfits) < 1 for misfits in misfits_px(folder, DEMO_FLIGHT))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--height", "5"], "the height is 5.0; give 20 to 80"),
        (["--tilt", "nan"], "the tilt is nan; give 20 to 90"),
        (["--scenery", "moon"], "the scenery is 'moon'; give one of town, countryside, hills"),
        (["--frames", "0"], "the number of frames is 0"),
        ([], "Gazebo is not installed"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(tmp_path, words, said):
    done = sim(tmp_path / "out", *words, UAVDET_GAZEBO="", PATH=str(tmp_path))
    assert done.returncode == 1
    assert said in done.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_an_earlier_recording_is_never_replaced(tmp_path):
    (tmp_path / "kept").write_text("mine")
    assert "already exists" in sim(tmp_path).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["kept"]
