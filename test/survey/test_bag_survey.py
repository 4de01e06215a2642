import cv2
import numpy as np
import pytest
from ground_scenes import body_rotation, geodetic
from marked_ground import HFOV_DEG, SIZE, photograph, sideways_flight, view_from
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.telemetry.aircraft import PoseRecord
from uavdet_ros.telemetry.recorded_views import write_view
from uavdet_ros.telemetry.series import Estimate
from uavdet_ros.wire.definitions import VIEW, typestore
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.images import write_compressed_image

STORE = get_typestore(Stores.ROS2_JAZZY)
STORE.register(
    get_types_from_msg(
        "uint64 timestamp\nuint8 pose_frame\nfloat32[3] position\n"
        "float32[4] q\nuint8 reset_counter",
        "px4_msgs/msg/VehicleOdometry",
    )
)
TOPICS = {
    "tf": "/tf",
    "odom": "/mavros/local_position/odom",
    "px4": "/fmu/out/vehicle_odometry",
    "fix": "/gps/fix",
    "info": "/camera/camera_info",
}


def make(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def messages_at(stamp_ns, east, north, heading, tilt):
    def header(frame):
        return make(
            "std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame
        )

    def turn(rotation):
        return make("geometry_msgs/Quaternion", *rotation.as_quat())

    view, body = view_from(east, north, heading, tilt), body_rotation(0, 90 - heading)
    shift, still = (make("geometry_msgs/Vector3", *each) for each in (view.pose.position, [0] * 3))
    camera = make("geometry_msgs/Transform", shift, turn(Rotation.from_matrix(view.pose.rotation)))
    pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", east, north, 40), turn(body))
    twist = make("geometry_msgs/Twist", still, still)
    focal_px = SIZE[0] / 2 / np.tan(np.radians(HFOV_DEG / 2))
    matrix = np.array([focal_px, 0, 159.5, 0, focal_px, 89.5, 0, 0, 1])
    half = np.radians(heading / 2)
    return {
        "tf": make(
            "tf2_msgs/TFMessage",
            [make("geometry_msgs/TransformStamped", header("map"), "camera_optical", camera)],
        ),
        "odom": make(
            *("nav_msgs/Odometry", header("map"), "base_link"),
            make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
            make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
        ),
        "px4": make(
            *("px4_msgs/VehicleOdometry", stamp_ns // 1000, 1, np.float32([north, east, -40])),
            *(np.float32([np.cos(half), 0, 0, np.sin(half)]), 0),
        ),
        "fix": make(
            *("sensor_msgs/NavSatFix", header("base_link"), make("sensor_msgs/NavSatStatus", 0, 1)),
            *(*geodetic((east, north, 40)), np.zeros(9), 0),
        ),
        "info": make(
            *("sensor_msgs/CameraInfo", header("camera_optical"), *SIZE[::-1], "plumb_bob"),
            *(np.zeros(5), matrix, np.eye(3).ravel(), np.zeros(12), 0, 0),
            make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
        ),
    }


def record(folder, kinds, viewed=range(1, 1000, 2)):
    """Each image comes before its pose, and the recorder's clock is an hour ahead of the stamps."""
    with BagWriter(folder, lambda kind: typestore() if kind == VIEW else STORE) as bag:
        for index, station in enumerate(sideways_flight()):
            stamp_ns = 10**12 + index * 10**8
            log_ns, header = (
                stamp_ns + 3600 * 10**9,
                Header(*divmod(stamp_ns, 10**9), "camera_optical"),
            )
            jpeg = cv2.imencode(".jpg", photograph(view_from(*station))[..., ::-1])[1].tobytes()
            image = write_compressed_image(header, jpeg)
            bag.write(
                "/camera/image_raw/compressed", "sensor_msgs/msg/CompressedImage", log_ns, image
            )
            if "view" in kinds and index in viewed:  # of the frames that were processed in flight
                view = view_from(*station)
                fix = Fix(view.pose.position, *geodetic(view.pose.position))
                known = PoseRecord(Estimate(view.pose), fix, np.zeros(3), None, 0)
                cdr = write_view(header, "map", known, view.lens)
                bag.write("/uavdet/view", VIEW, log_ns + 3 * 10**7, cdr)
            for kind, message in messages_at(stamp_ns, *station).items():
                if kind in kinds:
                    cdr = STORE.serialize_cdr(message, message.__msgtype__)
                    bag.write(TOPICS[kind], message.__msgtype__, log_ns + 10**7, cdr)
    return folder


@pytest.mark.parametrize(
    ("kinds", "words"),
    [
        ("tf fix info", ()),
        ("view", ()),
        ("view odom", ()),
        ("odom fix info", ("--tilt", 70)),
        ("px4 fix", ("--tilt", 70, "--hfov", HFOV_DEG)),
        ("fix info", ("--tilt", 70, "--height", 40)),
    ],
)
def test_a_bag_is_placed_by_whatever_it_holds(survey, tmp_path, kinds, words):
    done = survey(record(tmp_path / "bag", kinds), *words)
    assert done.has_each_mark_once(within_m=2)
    assert "no position" not in done.stderr


@pytest.mark.parametrize(
    ("kinds", "cause"),
    [("tf info", "no satellite fix"), ("odom fix info", "give --tilt"), ("tf fix", "give --hfov")],
)
def test_what_a_bag_lacks_is_named_once(survey, tmp_path, kinds, cause):
    done = survey(record(tmp_path / "bag", kinds))
    assert done.features and not done.points
    assert done.stderr.count(cause) == 1


@pytest.mark.parametrize("viewed", [range(3), range(len(sideways_flight()) - 3, 1000)])
def test_frames_with_no_recorded_view_are_placed_by_the_other_poses(survey, tmp_path, viewed):
    done = survey(record(tmp_path / "bag", "view tf fix info", viewed))
    assert done.has_each_mark_once(within_m=2)
    assert "no position" not in done.stderr
