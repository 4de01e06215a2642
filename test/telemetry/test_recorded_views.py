import numpy as np
import pytest
from ground_scenes import BARREL, HOME, MATRIX, SIZE, camera

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.telemetry.aircraft import PoseRecord
from uavdet_ros.telemetry.recorded_views import RecordedViews, write_view
from uavdet_ros.telemetry.series import Estimate, Unknown
from uavdet_ros.wire.header import Header

LENS = Lens(MATRIX, SIZE, BARREL)


def record_at(x, fix=None, ground=None):
    pose = camera(50, (x, 2, 40), yaw_deg=10 * x).pose
    return PoseRecord(Estimate(pose, 0.3, 0.7), fix, np.array([1.0, 2, 3]), ground, 0.25)


def views_of(*records):
    views = RecordedViews()
    for index, record in enumerate(records):
        views.add(write_view(Header(5, index * 200_000_000, "caméra"), "odom", record, LENS))
    return views


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_view_comes_back_as_it_was(is_whole):
    fix, ground = Fix(np.array([4.0, 5, 6]), *HOME, 0.5), np.array([7.0, 8, 9])
    record = record_at(1, fix, ground) if is_whole else record_at(1)
    views = views_of(record)
    again, lens = views.at(5 * 10**9)
    np.testing.assert_equal(again[1:], record[1:])
    np.testing.assert_equal((lens.calibration, lens.size), (LENS.calibration, SIZE))
    np.testing.assert_allclose(again.camera.pose.rotation, record.camera.pose.rotation, atol=1e-12)
    assert (*again.camera[1:], views.world_frame) == (0.3, 0.7, "odom")


def test_a_frame_that_was_skipped_lies_between_two_views_and_a_far_one_has_none():
    views = views_of(record_at(0), record_at(2))
    views.add(b"\0\1\0\0damaged")
    between = views.at(5_100_000_000)[0].camera.pose
    np.testing.assert_allclose(between.position, (1, 2, 40))
    np.testing.assert_allclose(between.rotation, record_at(1).camera.pose.rotation, atol=1e-9)
    with pytest.raises(Unknown, match="older than the image"):
        views.at(9 * 10**9)
