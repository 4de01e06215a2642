"""A recorded flight through the launch file, with its poses."""

import numpy as np
import pytest
import yaml
from labelled_sets import figures

from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.options import DEMO_FOLDER
from uavdet_ros.wire.definitions import typestore

pytestmark = [pytest.mark.slow, pytest.mark.workstation]

FRAMES = 4


def read(bag, topic):
    messages = Bag(bag).messages({topic})
    return [typestore().deserialize_cdr(each.data, each.topic.type_name) for each in messages]


def fly(ros, source, name):
    """Return the recording, and where it puts the cars in its first frame."""
    launch = ros.launch(source=source, targets="true", record="true", record_dir=name)
    assert launch.finish() == 0
    (bag,) = (ros.folder / name).iterdir()
    cars = [each for each in read(bag, "/uavdet/targets")[0].targets if each.class_id == "car"]
    return bag, np.array([(each.position.x, each.position.y) for each in cars])


def test_a_bags_poses_place_its_objects_and_are_recorded_for_the_next_replay(ros):
    demo, short = Bag(share_dir() / DEMO_FOLDER), ros.folder / "short"
    with BagWriter(short) as bag:
        topics = {topic.name for topic in demo.counts}
        for _, each in zip(range(FRAMES * len(topics)), demo.messages(topics), strict=False):
            bag.write(each.topic.name, each.topic.type_name, each.log_ns, each.data)
        bag.write("/tf", "tf2_msgs/msg/TFMessage", each.log_ns, b"\0\1\0\0\1\0\0\0damaged")
    places = [
        box.results[0].pose.pose.position for box in read(short, "/ground_truth")[0].detections
    ]
    truth = np.array([(place.x, place.y) for place in places])

    recording, cars = fly(ros, short, "first")
    assert len(cars) >= 5
    assert np.median(np.linalg.norm(cars[:, None] - truth, axis=2).min(axis=1)) < 1
    np.testing.assert_allclose(fly(ros, recording, "second")[1], cars, atol=0.01)

    assert "/uavdet/detections" in figures(ros.folder, recording, "--recorded")["detector"]
    described = yaml.safe_load((recording / "metadata.yaml").read_bytes())
    latched = {
        each["topic_metadata"]["name"]
        for each in described["rosbag2_bagfile_information"]["topics_with_message_count"]
        if "durability: 1" in each["topic_metadata"]["offered_qos_profiles"]
    }
    assert latched == {"/uavdet/label_info", "/uavdet/vision_info", "/uavdet/objects"}
