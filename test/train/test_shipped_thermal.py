from contextlib import closing

import numpy as np
import pytest

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.evaluation.matching import close_pairs
from uavdet_ros.perception.frame import Frame, decode_image

pytestmark = pytest.mark.slow

CAMERAS = {
    "white-hot": lambda grey: grey,
    "black-hot": lambda grey: 255 - grey,
    "16 bits": lambda grey: 7000 + 4 * grey.astype(np.uint16),
}


@pytest.fixture(scope="module")
def detector():
    with closing(open_detector(Choice(variant="uavdet-thermal"), print)) as opened:
        yield opened


@pytest.mark.parametrize("camera", CAMERAS)
def test_it_finds_the_people_in_real_thermal_frames(detector, shared_data, camera):
    data = read_labelled(shared_data / "elsewhere/hit-uav")
    people = hits = boxes = 0
    for image in [image for image in data.images if (image.classes == 0).any()][::4]:
        grey = decode_image(image.path.read_bytes()).to_bgr()[..., 0].copy()
        found = detector.detect(Frame(CAMERAS[camera](grey), "mono")).detections
        found = found[found.classes == detector.info.class_names.index("person")]
        truth = image.xyxy[image.classes == 0]
        hits += len(np.unique(close_pairs(found.xyxy, truth, 0.5).truth))
        people, boxes = people + len(truth), boxes + len(found)
    assert hits > 0.45 * people > 20
    assert hits > 0.6 * boxes


def test_it_records_no_non_commercial_set_and_no_teacher(detector):
    sets = [part.partition(",")[0] for part in detector.info.training_data.split("; ")]
    assert sets == ["hit-uav", "fields"]
