from pathlib import Path

import pytest
from labelled_sets import write_bag, write_files

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.listing import list_sources


def listed(*given, **more):
    found = list_sources(given, **more)
    return [(str(each.relative), *(file.name for file in each.stills)) for each in found]


def test_nested_folders_come_in_natural_order_without_what_is_hidden(tmp_path):
    names = "10.jpg 2.JPG ._2.jpg day10/a.MP4 day10/a.LRF day10/a.SRT day2/b.mov day2/c/1.png"
    hidden = ".Trash/x.jpg day2/.thumbs/x.mp4 $RECYCLE.BIN/x.mp4"
    write_files(tmp_path, dict.fromkeys([*names.split(), *hidden.split()], ""))
    assert listed(tmp_path) == [
        (".", "2.JPG", "10.jpg"),
        ("day2/b.mov",),
        ("day2/c", "1.png"),
        ("day10/a.MP4",),
    ]


def test_a_bag_is_one_source_and_unrelated_recordings_are_not(tmp_path):
    write_files(write_bag(tmp_path / "closed"), {"terrain.tif": ""})
    write_files(tmp_path, dict.fromkeys(["cut/f_0.mcap", "cut/f_1.mcap", "a.bag", "b.bag"], ""))
    assert listed(tmp_path) == [("a.bag",), ("b.bag",), ("closed",), ("cut",)]
    (bag,) = list_sources([tmp_path / "closed"])
    assert [file.name for file in bag.files] == ["closed.mcap", "metadata.yaml"]
    assert (bag.relative, len(list(bag.open()))) == (Path("closed"), 3)


def test_links_are_followed_once_and_never_upwards(tmp_path):
    write_files(tmp_path, {"in/a/1.jpg": "", "card/2.jpg": "", "beside.jpg": ""})
    links = {"a/loop": "in", "again": "in/a", "card": "card", "up": ".", "self": "in/self"}
    for name, target in links.items():
        (tmp_path / "in" / name).symlink_to(tmp_path / target)
    assert listed(tmp_path / "in") == [("a", "1.jpg"), ("card", "2.jpg")]


def test_sources_of_one_name_stay_apart_and_one_named_twice_is_read_once(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, dict.fromkeys(["a/v.mp4", "b/v.mp4", "b/1.jpg"], "")))
    found = listed("b/v.mp4", "a/../a/v.mp4", "b/1.jpg", tmp_path / "b", "rtsp://127.0.0.1:1/x")
    assert found == [("b/v.mp4",), ("a/v.mp4",), ("b", "1.jpg"), ("live",)]


def test_the_commands_own_outputs_are_not_read_back(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"a.jpg": "", "out/a.jpg": "", "v.mp4": ""}))
    assert listed(tmp_path, outputs=[Path("out"), None, Path("v.mp4")]) == [(".", "a.jpg")]


def test_a_missing_source_or_an_empty_folder_is_named(tmp_path):
    with pytest.raises(UavdetError, match=r"gone\.mp4' does not exist"):
        list_sources([tmp_path / "gone.mp4"])
    with pytest.raises(UavdetError, match="holds no image, video or bag"):
        list_sources([write_files(tmp_path, {"a/notes.txt": ""})])
