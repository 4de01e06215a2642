import numpy as np
import pytest

from uavdet_ros.perception.detections import Detections

THREE = Detections([[0, 0, 1, 1], [1, 1, 3, 3], [2, 2, 5, 5]], [0.9, 0.5, 0.25], [2, 0, 1])


def test_values_take_the_declared_types():
    assert [a.dtype for a in (THREE.xyxy, THREE.scores, THREE.classes)] == ["f4", "f4", "i4"]


@pytest.mark.parametrize("selection", [np.array([False, True, True]), [1, 2], slice(1, None)])
def test_a_selection_keeps_the_arrays_in_step(selection):
    assert THREE[selection] == Detections([[1, 1, 3, 3], [2, 2, 5, 5]], [0.5, 0.25], [0, 1])
    assert THREE[selection] != THREE


def test_selecting_nothing_gives_the_empty_set():
    assert THREE[THREE.scores > 1] == Detections.empty()
    assert len(Detections.empty()) == 0


@pytest.mark.parametrize(
    "shapes", [((2, 4), 3, 3), ((3, 5), 3, 3), ((3, 4), 3, 2), ((3, 4), (3, 1), 3)]
)
def test_arrays_that_disagree_are_refused(shapes):
    with pytest.raises(ValueError, match="must be"):
        Detections(*map(np.zeros, shapes))


def test_a_box_is_taken_by_index_or_in_turn():
    named = Detections(THREE.xyxy, THREE.scores, THREE.classes, ("car", "van", "bus"))
    assert named[-1] == named[np.int64(2)] == ((2, 2, 5, 5), 0.25, 1, "van")
    assert [box.class_name for box in named[1:]] == ["car", "van"]
    assert [box.class_name for box in THREE] == ["2", "0", "1"]
    assert list(named[:0]) == []
    with pytest.raises(IndexError):
        named[3]
