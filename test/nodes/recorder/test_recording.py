"""The recording on real files. A card that fills, slows or loses power is played by `Card`."""

import errno
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from labelled_sets import image_message
from rosbags.highlevel import AnyReader

from uavdet_ros.errors import UavdetError
from uavdet_ros.host import mounts
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.nodes.common.health_report import Level
from uavdet_ros.nodes.recorder import durable_bag
from uavdet_ros.nodes.recorder import recording as module
from uavdet_ros.nodes.recorder.backlog import Entry
from uavdet_ros.nodes.recorder.durable_bag import MB, Disk
from uavdet_ros.nodes.recorder.recording import Recording
from uavdet_ros.wire.definitions import typestore
from uavdet_ros.wire.packets import COMPRESSED_IMAGE, IMAGE

FRAME = image_message(7)  # 60 kB
TEXT = "std_msgs/msg/String"


def until(condition, meanwhile=lambda: None):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        meanwhile()
        time.sleep(0.01)


class Card:
    def __init__(self, folder):
        self.folder, self.size, self.used_by_others = folder, 10**11, 0
        self.bytes_per_s, self.error = float("inf"), None
        self.responds = threading.Event()
        self.responds.set()
        self.synced = {}  # how much of each file would outlast a power cut

    def usage(self, _):
        used = self.used_by_others + sum(f.stat().st_size for f in self.folder.glob("*/*.mcap"))
        return self.size, used, self.size - used

    def sync(self, descriptor):
        self.responds.wait()
        if self.error:
            raise OSError(self.error, os.strerror(self.error))
        file = os.fstat(descriptor)
        time.sleep(max(0, file.st_size - self.synced.get(file.st_ino, 0)) / self.bytes_per_s)
        self.synced[file.st_ino] = file.st_size

    def after_power_cut(self, copy, junk=b""):
        (file,) = self.folder.glob("*/*.mcap")
        copy.write_bytes(file.read_bytes()[: self.synced.get(file.stat().st_ino, 0)] + junk)
        with suppress(UavdetError):
            return len(list(Bag(copy).messages({"/camera"})))
        return 0


@pytest.fixture
def card(tmp_path, monkeypatch):
    card = Card(tmp_path / "card")
    monkeypatch.setattr(shutil, "disk_usage", card.usage)
    monkeypatch.setattr(os, "fdatasync", card.sync)
    monkeypatch.setattr(module, "_RETRY_S", (0.05, 0.2))
    return card


@pytest.fixture
def start(card):
    started = []

    def start(min_free_mb=0):
        said = []
        recording = Recording(
            Disk(card.folder, min_free_mb), "uavdet", lambda _: typestore(), said.append
        )
        started.append(recording)
        return SimpleNamespace(
            recording=recording,
            said=said,
            send=lambda kind=IMAGE: recording.add(Entry("/camera", kind, 1, FRAME, True)),
            figure=lambda name: int(recording.report().values[name]),
            says=lambda level, text: any(
                each.level == level and text in each.text for each in recording.report().problems
            ),
            bags=lambda: [each.split(" to ")[1] for each in said if "recording to" in each],
        )

    yield start
    card.responds.set()
    for recording in started:
        with suppress(UavdetError):
            recording.close()


def frames_in_whole_bag(path):
    with AnyReader([Path(path)]) as reader:  # which needs the index and the metadata
        return sum(each.topic == "/camera" for each, _, _ in reader.messages())


@pytest.mark.parametrize("junk", [b"", bytes(5000), b"\6" + bytes(range(1, 250))])
def test_a_lone_frame_reaches_the_disk_unprompted_and_outlasts_a_power_cut(
    card, start, tmp_path, junk
):
    run = start()
    until(run.bags)
    for count in (1, 2):
        run.send()
        until(lambda count=count: card.after_power_cut(tmp_path / "cut.mcap", junk) == count)


def test_a_slow_disks_losses_are_counted_and_its_bag_is_whole_after_a_stop(card, start):
    card.bytes_per_s = 2e6
    run, sent = start(), []
    until(
        lambda: run.says(Level.WARN, "too slow"), lambda: sent.extend(run.send() for _ in range(3))
    )
    run.recording.close()
    (bag,) = run.bags()
    assert frames_in_whole_bag(bag) == run.figure("frames")
    assert run.figure("frames") + run.figure("dropped_frames") == len(sent)


def test_a_stalled_disk_is_reported_and_holds_up_neither_callers_nor_the_stop(
    card, start, monkeypatch
):
    monkeypatch.setattr(module, "_STALLED_S", 0.1)
    monkeypatch.setattr(module, "STOP_S", 0.1)
    card.responds.clear()
    run = start()
    for _ in range(10_000):
        run.send()
    until(lambda: run.says(Level.ERROR, "has not responded"))
    assert float(run.recording.report().values["backlog_mb"]) < 129
    with pytest.raises(UavdetError, match="left open"):
        run.recording.close()
    assert run.figure("dropped_frames") == 10_000


