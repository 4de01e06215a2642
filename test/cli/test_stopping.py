import json
import os
import signal
import subprocess
from itertools import count
from pathlib import Path

import pytest
from labelled_sets import UAVDET, write_files

from uavdet_ros.cli.detect.results import JsonLines
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.sources import open_source
from uavdet_ros.perception.detector import Detector


@pytest.fixture
def at_call(monkeypatch):
    """Do something once, just before a method's nth call."""

    def arrange(owner, name, nth, action):
        method, calls = getattr(owner, name), count(1)

        def counted(*arguments, **keywords):
            if next(calls) == nth:
                action()
            return method(*arguments, **keywords)

        monkeypatch.setattr(owner, name, counted)

    return arrange


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_detect_keeps_partial_results_and_can_be_run_again(run, footage, at_call, number):
    footage("in/a.jpg", "in/v.mp4", frames=5)
    write_files(Path(), {"r.jsonl": "old"})
    at_call(JsonLines, "add", 3, lambda: signal.raise_signal(number))
    command = "detect in --json r.jsonl --out out --labels set"
    done = run(command)
    assert done.status == 128 + number and "r.partial.jsonl" in done.err
    assert "the results are partial" in done.err
    assert names_in(".") == ["in", "out", "r.jsonl", "r.partial.jsonl", "set.partial"]
    assert Path("r.jsonl").read_text() == "old"
    lines = Path("r.partial.jsonl").read_text().splitlines()
    assert [json.loads(line)["source"] for line in lines] == [
        "in/a.jpg",
        "in/v.mp4#0",
        "in/v.mp4#1",
    ]
    assert names_in("out") == ["a.partial.jpg", "v.partial.mp4"]
    assert len(list(open_source("out/v.partial.mp4"))) == 2
    assert len(read_labelled("set.partial", "train").images) == 2

    assert run(command).status == 0
    assert names_in(".") == ["in", "out", "r.jsonl", "set", "set.partial"]
    assert names_in("out") == ["a.jpg", "v.mp4"]
    assert len(list(open_source("out/v.mp4"))) == 5


def test_a_detector_that_fails_leaves_what_it_had_found(run, footage, at_call, monkeypatch):
    def fail():
        raise UavdetError("the GPU has failed")

    monkeypatch.setattr("uavdet_ros.backends.side_by_side._MOST", 1)  # as on a GPU
    footage("v.mp4")
    at_call(Detector, "detect", 3, fail)
    done = run("detect v.mp4 --json r.jsonl --labels set")
    assert done.status == 1 and "the GPU has failed" in done.err
    assert names_in(".") == ["r.partial.jsonl", "set.partial", "v.mp4"]


def test_eval_scores_the_frames_so_far_as_partial_and_judges_no_gate(run, footage, at_call):
    footage(*(f"set/images/{n}.jpg" for n in range(5)))
    write_files(Path("set/annotations"), {f"{n}.txt": "9,9,40,30,1,4,0,0" for n in range(5)})
    at_call(Detector, "detect", 4, lambda: signal.raise_signal(signal.SIGTERM))
    command = "eval set --json set/f.json --report f.html --save saved"
    assert run(f"{command} --min-ap50 100").status == 143
    assert names_in(".") == ["f.partial.html", "saved.partial", "set"]
    figures = json.loads(Path("set/f.partial.json").read_text())
    assert (figures["images"], figures["data"]) == (2, "set (partial)")
    assert "stopped after 2 frames" in Path("f.partial.html").read_text()
    assert [run(command).status, run(command.removesuffix("--save saved")).status] == [0, 0]
    assert json.loads(Path("set/f.json").read_text())["images"] == 5


def test_figures_in_the_folder_of_saved_boxes_do_not_block_the_next_run(run, footage, at_call):
    footage("v.mp4", frames=5)
    at_call(Detector, "detect", 4, lambda: signal.raise_signal(signal.SIGINT))
    command = "eval v.mp4 --save saved --json saved/f.json"
    assert run(command).status == 130
    assert names_in(".") == ["saved.partial", "v.mp4"]
    assert json.loads(Path("saved.partial/f.partial.json").read_text())["images"] < 5
    assert run(command).status == 0
    assert json.loads(Path("saved/f.json").read_text())["images"] == 5


def test_a_bag_that_is_cut_short_is_readable_and_never_replaced(run, footage, at_call):
    footage("v.mp4", frames=5)
    for frames in (2, 3):
        at_call(BagWriter, "write", frames, lambda: signal.raise_signal(signal.SIGINT))
        assert run("bag v.mp4 bag").status == 130
    assert run("bag v.mp4 bag").status == 0
    counts = {name: len(list(open_source(name))) for name in names_in(".")}
    assert counts == {"bag": 5, "bag.partial": 2, "bag.partial-2": 3, "v.mp4": 5}


@pytest.mark.slow
def test_a_reader_that_has_gone_ends_the_run_quietly(footage, tmp_path, small_model):
    footage("v.mp4")
    reader, writer = os.pipe()
    os.close(reader)
    words = ["detect", "v.mp4", "--out", "out", "--model", small_model, "--backend", "onnxruntime"]
    done = subprocess.run([*UAVDET, *words], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 128 + signal.SIGPIPE and b"Error" not in done.stderr
    assert names_in(tmp_path / "out") == ["v.partial.mp4"]
