"""One launched detector, met by one kind of camera after another."""

import cv2
import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from ros_harness import ERROR, OK, WARN, Camera, boxes_of, header_of, now_header
from sensor_msgs.msg import Image
from small_model import picture
from std_msgs.msg import String
from vision_msgs.msg import LabelInfo, VisionInfo

from uavdet_ros.nodes.common import qos
from uavdet_ros.wire.header import Header

pytestmark = [pytest.mark.slow, pytest.mark.humble]

PICTURE = picture()


@pytest.fixture(scope="module")
def launch(module_ros, small_model):
    launch = module_ros.launch(model=small_model)
    launch.wait_for("active on")
    return launch


@pytest.fixture
def ros(module_ros, launch):
    return module_ros


@pytest.fixture
def camera(ros):
    with Camera(ros) as camera:
        yield camera


@pytest.fixture
def change(ros):
    """Set parameters for one test."""
    before = {}

    def set_one(name, value):
        before.setdefault(name, ros.get(name)[0])
        return ros.set(name, value)

    yield set_one
    for name, value in before.items():
        assert ros.set(name, value).successful


def test_silence_is_explained_with_the_image_topics_that_exist(ros, launch):
    with Camera(ros, "/gimbal/image"):
        status = ros.status(lambda status: "/gimbal/image" in status.message)
    assert status.level == ERROR
    assert "no frames on /camera/image_raw: nothing publishes it" in status.message
    launch.wait_for("no frames on /camera/image_raw")


def test_a_topic_of_the_wrong_type_is_named_as_such(ros):
    publisher = ros.node.create_publisher(String, "/camera/image_raw", 1)
    status = ros.status(lambda status: "std_msgs/msg/String, not images" in status.message)
    ros.node.destroy_publisher(publisher)
    assert status.level == ERROR


def test_every_box_carries_the_frames_header_and_lies_in_its_pixels(camera):
    header = now_header("gimbal_optical")
    answer = camera.ask(cv2.resize(PICTURE, (641, 361)), header)
    assert {header_of(each) for each in [answer, *answer.detections]} == {header}
    corners = np.array([box[2:] for box in boxes_of(answer)])
    assert corners.min() > -1e-3
    assert 320 < corners[:, 2].max() < 641.001


@pytest.mark.cyclone
def test_the_detector_follows_a_camera_that_comes_back_changed(ros):
    png = cv2.imencode(".png", PICTURE)[1].tobytes()
    answers = []
    for reliable, compressed in ((True, False), (False, False), (True, True), (True, False)):
        with Camera(ros, reliable=reliable, compressed=compressed) as camera:
            answers.append(boxes_of(camera.ask(png if compressed else PICTURE)))
            link = "reliable" if reliable else "best effort"
            ros.status(lambda status, link=link: link in status.figures["camera"])
    assert answers[0]
    assert all(answer == answers[0] for answer in answers)


def test_a_threshold_of_one_may_be_a_whole_number_and_gives_an_empty_array(ros, camera, change):
    labels = ros.listen(LabelInfo, "/uavdet/label_info", qos.LATCHED)
    assert change("score_threshold", 1).successful
    header = now_header()
    answer = camera.ask(np.full_like(PICTURE, 90), header)
    assert (header_of(answer), boxes_of(answer)) == (header, [])
    ros.until(lambda: labels and labels[-1].threshold == 1)


def test_the_class_filter_and_the_cap_apply_to_the_next_frame(ros, camera, change):
    everything = boxes_of(camera.ask(PICTURE))
    name = everything[-1][0]
    assert change("classes", [name]).successful
    assert boxes_of(camera.ask(PICTURE)) == [box for box in everything if box[0] == name]
    assert change("classes", []).successful
    assert change("max_boxes", 2).successful
    assert boxes_of(camera.ask(PICTURE)) == everything[:2]
    status = ros.status(lambda each: "max_boxes" in each.message, meanwhile=camera.stream(PICTURE))
    assert status.level == WARN


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("score_threshold", 2, "from 0 to 1"),
        ("score_threshold", "high", "from 0 to 1"),
        ("score_threshold", None, "from 0 to 1"),
        ("max_rate_hz", float("nan"), "max_rate_hz"),
        ("max_boxes", 0, "max_boxes"),
        ("classes", ["boat"], "choose from car, piéton"),
        ("image_topic", "/other", "read-only"),
    ],
)
def test_a_bad_value_is_refused_with_its_reason(ros, name, value, reason):
    before = ros.get(name)
    result = ros.set(name, value)
    assert not result.successful
    assert reason in result.reason
    assert ros.get(name) == before


