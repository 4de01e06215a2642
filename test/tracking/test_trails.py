import numpy as np

from uavdet_ros.perception.detections import Detections
from uavdet_ros.tracking.trails import Trails

PARKED = np.array([(40, 40), (200, 30), (330, 60), (60, 250), (180, 270), (320, 240)])


def drawn(trails, index, stamp_ns):
    """The camera pans 5 pixels a frame, and one car drives down the picture."""
    centres = np.vstack([PARKED, (150, 100 + 8 * index)]) + np.array([5 * index, 0])
    boxes = Detections(np.hstack([centres - 5, centres + 5]), np.ones(7), np.zeros(7))
    picture = np.zeros((300, 400, 3), np.uint8)
    trails.draw(picture, boxes, np.arange(7).astype("S"), stamp_ns)
    return picture.any(axis=2)


def test_a_moving_object_has_a_trail_a_parked_one_has_none_and_both_have_ids():
    trails = Trails()
    for index in range(8):
        ink = drawn(trails, index, index * 10**8)
    assert ink[102:138, 184:187].any(axis=1).all()
    assert not ink[38:43, 40:72].any()
    assert ink[22:34, 70:80].any()


def test_trails_end_when_time_goes_back():
    trails = Trails()
    drawn(trails, 0, 10**9)
    assert (drawn(trails, 7, 0) == drawn(Trails(), 7, 0)).all()
