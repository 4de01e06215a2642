import base64
from dataclasses import replace

import cv2
import numpy as np
import pytest
from review_pages import REDUCED, SIGHTING, data_of, eastward_flight, found, on_earth, write_page

from uavdet_ros.errors import UavdetError
from uavdet_ros.objects.review import images
from uavdet_ros.objects.review.chart import Chart, Coverage, ellipse
from uavdet_ros.objects.review.facts import coordinates, facts

SQUARE = np.array([(-20, -20), (20, -20), (20, 20), (-20, 20)])


def test_objects_and_the_flight_share_a_plane_with_north_up():
    objects = [found(1, at=(0, 0)), found(2, at=(30, 40)), found(3, at=(5, 5), local=True)]
    chart = Chart(objects, [eastward_flight(), Coverage([(7, 7)], [SQUARE], geodetic=False)])
    assert chart.places(objects) == [[0, 0], [30, -40], None]
    (path,) = chart.paths()
    assert (path[0], path[-1]) == ([0, 0], [100, 0])
    assert chart.footprints()[-1] == [[80, 20], [120, 20], [120, -20], [80, -20]]
    assert ellipse(objects[0])[:2] == [4.9, 2.45]
    assert np.tan(ellipse(objects[0])[2]) == pytest.approx(-1, abs=0.02)


def test_with_no_latitude_the_map_is_the_last_flights_world_frame():
    flights = [Coverage([(x, 1), (np.nan, 0)], [SQUARE * np.nan], geodetic=False) for x in (1, 2)]
    chart = Chart([], flights)
    assert not chart.has_north
    assert chart.places([found(1, at=(3, 4), local=True)]) == [[3, -4]]
    assert (chart.paths(), chart.footprints()) == ([[[2, -1]]], [])


def test_a_flight_over_the_date_line_stays_in_one_piece():
    (path,) = Chart([], [Coverage([(0, 179.9995), (0, -179.9995)], [])]).paths()
    assert path[1] == pytest.approx([111.3, 0], abs=0.1)


def test_an_hour_of_video_is_thinned_and_leaves_no_gap():
    path = np.column_stack([np.arange(36_000) * 0.5, np.zeros(36_000)])
    chart = Chart([], [Coverage(path, SQUARE + path[:, None], geodetic=False)])
    (drawn,), wests = chart.paths(), np.array(chart.footprints())[:, 0, 0]
    assert len(drawn) <= 10_001 and drawn[-1] == path[-1].tolist()
    assert len(wests) <= 2000 and np.diff([*wests, path[-1, 0] - 20]).max() < 20


@pytest.mark.parametrize(
    ("place", "spoken"),
    [
        ((46.8425, -91.99), "46°50.5500'N 91°59.4000'W"),
        ((-0.99999999, 8.05), "1°00.0000'S 8°03.0000'E"),
    ],
)
def test_degrees_and_minutes(place, spoken):
    assert coordinates(replace(found(1), latitude=place[0], longitude=place[1]))[1][1] == spoken


def test_the_facts_of_a_moving_object_and_of_one_with_no_position():
    moving = found(1, at=(0, 0), stamp_ns=83 * 10**9)
    moving = replace(moving, sightings=9, last_ns=2 * 10**9, speed_mps=3.0, course_deg=359.8)
    assert dict(facts(moving)) == {
        "Within": "4.9 m (95%)",
        "Seen": "9 times in 2.0 s",
        "Motion": "3.0 m/s towards 000°, shown where last seen",
        "Time": "0:01:23",
    }
    assert dict(facts(found(2, stamp_ns=1_500_000_000 * 10**9))) == {
        "Position": "Unknown",
        "Seen": "once",
        "Time": "2017-07-14 02:40:00",
    }


def test_each_frame_is_asked_for_once_and_in_order(tmp_path):
    where = [("a/2/x.JPG", 0), ("a/v.mp4", 9), ("a/v.mp4", 3), ("a/v.mp4", 9), ("a/1/x.JPG", 0)]
    objects = [found(k, source=source, frame_number=n) for k, (source, n) in enumerate(where)]
    asked = []

    def frame_of(sighting):
        asked.append((sighting.source, sighting.frame_number))
        return None if sighting.frame_number == 9 else REDUCED

    data = data_of(write_page(tmp_path / "review.html", objects, frame_of=frame_of))
    assert asked == sorted(set(where))
    frames = [data["frames"][each["frame"]] for each in data["objects"]]
    assert [(each["name"], bool(each["image"])) for each in frames] == [
        ("2/x.JPG", True),
        ("v.mp4, frame 9", False),
        ("v.mp4, frame 3", True),
        ("v.mp4, frame 9", False),
        ("1/x.JPG", True),
    ]
    assert all(each["size"] == [640, 360] for each in frames)


def test_images_keep_to_their_budgets_and_the_best_objects_lose_least(monkeypatch):
    for name, value in {"_FRAMES_BYTES": 50_000, "_CROPS_BYTES": 100_000, "MAX_FRAMES": 5}.items():
        monkeypatch.setattr(images, name, value)
    noise = np.random.default_rng(0).integers(0, 256, (360, 640, 3), np.uint8)
    crop = cv2.imencode(".jpg", noise[:100, :100])[1].tobytes()
    ranked = [replace(SIGHTING, frame_number=40 - k, crop=crop) for k in range(40)]
    crops = [base64.b64decode(each) for each in images.crops(ranked)]
    assert crops[0] == crop and 0 < len(crops[-1]) < len(crop)
    assert 80_000 < sum(map(len, crops)) <= 100_000
    whole = images.Reduced(images.reduced(noise, 10**6), (640, 360))
    frames, _ = images.frames(ranked, lambda _: whole)
    assert [bool(each["image"]) for each in frames] == [True] * 5 + [False] * 35
    assert 25_000 < sum(len(base64.b64decode(each["image"])) for each in frames[:5]) <= 50_000


def test_a_file_name_that_is_not_utf_8_is_no_obstacle(tmp_path):
    name = b"caf\xe9.jpg".decode(errors="surrogateescape")
    page = write_page(tmp_path / "r.html", [found(1, source=name)], sources=[name], identity=name)
    assert "<h1>caf?.jpg</h1>" in page.read_text("utf-8")


def test_a_page_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UavdetError, match=r"cannot write .*file/review\.html"):
        write_page(tmp_path / "file/review.html", [], [Coverage(on_earth((0, 0)), [])])
