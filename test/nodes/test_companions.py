"""The file camera, the overlay and the recorder, through the launch file."""

import resource

import cv2
import numpy as np
import pytest
from ros_harness import Camera, boxes_of, header_of, now_header
from sensor_msgs.msg import CompressedImage, TimeReference
from small_model import picture
from vision_msgs.msg import Detection2DArray, LabelInfo

from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.video_writer import VideoWriter
from uavdet_ros.nodes.common import qos
from uavdet_ros.wire.header import read_header

pytestmark = pytest.mark.slow

PICTURE = picture()
IMAGES, DETECTIONS = "/camera/image_raw", "/uavdet/detections"


def recorded_headers(path, topic):
    return [read_header(message.data) for message in Bag(path).messages({topic})]


@pytest.mark.humble
def test_every_image_of_a_folder_is_answered_and_recorded_and_the_launch_ends(ros, small_model):
    folder = ros.folder / "0"
    folder.mkdir()
    for index in range(12):
        cv2.imwrite(str(folder / f"{index}.png"), np.roll(PICTURE, index, axis=1))
    launch = ros.launch(model=small_model, source="0", record="true", record_dir="bags")
    assert launch.finish() == 0
    assert not launch.saying("[ERROR]")
    (bag,) = (ros.folder / "bags").iterdir()
    frames = recorded_headers(bag, IMAGES)
    assert len(frames) == 12
    assert recorded_headers(bag, DETECTIONS) == frames
    assert Bag(bag).count("/uavdet/label_info") == 1


def test_a_video_plays_at_its_own_pace_through_to_its_last_frame(ros, small_model):
    with VideoWriter(ros.folder / "flight.mp4", 10) as video:
        for _ in range(15):
            video.write(PICTURE)
    answers = ros.listen(Detection2DArray, DETECTIONS)
    labels = ros.listen(LabelInfo, "/uavdet/label_info", qos.LATCHED)
    launch = ros.launch(model=small_model, source="flight.mp4", wait_for="tester", max_rate_hz=2)
    ros.until(lambda: labels)  # the detector knows this process, so no answer can be missed
    played = ros.listen(TimeReference, "/uavdet/played", qos.PLAYED)
    ros.until(lambda: len(played) == 15 and answers and answers[-1].header == played[-1].header)
    assert launch.finish() == 0
    assert answers[0].header == played[0].header
    assert [each.source for each in played] == [f"flight.mp4#{index}" for index in range(15)]
    assert header_of(played[-1]).stamp_ns - header_of(played[1]).stamp_ns > 1.25e9


@pytest.mark.humble
def test_the_overlay_draws_on_the_right_frame_and_only_for_a_listener(ros, small_model):
    launch = ros.launch(model=small_model, overlay="true", max_boxes=3, max_rate_hz=3)
    camera = Camera(ros)
    camera.ask(PICTURE)
    ros.until(lambda: ros.node.count_publishers("/uavdet/annotated/compressed"))
    assert camera.publisher.get_subscription_count() == 1

    drawn, sent = [], {}
    listener = ros.node.create_subscription(
        CompressedImage, "/uavdet/annotated/compressed", drawn.append, 10
    )

    def send_another():
        frame = np.roll(PICTURE, 17 * len(sent), axis=1)
        sent[camera.send(frame, now_header())] = frame
        ros.spin_for(0.03)

    ros.until(lambda: len(drawn) >= 3, send_another)
    ros.until(lambda: drawn[2].header in [answer.header for answer in camera.answers])
    frame = sent[header_of(drawn[2])]
    shown = cv2.imdecode(np.frombuffer(drawn[2].data, np.uint8), cv2.IMREAD_COLOR)
    plain = cv2.imdecode(
        cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], cv2.IMREAD_COLOR
    )
    changed = cv2.absdiff(shown, plain).max(axis=2) > 30
    assert changed.mean() < 0.1
    answer = next(each for each in camera.answers if each.header == drawn[2].header)
    for _, _, *corners in boxes_of(answer):
        x1, y1, x2, y2 = (max(0, round(value)) for value in np.add(corners, [-3, -3, 3, 3]))
        assert changed[y1:y2, x1:x2].sum() > 20

    ros.node.destroy_subscription(listener)
    ros.until(lambda: camera.publisher.get_subscription_count() == 1)
    assert not launch.saying("[ERROR]")


def test_a_recording_is_readable_after_ctrl_c(ros, small_model):
    launch = ros.launch(model=small_model, record="true")
    camera = Camera(ros, compressed=True)
    ros.until(lambda: camera.publisher.get_subscription_count() == 2)
    launch.wait_for("active on")
    ros.spin_for(1)
    jpeg = cv2.imencode(".jpg", PICTURE)[1].tobytes()
    last = [header_of(camera.ask(jpeg)) for _ in range(3)][-1]
    nodes = launch.children()
    launch.ctrl_c()
    assert launch.finish() == 0
    assert not any(node.is_running() for node in nodes)
    assert not launch.saying("Traceback") + launch.saying("[ERROR]")
    (bag,) = ros.folder.glob("uavdet-*")
    assert (bag / "metadata.yaml").exists()
    assert last in recorded_headers(bag, IMAGES)
    assert last in recorded_headers(bag, DETECTIONS)


def test_a_recording_that_cannot_grow_leaves_detection_running(ros, small_model):
    launch = ros.launch(model=small_model, record="true")
    launch.wait_for("recording to")
    recorder = next(node for node in launch.children() if "__node:=recorder" in node.cmdline())
    recorder.rlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
    camera = Camera(ros)
    ros.until(lambda: camera.publisher.get_subscription_count() == 2)  # or boxes alone fill the bag
    ros.until(lambda: launch.saying("is cut short"), camera.stream(PICTURE))
    assert boxes_of(camera.ask(PICTURE))
    launch.ctrl_c()
    assert launch.finish() == 1
    bag = min(ros.folder.glob("uavdet-*"))  # a second may have begun
    assert recorded_headers(bag, IMAGES)
