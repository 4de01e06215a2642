"""The launched targets node's objects: on their topic, on disk, on the radio and in a bag."""

import json
import time
from pathlib import Path

import numpy as np
import pytest
import rclpy
from ground_scenes import CAR, PERSON, boxes_of, camera
from made_up_autopilot import MadeUpAutopilot, State, geodetic, serving
from radio_bench import Receiver, found
from rclpy.serialization import deserialize_message
from ros_harness import OK, WARN
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray

from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.view import Noise
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.common.custom_messages import custom_message
from uavdet_ros.nodes.targets.findings import MOST_OBJECTS
from uavdet_ros.nodes.targets.flights import STATE_FILE, open_flight
from uavdet_ros.nodes.targets.object_messages import write_objects
from uavdet_ros.objects.inventory import Inventory
from uavdet_ros.perception.detections import Detections
from uavdet_ros.telemetry.recorded_views import RecordedViews
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

OBJECT_ARRAY = custom_message("ObjectArray")  # Humble, which lacks it, imports this file too
NAME = "/uavdet/targets"
NAMES = ["car", "pedestrian"]
CARS, WALKER = [(40, 8, 0), (50, -9, 0)], (34, -4, 0)


class Hover:
    """Heads east, 40 m up, over MAVLink. The test stands in for the detector."""

    def __init__(self, ros):
        self.ros, self.cars, self.people = ros, CARS, []
        self.autopilot = MadeUpAutopilot("px4", lambda _: State(angles=(0, 0, 90)))
        self._boxes = ros.node.create_publisher(Detection2DArray, "/uavdet/detections", 10)
        self._size = ros.node.create_publisher(CameraInfo, "/uavdet/image_size", qos.LATCHED)
        self._size.publish(CameraInfo(width=1280, height=720))
        self.arguments = {
            **{"targets": "true", "autostart": "false", "objects_dir": ros.folder / "objects"},
            **{"hfov_deg": np.degrees(2 * np.arctan(0.64)), "camera_mount": "0,0,0,0,45,0"},
        }

    def step(self):
        cars, people = (
            boxes_of(camera(45), self.cars, CAR),
            boxes_of(camera(45), self.people, PERSON),
        )
        classes = np.repeat([0, 1], [len(cars), len(people)])
        boxes = Detections(np.vstack([cars.xyxy, people.xyxy]), 0.8 + 0 * classes, classes)
        header = Header(*divmod(time.time_ns(), 10**9), "camera")
        self._boxes.publish(DetectionWriter(NAMES).write(header, boxes))
        self.ros.spin_for(0.1)

    def until(self, condition):
        return self.ros.until(condition, self.step)

    def texts(self):
        return [m.text for m in list(self.autopilot.received) if m.get_type() == "STATUSTEXT"]


def saved(folder):
    files = list(folder.glob("objects/*/objects.geojson"))
    return json.loads(files[0].read_text()) if files else {"features": []}


@pytest.mark.slow
def test_objects_reach_the_ground_and_outlast_a_kill(ros, tmp_path):
    hover = Hover(ros)
    with Receiver() as receiver, serving(hover.autopilot) as url:
        radio = {"mavlink_url": url, "cot_url": receiver.url, "status_texts": "true"}
        launch = ros.launch(**hover.arguments, **radio, record="true")
        ros.status(lambda status: status.level != OK, NAME)
        hover.cars = []
        ros.status(lambda status: status.figures["geodetic"] == "yes", NAME, hover.step)
        hover.cars = CARS
        hover.until(lambda: len(receiver.uids) == 2)
        hover.people = [WALKER]
        hover.until(lambda: len(receiver.uids) == 3 and hover.texts())
        person = next(e for *_, e in receiver.heard if e.detail.contact.callsign == "pedestrian 3")
        truth = geodetic((WALKER[1], WALKER[0], 0))[:2]
        assert (person.lat, person.lon) == pytest.approx(truth, abs=1e-5)
        assert (person.how, abs(person.startTime / 1000 - time.time()) < 600) == ("m-i", True)

        late = ros.listen(OBJECT_ARRAY, "/uavdet/objects", qos.LATCHED)
        hover.until(lambda: late and len(late[-1].objects) == 3)
        assert [each.class_id for each in late[-1].objects] == ["car", "car", "pedestrian"]
        hover.until(lambda: len(saved(tmp_path)["features"]) == 3)

        uids = receiver.uids
        launch.node("targets").kill()
        hover.until(lambda: launch.saying("resuming with 3 objects"))
        receiver.heard.clear()
        status = ros.status(lambda s: s.figures.get("geodetic") == "yes", NAME, hover.step)
        ros.until(lambda: len(receiver.uids) == 3)
        assert (receiver.uids, status.figures["objects"]) == (uids, "3")
    ros.status(lambda s: s.level == WARN and "start the receiver" in s.message, NAME)
    assert [text[:9] for text in hover.texts()] == ["Person 3 "]

    launch.ctrl_c()
    assert launch.finish() == 0 and not launch.saying("Traceback")
    assert len(saved(tmp_path)["features"]) == 3
    (bag,) = map(Bag, tmp_path.glob("uavdet-*"))
    views = RecordedViews()
    for each in bag.messages({"/uavdet/view"}):
        views.add(each.data)
    record, lens = views.at(views.newest_ns)
    np.testing.assert_allclose(record.camera.pose.rotation, camera(45).pose.rotation, atol=1e-3)
    assert record.fix and tuple(lens.size) == (1280, 720)


