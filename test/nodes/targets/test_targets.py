"""The targets node, fed boxes, TF and sensors over DDS."""

import os

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from ground_scenes import BARREL, MATRIX, SIZE, ahead, body_rotation, boxes_of, camera
from rclpy.time import Time
from ros_harness import OK, WARN, Camera, header_of
from ros_harness import boxes_of as rows_of
from sensor_msgs.msg import CameraInfo, CompressedImage, NavSatFix, Range
from small_model import picture
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import Marker, MarkerArray

from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.common.custom_messages import custom_message
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

NAME = "/uavdet/targets"
VIEW, PLACES = camera(60, lens=Lens(MATRIX, SIZE, BARREL)), ahead(60)
SECOND = 10**9
TARGET_ARRAY = custom_message("TargetArray")


def link(parent, child, stamp_ns, z=0.0, rotation=(0, 0, 0, 1)):
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, Time(nanoseconds=stamp_ns).to_msg()
    q = message.transform.rotation
    message.transform.translation.z, q.x, q.y, q.z, q.w = map(float, (z, *rotation))
    return message


class Flight:
    """Hovers 40 m over three cars, with PX4's camera frame. `sends` are the topics that work."""

    def __init__(self, ros, *parameters):
        words = [word for each in parameters for word in ("-p", each)]
        self.program = ros.start("ros2", "run", "uavdet_ros", "targets", "--ros-args", *words)
        self.ros, self.sends, self.stamp_ns = ros, set(), 100 * SECOND
        self.tracks = ros.listen(Detection2DArray, "/uavdet/tracks")
        self.markers = ros.listen(MarkerArray, "/uavdet/markers")
        self.targets = ros.listen(TARGET_ARRAY, NAME) if TARGET_ARRAY else []
        publisher = ros.node.create_publisher
        self.boxes = publisher(Detection2DArray, "/uavdet/detections", 10)
        self.tf = publisher(TFMessage, "/tf", 100)
        self.range = publisher(Range, "/range", qos.SENSOR)
        self.fix = publisher(NavSatFix, "/mavros/global_position/global", qos.SENSOR)
        self.info = publisher(CameraInfo, "/camera/camera_info", qos.LATCHED)
        self.tf_static = publisher(TFMessage, "/tf_static", qos.TF_STATIC)
        self.mount(60)

    def mount(self, tilt_deg):
        mounts = [
            link("base_link", "camera_link", 0, rotation=body_rotation(tilt_deg).as_quat()),
            link("base_link", "lidar", 0, z=-1, rotation=body_rotation(60).as_quat()),
        ]
        self.tf_static.publish(TFMessage(transforms=mounts))

    def calibrate(self):
        info = CameraInfo(width=1280, height=720, distortion_model="plumb_bob")
        info.k, info.d = MATRIX.ravel().tolist(), list(BARREL)
        self.info.publish(info)

    def step(self):
        """The ground is at z = 7. Each pose follows its frame, as a slow autopilot link's does."""
        self.stamp_ns += SECOND // 100  # so that no stall of the node looks like a long gap
        header = Header(*divmod(self.stamp_ns, SECOND), "camera_link")
        self.boxes.publish(DetectionWriter(["car"]).write(header, boxes_of(VIEW, PLACES)))
        self.ros.spin_for(0.02)
        if "pose" in self.sends:
            self.tf.publish(TFMessage(transforms=[link("map", "base_link", self.stamp_ns, z=47)]))
        if "sensors" in self.sends:
            beam = Range(range=39 / np.sin(np.radians(60)).item(), max_range=100.0)
            fix = NavSatFix(latitude=60.0, longitude=8.0, altitude=540.0)
            fix.status.status = 0
            for message, frame, to in ((beam, "lidar", self.range), (fix, "base_link", self.fix)):
                message.header.frame_id = frame
                message.header.stamp = Time(nanoseconds=self.stamp_ns).to_msg()
                to.publish(message)
        self.ros.spin_for(0.03)

    def until(self, heard, wanted):
        heard.clear()
        return self.ros.until(lambda: next(filter(wanted, heard), None), self.step)

    def status(self, wanted):
        return self.ros.status(wanted, NAME, self.step)

    def marked(self):
        """Wait for markers on the true ground, and return the ellipses' places."""

        def places(message):
            found = [m.pose.position for m in message.markers if m.type == Marker.CYLINDER]
            return np.reshape([(each.x, each.y, each.z - 7) for each in found], (-1, 3))

        return places(self.until(self.markers, lambda m: (abs(places(m)[:, 2]) < 0.01).any()))


