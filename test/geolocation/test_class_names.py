import numpy as np
import pytest
from ground_scenes import CAR, PERSON, ahead, boxes_of, camera

from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.view import Noise


@pytest.mark.parametrize(
    ("usual", "name", "shape"),
    [("pedestrian", "Person", PERSON), ("pedestrian", "human", PERSON), ("car", "Vehicle", CAR)],
)
def test_another_name_for_a_kind_is_placed_as_the_usual_one(usual, name, shape):
    view = camera(30)
    boxes = boxes_of(view, ahead(30), shape)
    expected, found, cube = (
        Locator(Noise(0.5, 1, 0.5)).still(boxes, [each], 0.5, view).places.position
        for each in (usual, name, "box")
    )
    assert np.array_equal(found, expected) and not np.allclose(found, cube)
