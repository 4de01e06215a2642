from pathlib import Path

import pytest
from labelled_sets import write_files

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.outputs import check_output_file


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    texts = {"set/labels/a.txt": "0", "far/b.txt": "0", "far/c/d.txt": "0", "old.json": "old"}
    texts |= {"set/figures.json": '{"ap": 1}', "set/report.html": "\n<!DOCTYPE html>"}
    monkeypatch.chdir(write_files(tmp_path, texts))
    for name, target in {"set/b.txt": "far/b.txt", "set/c": "far/c", "set/loop": "set"}.items():
        Path(name).symlink_to(tmp_path / target)


@pytest.mark.parametrize(
    ("output", "read"),
    [
        ("set/labels/a.txt", "set"),
        ("far/../set/loop/labels/a.txt", "set/labels/a.txt"),
        ("far/b.txt", "set/b.txt"),
        ("far/b.txt", "set"),
        ("far/c/d.txt", "set"),
        ("set/figures.json", "set/figures.json"),
        ("new.json", "set/../new.json"),
    ],
)
def test_no_output_replaces_a_file_that_is_read(output, read):
    with pytest.raises(UavdetError, match="also an input"):
        check_output_file(Path(output), None, "", read)


@pytest.mark.parametrize("output", ["old.json", "set/new", "set/figures.json", "set/report.html"])
def test_other_files_and_earlier_results_may_be_replaced(output):
    assert check_output_file(Path(output), "set", "rtsp://127.0.0.1/" + "x" * 5000) is None