@pytest.mark.slow
def test_a_full_flight_is_saved_and_a_new_one_begins(ros, tmp_path):
    flight, _ = open_flight(tmp_path / "objects", "uavdet", 0)
    flight.inventory._merger.ledger.new_rows(MOST_OBJECTS - 1)
    view = camera(45)
    still = Locator(Noise(0.5, 1, 0.5)).still(boxes_of(view, CARS, CAR), NAMES, 0.25, view)
    flight.inventory.update(still, NAMES, 0)
    flight.save()
    flight.close()
    hover = Hover(ros)
    hover.cars, hover.people = [], [WALKER]
    ros.launch(**hover.arguments)
    status = ros.status(lambda s: f"{flight.folder} is full" in s.message, NAME, hover.step)
    assert status.level == WARN
    status = ros.status(lambda s: s.figures["objects"] == "1", NAME, hover.step)
    ros.until(Path(status.figures["flight"], "objects.csv").exists)
    ros.until(lambda: Inventory.load(flight.folder / STATE_FILE).notes["closed"])
    kept = Inventory.load(flight.folder / STATE_FILE).objects()
    assert [each.class_name for each in kept[:2]] == ["car", "car"]
    assert Inventory.load(Path(status.figures["flight"], STATE_FILE)).size == 1


@pytest.mark.slow
def test_what_ros2_bag_play_shows_is_a_rehearsal_until_a_camera_is_back(ros, tmp_path):
    hover = Hover(ros)
    player = rclpy.create_node("rosbag2_player", context=ros.node.context)
    player.create_publisher(Image, "/camera/image_raw", 1)
    with Receiver() as receiver, serving(hover.autopilot) as url:
        launch = ros.launch(**hover.arguments, mavlink_url=url, cot_url=receiver.url)
        ros.until(lambda: launch.saying("so this is a rehearsal"))
        hover.until(lambda: receiver.uids)
        assert {event.how for *_, event in receiver.heard} == {"m-s"}
        player.destroy_node()
        ros.node.create_publisher(Image, "/camera/image_raw", 1)
        hover.until(lambda: receiver.heard[-1][-1].how == "m-i")
    assert list(tmp_path.glob("objects/rehearsals/*/objects.geojson"))


def test_the_message_has_each_field_and_nan_for_what_is_unknown():
    place = {"position": (1, 2, 3), "covariance": ((1, 2, 3), (4, 5, 6), (7, 8, 9))}
    objects = [
        found(7, "Fußgänger", altitude=9.0, speed_mps=2.0, course_deg=90.0, **place),
        found(8, latitude=None, longitude=None, sigma_m=None),
    ]
    for flight in ("f", "flight"):
        cdr = write_objects(Header(1, 2, "map"), flight, objects, {3: 7, 4: None}, {8})
        message = deserialize_message(cdr, OBJECT_ARRAY)
        first, second = message.objects
        assert (message.flight, first.id, first.class_id, first.sightings) == (
            flight,
            7,
            "Fußgänger",
            3,
        )
        assert (first.has_position, first.has_geodetic, first.age_unknown) == (True, True, False)
        assert (first.position.z, list(first.position_covariance)) == (3, [*range(1, 10)])
        assert (first.longitude, first.altitude, first.sigma_m, first.course_deg) == (8, 9, 1.5, 90)
        assert (second.has_position, second.has_geodetic, second.age_unknown) == (
            False,
            False,
            True,
        )
        assert np.isnan([second.position.x, second.latitude, second.speed_mps]).all()
        assert [(each.id, each.merged_into) for each in message.removed] == [(3, 7), (4, 0)]
    empty = deserialize_message(write_objects(Header(1, 2, "map"), "f", [], {}), OBJECT_ARRAY)
    assert not empty.objects and not empty.removed
