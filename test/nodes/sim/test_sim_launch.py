"""sim.launch.py, with real Gazebo."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml
from rclpy.serialization import serialize_message
from ros_harness import has_ended, header_of, wait_until
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, NavSatFix
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from uavdet_ros.datasets.bag_boxes import BoxLog, as_truth
from uavdet_ros.evaluation.classes import GROUPED, ClassMap
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.media.source import FrameFacts
from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.sim.gz_relay import CARRIED
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation import gz_client
from uavdet_ros.simulation.earth import geodetic
from uavdet_ros.simulation.options import FIX_TOPIC, Flight
from uavdet_ros.simulation.sceneries import terrain_of

FRAMES = 8


def launch(ros, *arguments):
    ros.env["TMPDIR"] = str(ros.folder)
    return ros.start("ros2", "launch", "uavdet_ros", "sim.launch.py", *arguments)


def server_of(program):
    for child in program.children():
        with suppress(psutil.Error):
            if "gz sim" in " ".join(child.cmdline()):
                return child
    return None


def assert_nothing_is_left(processes, folder):
    wait_until(lambda: all(map(has_ended, processes)), explain=lambda: str(processes))
    assert not list(folder.glob("uavdet-sim-*"))


def by_stamp(messages):
    return {header_of(each).stamp_ns: each for each in messages}


def grouped_scores(truths, answers):
    true, found = BoxLog("truth"), BoxLog("detections")
    for log, messages in ((true, truths), (found, answers)):
        for message in messages:
            log.add(serialize_message(message), 0)
    frames = [FrameFacts(str(stamp), 0, stamp, 1280, 720) for stamp in true.by_stamp]
    truth = as_truth(true, frames, "live")
    classes = ClassMap(truth, found.class_names, GROUPED, lists_every_class=False)
    images = [classes.truth(image) for image in truth.images]
    boxes = [classes.detections(found.by_stamp[frame.stamp_ns]) for frame in frames]
    return score(images, boxes, classes.names, "coco").per_class


def vector(xyz):
    return np.array([xyz.x, xyz.y, xyz.z])


def pixel_of(position, info, *transforms):
    for each in transforms:
        turn = each.transform.rotation
        rotation = Rotation.from_quat([*vector(turn), turn.w])
        position = rotation.inv().apply(position - vector(each.transform.translation))
    return (info.k.reshape(3, 3) @ position / position[2])[:2]


def test_the_live_node_finds_what_gazebo_shows_and_a_killed_launch_leaves_nothing(ros, gazebo):
    answers = ros.listen(Detection2DArray, "/uavdet/detections")
    truths = ros.listen(Detection2DArray, "/ground_truth")
    tracks = ros.listen(Detection2DArray, "/uavdet/tracks")
    infos = ros.listen(CameraInfo, "/camera/camera_info")
    fixes = ros.listen(NavSatFix, FIX_TOPIC)
    moves, mounts = ros.listen(TFMessage, "/tf"), ros.listen(TFMessage, "/tf_static", qos.LATCHED)
    flight = launch(ros, "seed:=3", "rate_hz:=2")

    def poses():
        return by_stamp(each.transforms[0] for each in moves)

    def complete():
        assert flight.process.poll() is None, flight.output
        return by_stamp(answers).keys() & by_stamp(truths).keys() & poses().keys()

    ros.until(lambda: server_of(flight), lambda: ros.spin_for(0.2))
    ros.until(lambda: moves, lambda: ros.spin_for(0.2))
    for count in range(1, FRAMES + 1):  # each frame gets its own patience
        ros.until(lambda count=count: len(complete()) >= count, lambda: ros.spin_for(0.2))
    ros.until(lambda: infos and mounts and tracks and by_stamp(fixes).keys() & poses().keys())
    stamps, processes = complete(), flight.children()
    flight.process.kill()
    assert_nothing_is_left(processes, ros.folder)

    truth = [by_stamp(truths)[stamp] for stamp in stamps]
    scores = grouped_scores(truth, answers)
    print({name: each.ap50 for name, each in scores.items()})
    assert scores["vehicles"].ap50 >= 70
    assert scores["people"].ap50 >= 40

    stamp = max(by_stamp(fixes).keys() & poses().keys())
    fix, place = by_stamp(fixes)[stamp], geodetic(vector(poses()[stamp].transform.translation))
    assert (fix.latitude, fix.longitude) == pytest.approx(place[:2], abs=1e-7)

    # Seen through TF and the CameraInfo, each true position is inside its box.
    assert {each.header.frame_id for each in (*infos, *answers)} == {"camera_optical"}
    inside = []
    for message in truth:
        chain = poses()[header_of(message).stamp_ns], mounts[0].transforms[0]
        for each in message.detections:
            box, (result,) = each.bbox, each.results
            if not result.hypothesis.class_id.startswith("ignored"):
                x, y = pixel_of(vector(result.pose.pose.position), infos[0], *chain)
                centre = box.center.position
                off = abs(x - centre.x) - box.size_x / 2, abs(y - centre.y) - box.size_y / 2
                inside.append(max(off) < 2)
    assert np.mean(inside) > 0.8  # some feet are hidden, or beyond the edge


def test_ctrl_c_ends_gazebo_and_every_node(ros, gazebo):
    flight = launch(ros, "targets:=false")
    flight.wait_for("Gazebo is loading")
    processes = flight.children()
    flight.ctrl_c()
    assert flight.finish() == 0
    assert not flight.saying("Traceback")
    assert_nothing_is_left(processes, ros.folder)


def test_hills_bring_their_terrain_and_a_bridge_that_is_deaf_is_not_used(ros, gazebo):
    prefix = ros.folder / "fortress"
    for name in (
        "share/ament_index/resource_index/packages/ros_gz_bridge",
        "lib/ros_gz_bridge/parameter_bridge",
    ):
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).touch()
    ros.env["AMENT_PREFIX_PATH"] += f":{prefix}"
    real = {"terrain": "/alps.tif", "mavlink_url": "/dev/no-autopilot"}
    (file := ros.folder / "aircraft.yaml").write_text(
        yaml.safe_dump({"/uavdet/targets": {"ros__parameters": real}})
    )
    flight = launch(ros, "scenery:=hills", "seed:=6", "targets:=true", f"params_file:={file}")
    flight.wait_for("Gazebo is loading the hills")
    commands = [child.cmdline() for child in flight.children()]
    flight.ctrl_c()
    assert flight.finish() == 0
    assert flight.saying("gz_relay takes its place")
    assert any("__node:=gz_relay" in words for words in commands)
    words = next(words for words in commands if "__node:=targets" in words)
    given = dict(word.split(":=") for word in words if ":=" in word)
    assert json.loads(given["mavlink_url"]) == ""
    assert Path(json.loads(given["terrain"])).read_bytes() == terrain_of(Flight(6, scenery="hills"))


def test_the_launch_fails_when_gazebo_dies(ros, gazebo):
    flight = launch(ros, "targets:=false")
    flight.wait_for("Gazebo is loading")
    server = wait_until(lambda: server_of(flight))
    processes = flight.children()
    server.kill()
    assert flight.finish() != 0
    assert flight.saying("Gazebo stopped with status -9")
    assert_nothing_is_left(processes, ros.folder)


@pytest.mark.slow
def test_a_height_out_of_range_is_refused_before_anything_starts(ros):
    flight = launch(ros, "height:=500")
    assert flight.finish() != 0
    assert flight.saying("height is 500.0; give a number from 20 to 80")
    assert not flight.saying("process started")


def test_the_relay_carries_what_the_bridge_is_configured_to():
    configured = yaml.safe_load(Path(share_dir(), "config/gz_bridge.yaml").read_text())
    relayed = [
        {
            "gz_topic_name": gz_client.TOPICS[kind][0],
            "gz_type_name": f"gz.msgs.{gz_client.TOPICS[kind][2]}",
            "ros_topic_name": topic,
            "ros_type_name": f"{message.__module__.split('.')[0]}/msg/{message.__name__}",
            "direction": "GZ_TO_ROS",
        }
        for kind, (message, topic, _) in CARRIED.items()
    ]
    assert relayed == configured
