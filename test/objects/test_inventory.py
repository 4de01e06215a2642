"""Changes, crops, and going on after a restart."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from ground_scenes import PERSON, camera, geodetic
from made_up_flights import FIX, Flight, car_park, on_the_ground

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.objects.inventory import Inventory
from uavdet_ros.perception.frame import Frame

ROW = car_park(1, 6, corner=(0, -6))
RED = Frame(np.full((720, 1280, 3), (255, 0, 0), np.uint8), "rgb")


def on_earth_only(objects):
    return [replace(each, position=None, covariance=None) for each in objects]


@pytest.mark.parametrize("seed", range(2))
def test_the_changes_and_the_saved_file_keep_up_with_a_poor_flight(seed, tmp_path):
    flight, mirror, path = Flight(seed, found=0.6), {}, tmp_path / "objects.db"
    cars, flight.frame, inventory = car_park(2, 8), RED, flight.inventory
    for index in range(60):
        flight.offset = np.array((0, 2.0 * (index > 30)))
        flight.film(camera(60, (40 * np.sin(index / 6) - 20, 8, 40)), cars, (0.05, 0.6)[index % 2])
        changed, removed = inventory.changes()
        for id_, successor in removed.items():
            del mirror[id_]
            assert successor is None or successor in {each.id for each in inventory.objects()}
        mirror |= {each.id: each for each in changed}
        assert [mirror[id_] for id_ in sorted(mirror)] == inventory.objects()
        if index % 20 == 19:
            inventory.notes["frames"] = index
            inventory.save(path)
            loaded = Inventory.load(path)
            assert loaded.objects() == on_earth_only(inventory.objects())
            assert (loaded.notes, loaded.changes().changed) == ({"frames": index}, loaded.objects())
    assert len(mirror) >= 12 and inventory.changes() == ([], {})


@pytest.mark.parametrize("frames_without_fix", [0, 8])
def test_after_a_restart_with_another_origin_the_cars_keep_their_ids(frames_without_fix, tmp_path):
    flight = Flight(jitter=0.3)
    for _ in range(5):
        flight.film(camera(90), ROW, 0.5)
    before = flight.inventory.objects()
    flight.inventory.save(tmp_path / "objects.db")

    # The new world frame is turned by a right angle, and its origin is 100 m to the east.
    flight = Flight(1, jitter=0.3, inventory=Inventory.load(tmp_path / "objects.db"))
    row = np.column_stack([ROW[:, 1], 100 - ROW[:, 0], ROW[:, 2]])
    fix = Fix(np.zeros(3), *geodetic((100, 0, 0)), np.pi / 2)
    for index in range(frames_without_fix + 5):
        flight.fix = fix if index >= frames_without_fix else None
        flight.film(camera(90, (0, 100, 40), 90), [*row, (0, 110, 0)], 0.5)
    *after, new = flight.inventory.objects()
    assert [each.id for each in after] == [each.id for each in before] and new.id > after[-1].id
    assert {each.sightings for each in after} == {10 + frames_without_fix}
    assert np.abs(on_the_ground(after) - ROW[:, :2]).max() < 0.7
    assert np.abs([each.position for each in after] - row).max() < 0.7


def test_a_world_frame_that_jumps_in_flight_makes_no_new_objects():
    flight = Flight(jitter=0.3)
    for index in range(12):
        jump = np.array((30.0 * (index > 5), 0, 0))
        flight.fix = FIX._replace(position=jump)
        flight.film(camera(90, jump + np.array((0, 0, 40))), ROW + jump, 0.5)
    assert [(each.sightings, each.speed_mps) for each in flight.inventory.objects()] == [
        (12, 0)
    ] * 6


def test_a_crop_is_replaced_only_by_a_clearly_better_one():
    flight, frames = Flight(), []
    for flight.score, flight.frame in ((0.9, None), (0.5, RED), (0.55, RED), (0.8, RED), (1, None)):
        flight.still(camera(90), ROW[:1])
        [found] = flight.inventory.objects()
        frames.append(found.best.frame_number)
    assert frames == [0, 1, 1, 3, 3]
    crop = cv2.imdecode(np.frombuffer(found.best.crop, np.uint8), cv2.IMREAD_COLOR)
    assert crop.shape == (160, 160, 3) and crop.mean(axis=(0, 1)) == pytest.approx(
        (0, 0, 255), abs=3
    )
    assert (np.subtract(found.best.xyxy, found.best.crop_xyxy) * (1, 1, -1, -1) > 0).all()


@pytest.fixture
def saved(tmp_path):
    flight = Flight()
    flight.still(camera(90), ROW)
    flight.inventory.save(tmp_path / "objects.db")
    return flight, tmp_path / "objects.db"


def test_saving_writes_only_what_has_changed_unless_the_file_has_gone(saved):
    flight, path = saved
    flight.still(camera(90, (500, 0, 40)), [(500, 0, 0)])
    inode = path.stat().st_ino
    flight.inventory.save(path)
    assert path.stat().st_ino == inode and len(Inventory.load(path).objects()) == 7
    path.unlink()
    flight.inventory.save(path)
    assert len(Inventory.load(path).objects()) == 7


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("PRAGMA user_version = 2", "needs a later uavdet"),
        ("PRAGMA application_id = 0", "not a uavdet objects file"),
        ("DELETE FROM best", "do not agree"),
        ("DELETE FROM state WHERE name = 'origins'", "do not agree"),
        ("UPDATE objects SET tally = '{}'", "cannot read the objects"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(saved, damage, cause):
    _, path = saved
    with closing(sqlite3.connect(path)) as database:
        database.executescript(damage)
    content = path.read_bytes()
    with pytest.raises(UavdetError, match=cause):
        Inventory.load(path)
    assert path.read_bytes() == content


def test_a_missing_or_cut_file_and_an_unwritable_folder_give_a_clear_error(saved):
    flight, path = saved
    path.write_bytes(path.read_bytes()[:5000])
    for each in (path, path.with_name("missing.db")):
        with pytest.raises(UavdetError, match=each.name):
            Inventory.load(each)
    with pytest.raises(UavdetError, match="cannot save"):
        flight.inventory.save(path / "objects.db")


@pytest.mark.parametrize(("others", "within_frames"), [(5, 3), (120, 15)])
@pytest.mark.parametrize("finishes", [False, True])
def test_a_newcomer_is_listed_soon_or_when_the_flight_ends(others, within_frames, finishes):
    flight, crowd = Flight(jitter=0), car_park(1, 12, corner=(0, -14))
    flight.shape, flight.classes, flight.score = PERSON, (2,), 0.99
    crowd = np.vstack([crowd + np.array((2 * n - 12, 0, 0)) for n in range(10)])[:others]
    for _ in range(17):
        flight.film(camera(90), crowd, 1 / 30)
    for _ in range(2 if finishes else 2 + within_frames):
        flight.film(camera(90), [*crowd, (11, 0, 0)], 1 / 30)
    if finishes:
        flight.inventory.finish()
    assert len(flight.inventory.objects()) == others + 1


def test_the_best_sightings_keep_up_and_each_is_known_from_its_own_frame_on():
    flight, mirror, known = Flight(found=0.6), {}, set()
    for index in range(60):
        flight.score = 0.3 + index / 100
        flight.film(camera(90, (index - 30, 0, 40)), ROW, 0.1)
        changed, waiting = flight.inventory.best_sightings()
        mirror |= changed
        known |= {
            each for each in (*mirror.values(), *waiting) if each and each.frame_number == index
        }
        listed = {each.id: each.best for each in flight.inventory.objects()}
        assert {id_: each for id_, each in mirror.items() if each} == listed
        assert set(listed.values()) <= known
    assert len(listed) >= len(ROW)