def test_a_limited_detector_answers_the_newest_frame_and_counts_the_rest(ros, camera, change):
    camera.ask(PICTURE)
    before = ros.status().figures
    assert change("max_rate_hz", 0.001).successful
    camera.answers.clear()
    send = camera.stream(PICTURE)
    ros.status(
        lambda each: int(each.figures["frames_skipped"]) > int(before["frames_skipped"]) + 3,
        meanwhile=send,
    )
    newest = camera.send(PICTURE)
    ros.until(lambda: camera.publisher.wait_for_all_acked())
    figures = ros.status().figures
    assert not camera.answers
    assert change("max_rate_hz", 0).successful
    ros.until(lambda: camera.answers)
    assert [header_of(each) for each in camera.answers] == [newest]
    counts = [int(figures[f"frames_{name}"]) for name in ("answered", "skipped", "bad")]
    assert int(figures["frames_received"]) == sum(counts) + 1


def test_bad_frames_are_counted_and_reported_once_and_the_next_is_answered(ros, launch, camera):
    camera.ask(PICTURE)

    def send_bad():
        camera.publisher.publish(Image(height=2, width=2, step=2, encoding="h264", data=bytes(4)))
        ros.spin_for(0.1)

    status = ros.status(
        lambda each: each.level == ERROR and int(each.figures["frames_bad"]) > 5, meanwhile=send_bad
    )
    assert "'h264' is not supported" in status.message
    assert boxes_of(camera.ask(PICTURE))
    assert len(launch.saying("h264")) == 1


@pytest.mark.parametrize(
    ("header", "said"),
    [
        (Header(0, 0, ""), "stamped 0"),
        (Header(7, 1, "a"), "behind"),
        (Header(2**31 - 1, 0, "a"), "ahead"),
    ],
)
def test_odd_stamps_are_copied_and_flagged(ros, camera, header, said):
    assert header_of(camera.ask(PICTURE, header)) == header
    status = ros.status(
        lambda each: said in each.message and "age_ms" not in each.figures,
        meanwhile=lambda: (camera.send(PICTURE, header), ros.spin_for(0.1)),
    )
    assert status.level == WARN


def test_a_working_detector_reports_ok_and_where_the_time_goes(ros, camera, change, small_model):
    change("score_threshold", 1.0)
    send = camera.stream(np.full_like(PICTURE, 90))
    figures = ros.status(lambda each: each.level == OK, meanwhile=send).figures
    assert figures["model"] == str(small_model)
    assert figures["backend"] in ("openvino", "onnxruntime")
    assert 0 < float(figures["network_ms"]) < float(figures["age_ms"])
    assert 0 < float(figures["prepare_ms"]) < float(figures["host_ms"])
    assert float(figures["answered_hz"]) > 0

    stopped = ros.status(lambda each: each.level != OK and "no frames" in each.message)
    assert "has stopped, or DDS loses its frames" in stopped.message


def test_late_subscribers_learn_the_classes_and_the_model(ros):
    labels = ros.listen(LabelInfo, "/uavdet/label_info", qos.LATCHED)
    vision = ros.listen(VisionInfo, "/uavdet/vision_info", qos.LATCHED)
    ros.until(lambda: labels and vision)
    assert [(c.class_id, c.class_name) for c in labels[0].class_map] == [(0, "car"), (1, "piéton")]
    assert labels[0].threshold == pytest.approx(0.3)
    assert (vision[0].method, vision[0].database_location) == ("uavdet-n", "/uavdet/label_info")


def test_an_impossible_transition_is_refused_and_detection_goes_on(ros, camera):
    assert not ros.transition(Transition.TRANSITION_ACTIVATE)
    assert boxes_of(camera.ask(PICTURE))
