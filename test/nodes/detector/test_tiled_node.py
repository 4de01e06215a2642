"""The launch file's `tiles` reaches the detector."""

import cv2
import numpy as np
import pytest
from ros_harness import Camera, boxes_of
from small_model import picture

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.perception.frame import decode_image

pytestmark = pytest.mark.slow


def test_a_4k_jpeg_is_tiled_at_its_full_size(ros, small_model):
    jpeg = cv2.imencode(".jpg", picture(2160, 3840))[1].tobytes()
    asked = {"model": str(small_model), "input_size": 1280, "tiles": "auto"}
    ros.launch(**asked)
    expected = open_detector(Choice(**asked), print).detect(decode_image(jpeg)).detections
    with Camera(ros, compressed=True) as camera:
        corners = [box[2:] for box in boxes_of(camera.ask(jpeg))]
    assert len(expected) > 10
    np.testing.assert_allclose(corners, expected.xyxy, atol=0.01)
    assert list(ros.get("tiles", "max_boxes")) == ["auto", 10_000]
    assert "COLUMNSxROWS" in ros.set("tiles", "many").reason
