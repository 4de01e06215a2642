import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uavdet_ros.simulation.flight import FOCAL_PX, Pose, gimbal
from uavdet_ros.simulation.scenery.catalogue import MODELS
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.scene import Actor
from uavdet_ros.simulation.truth import find_truth, whole_box
from uavdet_ros.simulation.world import LABELS, label_of


def looking_down(height_m):
    return Pose(np.array([0.0, 0.0, height_m]), Rotation.identity()) * gimbal(90)


def standing(name, x=0, y=0):
    return Actor(MODELS[name], None, Motion(x, y, 0))


def as_gazebo_says(identity, xyxy):
    return (label_of(identity), *np.subtract(xyxy, (0, 0, 1, 1)))


def test_looking_down_what_is_ahead_is_up_and_what_is_to_the_left_is_left():
    box = whole_box(standing("male01", x=5, y=10), 0, looking_down(50))
    centre = (box[:2] + box[2:]) / 2
    assert centre == pytest.approx((640 - 10 * FOCAL_PX / 49, 360 - 5 * FOCAL_PX / 49), abs=5)


@pytest.mark.parametrize(("visible", "ignored"), [(1, False), (0.55, False), (0.45, True)])
def test_what_is_more_than_half_hidden_is_ignored(visible, ignored):
    actors, camera = [standing("van")], looking_down(40)
    x0, y0, x1, y1 = whole_box(actors[0], 0, camera)
    shown = (x0, y0, x1, y0 + visible * (y1 - y0))
    (found,) = find_truth(actors, 0, camera, [as_gazebo_says(0, shown)])
    assert (found.class_name, found.ignored) == ("van", ignored)
    assert found.xyxy == pytest.approx(shown)


@pytest.mark.parametrize(("height_m", "ignored"), [(40, False), (120, True)])
def test_a_speck_is_ignored(height_m, ignored):
    actors, camera = [standing("male01")], looking_down(height_m)
    box = as_gazebo_says(0, whole_box(actors[0], 0, camera))
    assert find_truth(actors, 0, camera, [box])[0].ignored == ignored


def test_actors_that_share_a_label_keep_their_identities():
    actors = [standing("suv", y=5), *[standing("bus", x=500)] * (LABELS - 1), standing("van", y=-5)]
    camera = looking_down(40)
    boxes = [as_gazebo_says(each, whole_box(actors[each], 0, camera)) for each in (LABELS, 0)]
    assert boxes[0][0] == boxes[1][0]
    found = find_truth(actors, 0, camera, boxes)
    assert [(each.identity, each.position[1]) for each in found] == [(0, 5), (LABELS, -5)]
