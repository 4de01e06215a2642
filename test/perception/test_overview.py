import csv
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.main import get_command

from uavdet_ros.backends.choice import Choice, open_detector, resolve
from uavdet_ros.cli.main import app
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.perception.decoding import Head
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Settings
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.nms import box_iou
from uavdet_ros.perception.overview import join_overview, overview_size

PERSON, CAR = 0, 3


def boxes(*rows):
    rows = np.float32(rows).reshape(-1, 6)
    return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32))


def joined(main, overview, input_px=1.0):
    found = join_overview(boxes(*main), boxes(*overview), input_px)
    return [(*found.xyxy[i].tolist(), int(found.classes[i])) for i in range(len(found))]


def test_small_objects_are_the_main_views_alone():
    main = [(10, 10, 40, 30, 0.4, CAR)]
    overview = [(11, 10, 41, 30, 0.9, CAR), (500, 10, 590, 60, 0.9, CAR)]
    assert joined(main, overview) == [(10, 10, 40, 30, CAR)]


def test_sizes_count_in_the_inputs_pixels():
    overview = [(0, 0, 270, 150, 0.9, CAR)]
    assert joined([], overview, input_px=1.0) == [(0, 0, 270, 150, CAR)]
    assert joined([], overview, input_px=3.0) == []


@pytest.mark.parametrize(("score", "left"), [(0.9, 0), (0.5, 5)])
def test_an_object_that_both_views_find_has_the_surer_box(score, left):
    found = joined([(0, 0, 160, 80, score, CAR)], [(5, 0, 165, 80, 0.7, CAR + 1)])
    assert [row[0] for row in found] == [left]


def test_a_large_objects_parts_go_but_its_neighbours_stay():
    legs, far_away, car = (110, 250, 190, 400), (150, 110, 160, 135), (100, 300, 200, 380)
    main = [(*legs, 0.6, PERSON), (*far_away, 0.5, PERSON), (*car, 0.4, CAR)]
    assert joined(main, [(100, 100, 200, 400, 0.8, PERSON)]) == [
        (100, 100, 200, 400, PERSON),
        (*far_away, PERSON),
        (*car, CAR),
    ]


def test_only_our_family_at_a_large_input_has_one(shipped_model):
    info = resolve(Choice(model=str(shipped_model))).model.info
    assert [overview_size(info, size) for size in (320, 960, 1280)] == [0, 240, 320]
    assert overview_size(replace(info, head=Head("sides")), 1280) == 0


def close_up(image, box):
    """A 1080p frame in which the box is 800 pixels long, and the box in it."""
    scale = 800 / (box[2:] - box[:2]).max()
    shift = (960, 540) - (box[:2] + box[2:]) / 2 * scale
    matrix = np.column_stack([np.eye(2) * scale, shift])
    bgr = cv2.warpAffine(cv2.imread(str(image.path)), matrix, (1920, 1080))
    return Frame(bgr), box * scale + np.tile(shift, 2)


@pytest.fixture(scope="module")
def close_cars(shared_data):
    data = read_labelled(shared_data / "visdrone/val")
    car = data.class_names.index("car")
    cars = [(i, box) for i in data.images for box in i.xyxy[i.classes == car]]
    cars.sort(key=lambda each: -(each[1][2:] - each[1][:2]).min())
    return [close_up(*each) for each in cars[:6]]


@pytest.mark.slow
@pytest.mark.parametrize("tiles", ["none", "2x2"])
def test_cars_seen_from_close_by_are_found_once(shipped_model, close_cars, tiles):
    counts = []
    with closing(open_detector(Choice(model=str(shipped_model), tiles=tiles))) as detector:
        for frame, truth in close_cars:
            found = detector.detect(frame, Settings(classes=("CAR", "van"))).detections
            assert (found.scores >= np.float32(detector.info.score_threshold)).all()
            counts.append((box_iou(found.xyxy.T, truth[:, None]) > 0.6).sum())
    assert counts.count(1) >= 4


@pytest.mark.slow
def test_a_survey_finds_them_too(close_cars, tmp_path):
    stills = [tmp_path / f"{index}.jpg" for index in range(len(close_cars))]
    for path, (frame, _) in zip(stills, close_cars, strict=True):
        cv2.imwrite(str(path), frame.pixels)
    words = ["survey", *stills, "--out", tmp_path / "out"]
    get_command(app).main(list(map(str, words)), standalone_mode=False)
    with (tmp_path / "out/objects.csv").open(encoding="utf-8-sig") as file:
        widths = [float(row["right"]) - float(row["left"]) for row in csv.DictReader(file)]
    assert sum(width > 600 for width in widths) >= 4