@pytest.mark.parametrize(("min_free_mb", "left_mb"), [(0, 0.4), (2, 2)])
def test_a_full_disk_keeps_its_reserve_and_a_whole_bag_and_room_begins_another(
    card, start, min_free_mb, left_mb
):
    card.size = 4 * MB
    run = start(min_free_mb)
    for subject, text in (("a", b"old"), ("b", b"one"), ("a", b"new")):
        run.recording.add_latched(Entry("/labels", TEXT, 0, text), subject)
    until(lambda: run.says(Level.ERROR, "cut short"), run.send)
    assert left_mb * MB <= card.usage(None)[2] < (left_mb + 0.4) * MB
    (first,) = run.bags()
    kept = frames_in_whole_bag(first)
    assert kept == run.figure("frames") and run.figure("dropped_frames") > 0

    card.size = 10**11
    until(lambda: run.figure("frames") > kept, run.send)
    assert not run.says(Level.ERROR, "cut short")
    with pytest.raises(UavdetError, match="cut short"):
        run.recording.close()
    assert [frames_in_whole_bag(bag) for bag in run.bags()] == [kept, run.figure("frames") - kept]
    labels = Bag(Path(run.bags()[1])).messages({"/labels"})
    assert sorted(each.data for each in labels) == [b"new", b"one"]


@pytest.mark.parametrize("fault", ["full", "not a folder", "failing"])
def test_a_disk_that_is_unusable_at_the_start_is_waited_for_and_gathers_no_litter(
    card, start, fault
):
    card.used_by_others = card.size * (fault == "full")
    card.error = errno.EIO if fault == "failing" else None
    if fault == "not a folder":
        card.folder.write_text("")
    run = start()
    until(lambda: run.says(Level.ERROR, "cannot start") and run.figure("dropped_frames"), run.send)
    card.used_by_others, card.error = 0, None
    if fault == "not a folder":
        card.folder.unlink()
    until(lambda: run.figure("frames"), run.send)
    assert [str(each) for each in card.folder.iterdir()] == run.bags()


@pytest.mark.parametrize("fault", ["removed", errno.EIO, errno.ENOSPC])
def test_a_bag_that_fails_in_flight_is_kept_and_followed_by_another(card, start, fault):
    run = start()
    until(lambda: max(card.synced.values(), default=0) > len(FRAME), run.send)
    if fault == "removed":
        card.folder.rename(card.folder.with_name("elsewhere"))
    else:
        card.error = fault
        until(lambda: run.says(Level.ERROR, os.strerror(fault)), run.send)
        card.error = None
    until(lambda: len(run.bags()) == 2, run.send)
    run.send()
    with pytest.raises(UavdetError, match="cut short"):
        run.recording.close()
    assert frames_in_whole_bag(run.bags()[1])
    bags = list(card.folder.parent.glob("*/uavdet-*"))
    assert len(bags) == 2 and all(Bag(bag).count("/camera") for bag in bags)


def test_a_camera_of_another_type_gets_a_bag_of_its_own(start):
    run = start()
    for kind in (IMAGE, IMAGE, COMPRESSED_IMAGE):
        run.send(kind)
    until(lambda: run.figure("frames") == 3)
    run.recording.close()
    counts = [Bag(Path(bag)).counts for bag in run.bags()]
    found = [[(topic.type_name, count) for topic, count in each.items()] for each in counts]
    assert found == [[(IMAGE, 2)], [(COMPRESSED_IMAGE, 1)]]


def test_a_long_recording_is_split_into_numbered_files_of_one_bag(card, start, monkeypatch):
    monkeypatch.setattr(durable_bag, "_SPLIT_BYTES", 2 * len(FRAME))
    run = start()
    for _ in range(5):
        run.send()
    until(lambda: run.figure("frames") == 5)
    run.recording.close()
    (bag,) = card.folder.iterdir()
    described = yaml.safe_load((bag / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
    assert described["relative_file_paths"] == [f"{bag.name}_{part}.mcap" for part in range(3)]
    assert [each["message_count"] for each in described["files"]] == [2, 2, 1]
    assert frames_in_whole_bag(bag) == Bag(bag).count("/camera") == 5


def test_after_a_failure_video_is_counted_as_dropped_up_to_its_key_frame(card, start):
    card.used_by_others = card.size
    recording = start().recording
    until(lambda: recording.report().problems)
    card.used_by_others = 0
    until(lambda: recording.report().values["bag"])
    for needs_earlier in (True, True, False, True, True):
        recording.add(Entry("/camera", COMPRESSED_IMAGE, 1, FRAME, True, needs_earlier))
    until(lambda: recording.report().values["frames"] == "3")
    assert recording.report().values["dropped_frames"] == "2"


@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_disk_that_is_not_mounted_is_named_and_the_flight_is_still_recorded(
    card, start, tmp_path, monkeypatch, is_mounted
):
    (tmp_path / "fstab").write_text(f"# a comment\n\nLABEL=card {card.folder} ext4 nofail 0 2\n")
    monkeypatch.setattr(mounts, "_FSTAB", tmp_path / "fstab")
    monkeypatch.setattr(os.path, "ismount", lambda path: is_mounted and path == card.folder)
    run = start()
    until(lambda: run.figure("frames"), run.send)
    assert run.says(Level.WARN, f"no disk is mounted for it at {card.folder}") != is_mounted
