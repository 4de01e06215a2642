"""Saving a flight's objects, and going on with them."""

import json
import os
import sqlite3
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from ground_scenes import HOME, ahead, boxes_of, camera

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.view import Noise
from uavdet_ros.nodes.targets import flights
from uavdet_ros.nodes.targets import saver as saver_module
from uavdet_ros.nodes.targets.flights import STATE_FILE, open_flight
from uavdet_ros.nodes.targets.saver import Saver

PLACES = ahead(60)


def see(flight, places, start_s=0):
    locator, view, fix = Locator(Noise(0.5, 1, 0.5)), camera(60), Fix(np.zeros(3), *HOME)
    for frame in range(15):
        stamp_ns = start_s * 10**9 + frame * 10**8
        targets = locator.follow(boxes_of(view, places), ["car"], stamp_ns, 0.25, view)
        flight.inventory.update(targets, ["car"], stamp_ns, fix, "camera")
    flight.note(flight.inventory.changes())


def flown(root, age_s=0, **notes):
    with closing(open_flight(root, "uavdet", 900)[0]) as flight:
        see(flight, PLACES[:2])
        flight.notes.update(notes)
        flight.save()
    os.utime(flight.folder / STATE_FILE, (time.time() - age_s,) * 2)
    return flight


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_restart_keeps_ids_and_uids_and_cannot_reuse_those_that_a_power_cut_lost(tmp_path):
    first = flown(tmp_path, age_s=120)
    second, fault = open_flight(tmp_path, "uavdet", 900)
    with closing(second):
        see(second, PLACES[::-1], start_s=130)
    assert (second.folder, fault, second.age_unknown) == (first.folder, None, {})
    assert [each.id for each in second.inventory.objects()] == [1, 2, 3]
    assert [second.uid_of(n) == first.uid_of(n) for n in (1, 2, 3)] == [True, True, False]


@pytest.mark.parametrize(
    ("age_s", "notes", "is_kept", "resume_s"),
    [
        (86_400, {}, True, 900),
        (86_400, {"boot": "another"}, False, 900),
        (-86_400, {"boot": "another"}, True, 900),
        (10, {"boot": "another", "closed": True}, False, 900),
        (0, {}, True, 0),
    ],
)
def test_another_flight_begins_empty_and_leaves_the_last_whole(
    tmp_path, monkeypatch, age_s, notes, is_kept, resume_s
):
    monkeypatch.setattr(flights, "clock_is_kept", lambda: is_kept)
    first = flown(tmp_path, age_s, **notes)
    before = contents(first.folder)
    second, fault = open_flight(tmp_path, "uavdet", resume_s)
    with closing(second):
        assert not second.inventory.objects() and not fault
        see(second, PLACES)
        second.save()
    assert second.uid_of(1) != first.uid_of(1)
    assert contents(first.folder) == before
    assert before.keys() >= {"objects.geojson", "objects.csv", "objects.kml"}
    assert len(json.loads(before["objects.geojson"])["features"]) == 2


@pytest.mark.parametrize("age_s", [30, -2000])
def test_after_a_reboot_with_no_running_clock_objects_are_doubted_until_seen_again(
    tmp_path, monkeypatch, age_s
):
    monkeypatch.setattr(flights, "clock_is_kept", lambda: False)
    flown(tmp_path, age_s, boot="another")
    with closing(open_flight(tmp_path, "uavdet", 900)[0]) as flight:
        flight.note(flight.inventory.changes())
        assert list(flight.age_unknown) == [1, 2]
        see(flight, PLACES[:1], start_s=60)
        flight.save()
    with closing(open_flight(tmp_path, "uavdet", 0, flight.folder.name)[0]) as respawned:
        assert list(respawned.age_unknown) == [2]
    assert "earlier flight: 2" in (flight.folder / "objects.geojson").read_text()


