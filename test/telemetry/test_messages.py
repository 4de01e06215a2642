"""PX4's and MAVROS's messages, in the shapes that their definitions give."""

from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uavdet_ros.telemetry.aircraft import Aircraft
from uavdet_ros.telemetry.messages import MessageReader
from uavdet_ros.telemetry.series import Unknown

NOW_US = 5_000_000
NOW_NS = NOW_US * 1000
LOCKED = 4 | 8 | 32


def wxyz(heading, pitch):
    return np.roll(Rotation.from_euler("ZY", [heading, pitch], degrees=True).as_quat(), 1)


def header(frame):
    return Fields(stamp=Fields(sec=5, nanosec=0), frame_id=frame)


@pytest.fixture
def aircraft():
    return Aircraft(body_source="the topic")


@pytest.fixture
def send(aircraft):
    reader = MessageReader(aircraft, lambda: NOW_NS)
    callbacks = {**reader.poses, **reader.companions, "fix": reader.fix}
    return lambda name, **fields: callbacks[name](Fields(**fields))


@pytest.fixture
def px4(send):
    def fly(**changes):
        times = {"timestamp": NOW_US + 9000, "timestamp_sample": NOW_US}
        pose = {"position": (20, 10, -40), "q": wxyz(90, -10), "pose_frame": 1, "reset_counter": 0}
        send("px4_msgs/msg/VehicleOdometry", **times, **{**pose, **changes})
        send("px4_msgs/msg/VehicleGlobalPosition", **times, lat=47, lon=8, alt_ellipsoid=490)
        send("px4_msgs/msg/VehicleLocalPosition", **times, dist_bottom=35, dist_bottom_valid=True)
        gimbal = {"timestamp": NOW_US, "q": wxyz(0, -45), "device_flags": LOCKED}
        gimbal["failure_flags"] = changes.pop("failure_flags", 4)
        send("px4_msgs/msg/GimbalDeviceAttitudeStatus", **gimbal)

    return fly


def test_px4_gives_the_pose_fix_range_and_gimbal(aircraft, px4):
    px4()
    record = aircraft.record("camera", NOW_NS)
    np.testing.assert_allclose(record.camera.pose.position, (10, 20, 40))
    np.testing.assert_allclose(record.camera.pose.rotation[:, 2], (0.7071, 0, -0.7071), atol=1e-4)
    assert record.fix[1:4] == (47, 8, 490) and record.measured_ground[2] == 5
    assert record.camera[1:] == (0, 0)


def test_px4_without_north_or_an_estimate(aircraft, px4, send):
    px4(pose_frame=2)
    assert aircraft.record("camera", NOW_NS).fix is None and "north" in aircraft.fix_problem
    px4(position=(np.nan, np.nan, -40))
    with pytest.raises(Unknown, match="PX4 has no estimate"):
        aircraft.record("camera", NOW_NS)
    px4(failure_flags=32)
    with pytest.raises(Unknown, match="the gimbal reports a failure"):
        aircraft.record("camera", NOW_NS)
    px4()
    send("px4_msgs/msg/VehicleGlobalPosition", lat_lon_valid=False)
    assert aircraft.record("camera", NOW_NS).fix is None and "no valid" in aircraft.fix_problem


@pytest.mark.parametrize(
    ("frame", "world", "altitude"),
    [("map", "map", 490), ("base_link", "map", np.nan), ("odom", "odom", None)],
    ids=["MAVROS", "ArduPilot", "visual odometry"],
)
def test_a_poses_frame_says_whose_it_is(aircraft, send, frame, world, altitude):
    pose = Fields(position=Fields(x=0, y=0, z=40), orientation=Fields(x=0, y=0, z=0, w=1))
    send("geometry_msgs/msg/PoseStamped", header=header(frame), pose=pose)
    q = Fields(**dict(zip("wxyz", wxyz(90, -90), strict=True)))
    send("mavros_msgs/msg/GimbalDeviceAttitudeStatus", q=q, flags=LOCKED, failure_flags=0)
    place = {"latitude": 47, "longitude": 8, "altitude": 490}
    error = {"position_covariance": np.zeros(9), "position_covariance_type": 0}
    send("fix", header=header("base_link"), status=Fields(status=0), **place, **error)
    record = aircraft.record("camera", NOW_NS)
    np.testing.assert_allclose(record.camera.pose.rotation[:, 1], (0, 1, 0), atol=1e-9)
    assert aircraft.world_frame == world
    np.testing.assert_equal(record.fix and record.fix.altitude, altitude)

    send("fix", header=header("base_link"), status=Fields(status=-2), **place)
    assert aircraft.record("camera", NOW_NS).fix is None and "status -2" in aircraft.fix_problem


@pytest.mark.parametrize(("kind", "error_m"), [(2, (2, 3)), (0, (0, 0))])
def test_a_fixs_error_is_taken_where_the_receiver_states_it(aircraft, send, kind, error_m):
    place = {"latitude": 47, "longitude": 8, "altitude": 490, "status": Fields(status=0)}
    covariance = np.diag([1.0, 4, 9]).ravel()
    send(
        "fix",
        header=header(""),
        **place,
        position_covariance=covariance,
        position_covariance_type=kind,
    )
    assert aircraft.fix_error == error_m
