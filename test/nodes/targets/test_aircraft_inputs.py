"""The targets node with one line's worth of parameters: no TF, and no CameraInfo."""

import time

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from ground_scenes import (
    MARK,
    MATRIX,
    body_rotation,
    boxes_of,
    camera,
    geodetic,
    hills,
    write_terrain,
)
from made_up_autopilot import MadeUpAutopilot, State, serving
from nav_msgs.msg import Odometry
from rclpy.time import Time
from ros_harness import OK, Camera
from sensor_msgs.msg import CameraInfo, NavSatFix
from small_model import picture
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import Marker, MarkerArray

from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.common.custom_messages import BUILD_COMMANDS
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

pytestmark = pytest.mark.slow

NAME, SECOND = "/uavdet/targets", 10**9
HFOV_DEG = np.degrees(2 * np.arctan(0.64))
TARGET = np.array([45, 3, hills(45, 3)])


def start(ros, **parameters):
    words = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
    return ros.start("ros2", "run", "uavdet_ros", "targets", "--ros-args", *words)


def ellipses(messages):
    found = [
        m.pose.position for each in messages for m in each.markers if m.type == Marker.CYLINDER
    ]
    return [(each.x, each.y, each.z) for each in found]


@pytest.mark.humble
@pytest.mark.parametrize("kind", [Odometry, PoseStamped])
def test_a_turning_aircraft_with_a_late_camera_over_hills(ros, tmp_path, kind):
    program = start(
        ros,
        pose_topic="/mavros/local_position/odom",
        camera_mount="'0,0,0,0,45,0'",
        hfov_deg=HFOV_DEG,
        camera_delay_s=0.25,
        terrain=write_terrain(tmp_path / "hills.tif"),
    )
    ros.status(
        lambda status: "nothing publishes /mavros/local_position/odom" in status.message, NAME
    )
    publisher = ros.node.create_publisher
    poses = publisher(kind, "/mavros/local_position/odom", qos.SENSOR)
    fixes = publisher(NavSatFix, "/mavros/global_position/global", qos.SENSOR)
    boxes = publisher(Detection2DArray, "/uavdet/detections", 10)
    size = publisher(CameraInfo, "/uavdet/image_size", qos.LATCHED)
    size.publish(CameraInfo(width=1280, height=720))
    markers, stamps = (
        ros.listen(MarkerArray, "/uavdet/markers"),
        iter(range(SECOND, 10**12, SECOND // 20)),
    )

    def yaw_deg(stamp_ns):
        return 12 * np.sin(2 * stamp_ns / SECOND)

    def step():
        stamp_ns, message, fix = next(stamps), kind(), NavSatFix()
        pose = message.pose.pose if kind is Odometry else message.pose
        q, pose.position.z = pose.orientation, 50.0
        q.x, q.y, q.z, q.w = body_rotation(0, yaw_deg(stamp_ns)).as_quat().tolist()
        fix.status.status, (fix.latitude, fix.longitude, fix.altitude) = 0, geodetic((0, 0, 50))
        message.header.stamp = fix.header.stamp = Time(nanoseconds=stamp_ns).to_msg()
        message.header.frame_id = "map"
        poses.publish(message), fixes.publish(fix)
        seen = boxes_of(camera(45, (0, 0, 50), yaw_deg(stamp_ns - SECOND // 4)), TARGET, MARK)
        boxes.publish(DetectionWriter(["mark"]).write(Header(*divmod(stamp_ns, SECOND), "c"), seen))
        ros.spin_for(0.05)

    def is_placing(status):
        is_well = status.level == OK or status.message == BUILD_COMMANDS  # Humble lacks our types
        return is_well and status.figures["placed"] != "0"

    figures = ros.status(is_placing, NAME, step).figures
    assert (figures["camera_tilt_deg"], figures["geodetic"]) == ("45.0", "yes")
    assert 10 < float(figures["pose_rate_hz"]) <= 20
    markers.clear()
    ros.until(lambda: len(markers) > 20, step)
    errors = np.linalg.norm(ellipses(markers[10:]) - TARGET, axis=1)
    assert np.median(errors) < 0.5
    assert not program.saying("Traceback")


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_a_gimbal_on_a_tilting_aircraft_over_mavlink(ros, firmware):
    """The aircraft heads east with its nose down, over ground 5 m above its home."""
    state = State(
        angles=(0, -10, 90), range_m=35 / np.cos(np.radians(10)), gimbal_angles=(0, -45, 0)
    )
    boxes = ros.node.create_publisher(Detection2DArray, "/uavdet/detections", 10)
    size = ros.node.create_publisher(CameraInfo, "/uavdet/image_size", qos.LATCHED)
    size.publish(CameraInfo(width=1280, height=720))
    markers, target = ros.listen(MarkerArray, "/uavdet/markers"), (40, 8, 5)

    def step():
        header = Header(*divmod(time.time_ns(), SECOND), "camera")
        boxes.publish(DetectionWriter(["mark"]).write(header, boxes_of(camera(45), target, MARK)))
        ros.spin_for(0.1)

    with serving(MadeUpAutopilot(firmware, lambda _: state), "udpin") as url:
        start(ros, mavlink_url=url, hfov_deg=HFOV_DEG)
        wanted = {"geodetic": "yes", "ground_z_m": "5.00", "camera_tilt_deg": "45.0"}
        ros.status(lambda s: s.level == OK and wanted.items() <= s.figures.items(), NAME, step)
        markers.clear()
        np.testing.assert_allclose(ros.until(lambda: ellipses(markers), step)[0], target, atol=0.3)
    ros.status(lambda status: "no pose" in status.message, NAME, step)


def test_a_calibration_of_another_shape_than_the_detectors_images_is_refused(ros, small_model):
    ros.launch(model=small_model, targets="true")
    source, info = Camera(ros), ros.node.create_publisher(CameraInfo, "/camera/camera_info", 5)

    def send():
        info.publish(CameraInfo(width=640, height=480, k=MATRIX.ravel().tolist()))
        source.send(picture())
        ros.spin_for(0.1)

    cause = "the calibration is for 640x480, and the images are 320x180"
    assert ros.status(lambda status: cause in status.message, NAME, send).level != OK
