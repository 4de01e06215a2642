"""The recorder's process, and what other programs make of its bags."""

import cv2
import pytest
from geometry_msgs.msg import TransformStamped
from labelled_sets import figures, uavdet
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from ros_harness import ERROR, OK, WARN, Camera
from sensor_msgs.msg import CameraInfo, Image, NavSatFix, Range
from small_model import picture
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.nodes.common import qos
from uavdet_ros.wire.definitions import typestore

pytestmark = [pytest.mark.slow, pytest.mark.workstation]

NAME, IMAGES = "/uavdet/recorder", "/camera/image_raw"
PICTURE = picture()


def start_recorder(ros, *parameters):
    rules = [word for each in parameters for word in ("-p", each)]
    program = "from uavdet_ros.nodes.main import start_node; start_node('recorder.node')"
    return ros.start("python", "-c", program, "--ros-args", *rules)


def decoded_by_foxglove(bag):
    """The last message of each topic."""
    (path,) = bag.glob("*.mcap")
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        return {each.channel.topic: each.decoded_message for each in reader.iter_decoded_messages()}


def transform(child):
    return TFMessage(transforms=[TransformStamped(child_frame_id=child)])


@pytest.mark.humble
def test_foxglove_decodes_every_topic_before_and_after_the_camera_changes_type(ros):
    recorder = start_recorder(ros, "sensors:=true", "range_topic:=/range", "fix_topic:=/fix")
    sensors = {
        "/range": Range(range=42.5),
        "/fix": NavSatFix(latitude=47.5),
        "/camera/camera_info": CameraInfo(width=320),
        "/tf": transform("body"),
    }
    publishers = {n: ros.node.create_publisher(type(m), n, qos.TF) for n, m in sensors.items()}
    for child in ("camera", "lidar"):
        ros.node.create_publisher(TFMessage, "/tf_static", qos.TF_STATIC).publish(transform(child))

    def film(content, compressed):
        def send():
            for name, message in sensors.items():
                publishers[name].publish(message)
            camera.send(content)
            ros.spin_for(0.1)

        with Camera(ros, compressed=compressed) as camera:
            ros.until(lambda: len(recorder.saying("recording to")) == 1 + compressed, send)
            ros.until(lambda: all(p.get_subscription_count() for p in publishers.values()), send)
            enough = int(ros.status(name=NAME, meanwhile=send).figures["frames"]) + 10
            ros.status(lambda s: int(s.figures["frames"]) > enough, NAME, send)

    film(PICTURE, False)
    film(cv2.imencode(".jpg", PICTURE)[1].tobytes(), True)
    recorder.ctrl_c()
    assert recorder.finish() == 0
    raw, compressed = sorted(ros.folder.glob("uavdet-*"))
    assert decoded_by_foxglove(raw)[IMAGES].data == PICTURE.tobytes()
    last = decoded_by_foxglove(compressed)
    assert "jpeg" in last[IMAGES].format and last["/diagnostics"].status[0].name == NAME
    assert (last["/range"].range, last["/fix"].latitude) == (42.5, 47.5)
    assert hasattr(last["/range"], "variance") == hasattr(Range, "variance")
    assert last["/camera/camera_info"].width == 320
    assert last["/tf"].transforms[0].child_frame_id == "body"
    assert Bag(compressed).count("/tf_static") == 2
    ours = next(Bag(compressed).messages({"/range"}))
    assert typestore().deserialize_cdr(ours.data, ours.topic.type_name).range == 42.5


@pytest.mark.humble
def test_of_two_cameras_the_detectors_is_recorded_and_the_crowd_is_named(ros):
    recorder = start_recorder(ros, "sensors:=false")
    boxes = ros.node.create_publisher(Detection2DArray, "/uavdet/detections", qos.RESULTS)
    cameras = {}

    def send():
        for name, publisher in cameras.items():
            image, detections = Image(), Detection2DArray()
            image.header.frame_id = detections.header.frame_id = name
            publisher.publish(image)
        boxes.publish(detections)
        ros.spin_for(0.1)

    for name in ("first", "second"):
        cameras[name] = ros.node.create_publisher(Image, IMAGES, qos.IMAGES)
        ros.until(boxes.get_subscription_count, send)
        enough = int(ros.status(name=NAME, meanwhile=send).figures["frames"]) + 25
        ros.status(lambda s: int(s.figures["frames"]) > enough, NAME, send)  # noqa: B023
    assert ros.status(lambda s: "several publishers" in s.message, NAME, send).level == WARN
    recorder.ctrl_c()
    assert recorder.finish() == 0
    (bag,) = ros.folder.glob("uavdet-*")
    assert decoded_by_foxglove(bag)[IMAGES].header.frame_id == "second"


def test_a_missing_disk_is_waited_for_while_detection_goes_on(ros, small_model):
    (ros.folder / "card").symlink_to("mounted")
    launch = ros.launch(model=small_model, record="true", record_dir="card/bags")
    camera = Camera(ros)
    assert "cannot start" in ros.status(lambda s: s.level == ERROR, NAME).message
    assert camera.ask(PICTURE).detections
    (ros.folder / "mounted").mkdir()
    status = ros.status(
        lambda s: s.level == OK and int(s.figures["frames"]) > 2, NAME, camera.stream(PICTURE, 0.2)
    )
    camera.ask(PICTURE)
    launch.ctrl_c()
    launch.finish()
    (bag,) = (ros.folder / "mounted/bags").iterdir()
    assert status.figures["bag"].endswith(bag.name)
    last = decoded_by_foxglove(bag)
    assert last["/uavdet/label_info"].class_map and last["/uavdet/vision_info"].method
    assert last["/uavdet/detections"].detections[0].results[0].hypothesis.score > 0


def test_a_killed_recorders_bag_is_scored_searched_and_played_with_no_repair(ros, small_model):
    recorder = start_recorder(ros, "sensors:=false")
    with Camera(ros) as camera:
        ros.until(camera.publisher.get_subscription_count)
        ros.status(lambda s: int(s.figures["frames"]) > 2, NAME, camera.stream(PICTURE, 0.3))
    (bag,) = ros.folder.glob("uavdet-*")
    (file,) = bag.iterdir()
    ros.until(lambda: file.stat().st_size > 3 * PICTURE.size)
    recorder.process.kill()
    recorder.finish()
    with file.open("r+b") as cut:  # as a power cut in the middle of a write leaves it
        cut.truncate(file.stat().st_size - 100)

    assert "cut off" in uavdet("detect", bag, "--model", small_model).stderr
    assert "cut off" in str(figures(ros.folder, bag, "--model", small_model))
    launch = ros.launch(model=small_model, source=bag)
    assert launch.finish() == 0
    assert launch.saying(f"played {Bag(bag).count(IMAGES)} frames")
