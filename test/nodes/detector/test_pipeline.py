import time

import pytest
from small_model import picture

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.nodes.camera.subscription import ImageMessage
from uavdet_ros.nodes.common.topics import RAW_IMAGE_TYPE
from uavdet_ros.nodes.detector.health import Health
from uavdet_ros.nodes.detector.pipeline import Arrival, Pipeline
from uavdet_ros.perception.frame import Frame
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.images import write_image

pytestmark = pytest.mark.ros

CDR = write_image(Header(1, 2, "camera"), Frame(picture()))


def lose_the_device(min_score):
    raise RuntimeError("device\nlost")


@pytest.fixture
def flown(small_model):
    published, health = [], Health()
    choice = Choice(model=str(small_model), backend="onnxruntime")
    pipeline = Pipeline(lambda: open_detector(choice, print), published.append)

    def process(cdr=CDR):
        now = time.perf_counter()
        pipeline.process(Arrival(ImageMessage(cdr, RAW_IMAGE_TYPE), now, now, None), health)
        return health.report(0, str)

    return pipeline, process, published


def test_a_backend_that_fails_in_flight_is_reported_and_replaced(flown):
    pipeline, process, published = flown
    process()
    pipeline.detector.backend.run = lose_the_device
    assert process().problems[0].text == "onnxruntime failed: RuntimeError: device lost"
    assert process().values["frames_failed"] == "1"
    assert published == [published[0]] * 2
    assert pipeline.start_up_failure is None


def test_a_backend_that_has_never_worked_is_a_start_up_failure_but_a_bad_frame_is_not(flown):
    pipeline, process, _ = flown
    assert process(CDR[:100]).values["frames_bad"] == "1"
    assert pipeline.start_up_failure is None
    pipeline.detector.backend.run = lose_the_device
    process()
    assert "device lost; try another backend" in pipeline.start_up_failure