@pytest.mark.slow
@pytest.mark.humble
def test_tracks_flow_from_the_start_and_gain_places_as_each_input_arrives(ros):
    flight = Flight(ros, "range_topic:=/range")
    first = flight.until(flight.tracks, lambda message: message.detections)
    assert [each.id for each in first.detections] == ["1", "2", "3"]
    assert first.header.frame_id == "camera_link"
    status = flight.status(lambda status: "no pose" in status.message)
    assert status.level == WARN and "no CameraInfo on /camera/camera_info" in status.message
    assert "'map' to the image's frame 'camera_link'" in status.message
    assert "no valid Range on /range" in status.message
    if TARGET_ARRAY:
        absent = flight.until(flight.targets, lambda message: message.targets).targets
        assert [(each.has_position, each.has_geodetic) for each in absent] == [(False, False)] * 3
    else:
        assert os.environ["ROS_DISTRO"] == "humble"
        flight.program.wait_for("ln -s uavdet/uavdet_msgs src/")

    flight.calibrate()
    flight.sends |= {"pose", "sensors"}
    np.testing.assert_allclose(flight.marked(), PLACES, atol=0.3)
    if TARGET_ARRAY:
        message = flight.until(flight.targets, lambda message: message.targets[0].has_geodetic)
        car = message.targets[0]
        assert (message.header.frame_id, car.id, car.class_id) == ("map", 1, "car")
        assert car.position.x == pytest.approx(PLACES[0, 0], abs=0.3)
        assert (car.longitude - 8) * 55_800 == pytest.approx(car.position.x, abs=0.05)
        assert car.altitude == pytest.approx(500, abs=0.05)
        assert flight.status(lambda status: status.level == OK).figures["placed"] == "3"

    flight.stamp_ns = SECOND  # as when a bag loops
    again = flight.until(flight.tracks, lambda message: message.header.stamp.sec < 100)
    assert [each.id for each in again.detections] == ["4", "5", "6"]
    np.testing.assert_allclose(flight.marked(), PLACES, atol=0.3)
    flight.status(lambda status: status.figures["time_jumps"] == "1")

    flight.mount(-45)
    flight.status(lambda status: "looks at the sky" in status.message)

    flight.sends.remove("pose")
    flight.status(lambda status: "s older than the image" in status.message)
    assert len(flight.until(flight.tracks, lambda message: message.detections).detections) >= 3
    assert not flight.program.saying("Traceback")


@pytest.mark.slow
def test_the_launch_file_gives_the_tracker_weak_boxes_and_shows_and_records_tracks(
    ros, small_model
):
    switches = {"targets": "true", "overlay": "true", "record": "true"}
    launch = ros.launch(model=small_model, score_threshold=0.8, **switches)
    source, sharp = Camera(ros), picture()
    faded = cv2.addWeighted(sharp, 0.6, sharp, 0, 50)
    tracks = ros.listen(Detection2DArray, "/uavdet/tracks")
    drawn = ros.listen(CompressedImage, "/uavdet/annotated/compressed")

    def fade_in_and_out():
        for frame in (sharp, faded):
            source.send(frame)
            ros.spin_for(0.1)

    def weakly_tracked():
        return any(row[1] < 0.8 for message in tracks for row in rows_of(message))

    def readers():
        return [
            each.node_name for each in ros.node.get_subscriptions_info_by_topic("/uavdet/tracks")
        ]

    ros.until(lambda: "overlay" in readers())
    drawn.clear()
    ros.until(lambda: weakly_tracked() and len(drawn) > 2 and source.answers, fade_in_and_out)
    assert min(row[1] for message in source.answers for row in rows_of(message)) >= 0.8
    stamps = [header_of(message).stamp_ns for message in tracks]
    assert stamps == sorted(set(stamps))

    (bag,) = ros.folder.glob("uavdet-*")
    for sign in (b"uavdet_msgs", b"/uavdet/tracks"):
        ros.until(lambda s=sign: s in next(bag.glob("*.mcap")).read_bytes(), fade_in_and_out)
    launch.ctrl_c()
    assert launch.finish() == 0
    assert not launch.saying("Traceback") + launch.saying("[ERROR]")
    assert Bag(bag).count("/uavdet/tracks") and Bag(bag).count(NAME)
