"""The pipeline in this process, between a real camera topic and a real detections topic."""

import queue
import threading

import pytest
from ros_harness import Camera, boxes_of, header_of
from sensor_msgs.msg import Image
from small_model import picture

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.nodes.detector.pipeline import Pipeline

IMAGE = picture()


def lose_the_device(*_):
    raise RuntimeError("device\nlost")


@pytest.fixture
def pipeline(ros, small_model):
    pipeline = Pipeline(ros.node, "/camera/image_raw")
    pipeline.open(
        lambda: open_detector(Choice(model=str(small_model), backend="onnxruntime"), print)
    )
    pipeline.start()
    yield pipeline
    pipeline.stop()
    pipeline.close()


@pytest.fixture
def camera(ros, pipeline):
    camera = Camera(ros, namespace="")
    ros.until(camera.publisher.get_subscription_count)
    return camera


def count(pipeline, name):
    return int(pipeline.health.report(str).values[f"frames_{name}"])


def test_a_busy_worker_takes_only_the_newest_of_what_came_meanwhile(ros, pipeline, camera):
    camera.ask(IMAGE)
    run, busy, go_on = pipeline.detector.backend.run, threading.Event(), threading.Event()
    pipeline.detector.backend.run = lambda *given: (busy.set(), go_on.wait(), run(*given))[-1]
    camera.answers.clear()
    first = camera.send(IMAGE)
    ros.until(busy.is_set)
    for skipped in range(3):
        received = count(pipeline, "received")
        newest = camera.send(IMAGE)
        ros.until(lambda n=received: count(pipeline, "received") > n)
        ros.until(lambda n=skipped: count(pipeline, "skipped") == n)
    go_on.set()
    ros.until(lambda: len(camera.answers) == 2)
    assert [header_of(each) for each in camera.answers] == [first, newest]


def test_a_backend_that_fails_in_flight_is_reported_and_replaced(ros, pipeline, camera):
    before = boxes_of(camera.ask(IMAGE))
    pipeline.detector.backend.run = lose_the_device
    camera.send(IMAGE)
    text = "onnxruntime failed: RuntimeError: device lost"
    ros.until(lambda: text in [each.text for each in pipeline.health.report(str).problems])
    assert boxes_of(camera.ask(IMAGE)) == before
    assert count(pipeline, "failed") == 1


def test_a_backend_that_has_never_worked_is_fatal_but_a_bad_frame_is_not(
    ros, pipeline, camera, monkeypatch
):
    fatal = queue.Queue()
    monkeypatch.setattr(threading, "excepthook", fatal.put)

    def send_bad():
        camera.publisher.publish(Image(encoding="h264"))
        ros.spin_for(0.05)

    ros.until(lambda: count(pipeline, "bad"), send_bad)
    assert fatal.empty()
    pipeline.detector.backend.run = lose_the_device
    ros.until(fatal.qsize, camera.stream(IMAGE))
    assert "device lost; try another backend" in str(fatal.get().exc_value)