def test_a_flight_that_is_damaged_or_in_use_is_named_and_left_alone(tmp_path):
    folder = flown(tmp_path).folder
    with closing(open_flight(tmp_path, "uavdet", 900)[0]):
        other, fault = open_flight(tmp_path, "uavdet", 900)
        other.close()
    assert other.folder != folder and "another node is adding to it" in fault
    (folder / STATE_FILE).write_bytes(b"\0" * 100)
    other, fault = open_flight(tmp_path, "uavdet", 900)
    other.close()
    assert other.folder != folder and str(folder) in fault


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM state WHERE name = 'last_id'",
        "UPDATE state SET value = '[]' WHERE name = 'origins'",
        "UPDATE state SET value = '{\"runs\": [1]}' WHERE name = 'notes'",
    ],
)
def test_damage_that_sqlite_does_not_notice_begins_a_new_flight(tmp_path, damage):
    folder = flown(tmp_path).folder
    with closing(sqlite3.connect(folder / STATE_FILE)) as database, database:
        database.execute(damage)
    other, fault = open_flight(tmp_path, "uavdet", 0, folder.name)
    other.close()
    assert other.folder != folder and str(folder) in fault


def test_a_start_waits_for_the_last_nodes_save_and_clears_up_after_a_killed_one(tmp_path):
    first, saving = flown(tmp_path), threading.Event()
    see(first, PLACES, start_s=10)
    write = first._write
    first._write = lambda: (saving.set(), time.sleep(0.2), write())
    (first.folder / ".objects.77.partial.kml").touch()
    save = threading.Thread(target=first.save)
    save.start()
    saving.wait()
    with closing(open_flight(tmp_path, "uavdet", 900)[0]) as second:
        assert len(second.inventory.objects()) == 3
    save.join()
    assert not list(first.folder.glob(".*"))


def test_a_stalled_disk_at_the_start_begins_a_new_flight(tmp_path, monkeypatch):
    monkeypatch.setattr(flights, "_LOAD_S", 0.05)
    os.mkfifo(tmp_path / ".uavdet.latest")
    flight, fault = open_flight(tmp_path, "uavdet", 900)
    flight.close()
    (tmp_path / ".uavdet.latest").write_text("none")
    assert "its disk does not respond" in fault


def tick_until(saver, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        saver.tick()
        time.sleep(0.01)


@pytest.mark.parametrize(("fault", "cause"), [("full", "No space"), ("stalled", "not responded")])
def test_a_failing_disk_is_reported_and_saving_goes_on_after_it(
    tmp_path, monkeypatch, fault, cause
):
    monkeypatch.setattr(saver_module, "_PERIOD_S", 0.05)
    monkeypatch.setattr(saver_module, "_STALLED_S", 0.2)
    path = tmp_path / "file"
    path.symlink_to("/dev/full") if fault == "full" else os.mkfifo(path)
    saver = Saver(tmp_path, lambda: path.write_text("objects"))
    saver.changed = True
    tick_until(saver, lambda: cause in (saver.problem or ""))
    if fault == "stalled":
        path.read_text()
    path.unlink()
    saver.changed = True
    tick_until(saver, lambda: not saver.problem and path.is_file() and path.read_text())
    saver.close()


def test_a_folder_that_cannot_be_written_is_reported_before_anything_is_found(tmp_path):
    (tmp_path / "objects").symlink_to(tmp_path / "unmounted")
    saver = Saver(tmp_path / "objects/flight", (tmp_path / "saved").touch)
    tick_until(saver, lambda: "cannot be saved" in (saver.problem or ""))
    assert "flight: No such file or directory; " in saver.problem
    (tmp_path / "unmounted").mkdir()
    tick_until(saver, lambda: not saver.problem)
    saver.close()
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["objects", "unmounted"]


def test_a_save_that_hangs_is_ended_and_an_urgent_one_does_not_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(saver_module, "_STUCK_S", 0.1)
    monkeypatch.setattr(saver_module, "_PERIOD_S", 600)
    monkeypatch.setattr(saver_module, "_REST_FOR_WORK", 0)
    lock = threading.Lock()
    saver = Saver(tmp_path, lambda: lock.acquire() and (tmp_path / "saved").touch())
    with lock:
        saver.hurry()
        tick_until(saver, lambda: "did not finish" in (saver.problem or ""))
    tick_until(saver, lambda: saver.hurry() or (tmp_path / "saved").exists())
    saver.close()
