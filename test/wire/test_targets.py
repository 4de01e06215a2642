"""Tracks, targets and markers, read back by rosbags. test/nodes reads them with rclpy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from uavdet_ros.geolocation.targets import Targets
from uavdet_ros.media.bags.types import DETECTIONS
from uavdet_ros.perception.detections import Detections
from uavdet_ros.tracking.tracker import Tracks
from uavdet_ros.wire.definitions import typestore
from uavdet_ros.wire.detections import DetectionWriter, read_tracks
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.targets import write_markers, write_targets, write_tracks

texts = st.text("aé行", max_size=9)
headers = st.builds(Header, st.integers(0, 9), st.integers(0, 9), texts)
rows = st.lists(st.tuples(st.integers(1, 2**63 - 1), texts, st.booleans()), max_size=6)


def made(rows):
    count = len(rows)
    ids, names, placed = zip(*rows, strict=True) if rows else ((), (), ())
    numbers = np.arange(count * 4.0).reshape(-1, 4)
    boxes = Detections(numbers, np.full(count, 0.5), np.arange(count))
    position = np.where(np.array(placed, bool)[:, None], numbers[:, :3], np.nan)
    covariance = np.tile(np.diag([1.0, 4, 9]), (count, 1, 1))
    tracks = Tracks(boxes, np.array(ids, np.int64), np.ones(count, bool))
    velocity = np.tile([0.0, 3, 0], (count, 1))
    columns = position, covariance, velocity, 2 * covariance, position + 1
    return Targets(tracks, *columns, placed=None), names


def read(cdr, type_name):
    message = typestore().deserialize_cdr(cdr, type_name)
    again = bytes(typestore().serialize_cdr(message, type_name))
    assert cdr in (again, again + bytes(-len(again) % 4))
    return message


@settings(max_examples=50)
@given(headers, rows)
def test_tracks_carry_their_ids(header, rows):
    targets, names = made(rows)
    cdr = write_tracks(header, targets.tracks, names)
    found = read(cdr, DETECTIONS).detections
    assert [(int(d.id), d.results[0].hypothesis.class_id) for d in found] == [r[:2] for r in rows]
    its_header, boxes, its_names, ids = read_tracks(cdr)
    assert (its_header, [int(each) for each in ids]) == (header, [row[0] for row in rows])
    assert tuple(its_names[index] for index in boxes.classes) == names
    assert np.array_equal(boxes.xyxy, targets.tracks.boxes.xyxy)


@settings(max_examples=50)
@given(headers, rows)
def test_targets_carry_their_state_or_say_that_it_is_absent(header, rows):
    found = read(write_targets(header, *made(rows)), "uavdet_msgs/msg/TargetArray").targets
    assert [(each.id, each.class_id, each.has_position) for each in found] == rows
    for index, each in enumerate(found):
        state = (each.position.y, each.position_covariance[4], each.velocity.y, each.longitude)
        expected = (4 * index + 1, 4, 3, 4 * index + 2) if each.has_position else [np.nan] * 4
        np.testing.assert_array_equal(state, expected)
        assert each.has_geodetic == each.has_position


@settings(max_examples=50)
@given(headers, rows)
def test_markers_clear_the_last_frame_and_show_each_placed_target(header, rows):
    cdr = write_markers(header, *made(rows))
    clear, *markers = read(cdr, "visualization_msgs/msg/MarkerArray").markers
    labels = [f"{name} {id_}" for id_, name, placed in rows if placed]
    assert clear.action == clear.DELETEALL and len(markers) == 3 * len(labels)
    assert [each.text for each in markers if each.type == each.TEXT_VIEW_FACING] == labels
    for each in markers[: 2 * len(labels)]:
        length = {each.CYLINDER: 2 * 2 * 2.448, each.ARROW: 3}[each.type]
        found = (each.scale.x, each.pose.orientation.z)  # both lie along y
        np.testing.assert_allclose(found, (length, np.sqrt(0.5)), rtol=1e-3)


@settings(max_examples=50)
@given(headers, st.lists(st.tuples(texts, texts), max_size=5))
def test_detections_carry_any_ids_and_their_poses(header, rows):
    names, ids = [name for name, _ in rows], [id_ for _, id_ in rows]
    poses = np.arange(7.0 * len(rows)).reshape(-1, 7)
    boxes = Detections(poses[:, :4], poses[:, 4], np.arange(len(rows)))
    found = read(DetectionWriter(names).write(header, boxes, ids, poses), DETECTIONS).detections
    assert [(each.results[0].hypothesis.class_id, each.id) for each in found] == rows
    for each, expected in zip(found, poses, strict=True):
        pose = each.results[0].pose.pose
        assert (pose.position.x, pose.orientation.w, each.bbox.size_y) == (*expected[[0, 6]], 2)
