from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from labelled_sets import write_files

from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.matching import close_pairs
from uavdet_ros.perception.detections import Detections
from uavdet_train.clock import Phase
from uavdet_train.data.mix import Example, Mix
from uavdet_train.data.sources import read_mix
from uavdet_train.training.machine import Machine
from uavdet_train.training.teacher import Teacher, fuse_views, taught


def box(x):
    return [x, 0, x + 10, 10]


def teach(labels, objects, known):
    """Both are rows of a box's x and then a number for each of three classes."""
    labels = np.array(labels, "f4").reshape(-1, 4)
    xyxy = np.array([box(x) for x in labels[:, 0]], "f4").reshape(-1, 4)
    image = Example(Path(), 99, 99, xyxy, labels[:, 1:].argmax(1), targets=labels[:, 1:])
    objects = np.array([box(x) + scores for x, *scores in objects], "f4").reshape(-1, 7)
    found = taught(image, objects, np.array(known), threshold=0.3, distil=0.5)
    rows = np.column_stack([found.xyxy[:, 0], found.targets]).astype(float).round(3).tolist()
    return rows, found.ignored_xyxy[:, 0].tolist()


def test_an_object_scores_its_mean_over_the_views():
    views = [
        Detections([box(0), box(50), box(0)], [0.8, 0.6, 0.2], [0, 1, 1]),
        Detections([box(1)], [0.8], [0]),
    ]
    expected = [[*box(0.485), 0.8, 0.1], [*box(50), 0, 0.3]]
    np.testing.assert_allclose(fuse_views(views, 2), expected, atol=1e-3)
    assert fuse_views([Detections.empty()] * 2, 2).shape == (0, 6)


def test_in_an_unlabelled_frame_sure_objects_are_labels_and_doubtful_ones_give_no_loss():
    objects = [[0, 0.8, 0.4, 0], [20, 0.3, 0, 0], [40, 0.1, 0, 0]]
    assert teach([], objects, [False] * 3) == ([[0, 1, 0.125, 0]], [20])
    assert teach([], [], [False] * 3) == ([], [])


def test_a_label_beats_the_teacher_which_chooses_only_among_its_classes():
    labels = [[0, 1, 0, 0], [20, 1, 1, 0], [40, 1, 1, 0]]
    rows, _ = teach(labels, [[0, 0.2, 0.8, 0], [20, 0.2, 0.4, 0]], [True] * 3)
    assert rows == [[0, 1, 0.49, 0], [20, 0.125, 1, 0], [40, 1, 1, 0]]


def test_the_teacher_labels_only_the_classes_that_the_set_does_not():
    objects = [[20, 0.9, 0, 0], [40, 0.3, 0, 0], [60, 0, 0, 0.9]]
    rows, ignored = teach([[0, 1, 0, 0]], objects, [True, True, False])
    assert (rows, ignored) == ([[0, 1, 0, 0], [60, 0, 0, 1]], [20])


@pytest.mark.slow
def test_a_real_teacher_labels_a_frame_once(sample, shipped_model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    truth = max(sample.images, key=lambda image: (image.classes == 3).sum())
    teacher = Teacher(shipped_model.with_suffix(".safetensors"), Machine(torch.device("cpu")))
    mix = read_mix([truth.path], teacher_classes=teacher.description.class_names)
    (part,) = teacher.teach(mix, 0.5).parts
    (first,) = part.examples
    assert part.known.all()
    right = np.unique(close_pairs(first.xyxy, truth.xyxy, 0.5).detection)
    assert len(right) > max(10, 0.75 * len(first.xyxy))

    monkeypatch.setattr("uavdet_train.training.teacher.load_rgb", None)
    assert np.array_equal(teacher.teach(mix, 0.5).parts[0].examples[0].xyxy, first.xyxy)
    with pytest.raises(UavdetError, match="match none"):
        teacher.teach(Mix.of(replace(sample, class_names=tuple("abcdefghij"))), 0.5)


def test_images_that_the_teacher_had_no_time_for_are_not_taken_as_empty(shipped_model, tmp_path):
    teacher = Teacher(shipped_model.with_suffix(".safetensors"), Machine(torch.device("cpu")))
    write_files(tmp_path, {"sea/a.jpg": None, "sea/b.jpg": None, "flock/classes.txt": "sheep\ncar"})
    write_files(tmp_path / "flock", {"a.jpg": None, "b.jpg": None, "a.txt": "0 .5 .5 .2 .2"})
    mix = read_mix([tmp_path / "flock", tmp_path / "sea"], teacher_classes=["car"])
    flock = replace(mix.parts[0], known=np.array([True, False]))
    said = []
    taught_mix = teacher.teach(
        replace(mix, parts=(flock, mix.parts[1])), 0.5, Phase(until=0), said.append
    )
    assert taught_mix.parts[0].known.tolist() == [True, False]
    assert len({example.path for example in taught_mix.parts[1].examples}) == 1
    assert said[1] == "sea: time to teach only 1 of 2 images"
