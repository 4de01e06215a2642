"""`uavdet doctor --full`, and the block that it prints for a bug report."""

import json
import os
import re
import subprocess
from dataclasses import replace

import pytest
from made_up_boards import jetson_root, write_files
from small_model import small_graph
from tensorrt_fixtures import DOUBLE

from uavdet_ros.backends.packaging import write_model_file
from uavdet_ros.host.boards import load_board, save_board
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.paths import share_dir

pytestmark = pytest.mark.slow


@pytest.fixture
def full(tmp_path, monkeypatch):
    """Run it for a user whose name and folders must not show. Returns the status and the rows."""
    home = tmp_path / "home/ada lovelace"
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    site = write_files(tmp_path / "site", {"cv_bridge.py": "raise SystemExit"})  # a quick trial

    def run(on_jetson=True):
        env = {**os.environ, "HOME": str(home), "LOGNAME": "ada", "XDG_CACHE_HOME": f"{home}/c"}
        path = [site, *[DOUBLE] * on_jetson, env["PYTHONPATH"]]
        env["PYTHONPATH"] = ":".join(map(str, path))
        root = jetson_root(tmp_path / "root", "p3767-0003") if on_jetson else tmp_path
        command = ["uavdet", "doctor", "--full", "--root", root, "--json", tmp_path / "full.json"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        block = re.fullmatch(r"```text\nuavdet doctor --full\n(.*)\n```\n", done.stdout, re.S)
        assert block, done.stderr
        assert not re.search(r"\bada\b|lovelace|pytest-", block[1])
        assert str(share_dir()) not in block[1]
        rows = re.findall(r"^(\w+) +(\w+) +(.*(?:\n .*)*)", block[1], re.M)
        steps = json.loads((tmp_path / "full.json").read_text())["steps"]
        assert [(s["status"], s["topic"]) for s in steps] == [row[:2] for row in rows[-6:]]
        return done.returncode, {topic: f"{status} {text}" for status, topic, text in rows}

    return run


def test_the_shipped_model_passes_every_step_on_this_computer(full):
    save_board(replace(load_board("cpu"), input_size=768))
    status, rows = full(on_jetson=False)
    assert status == 0, rows
    assert rows["Detector"].startswith("ok uavdet-n (<uavdet>/models/uavdet-n.onnx)")
    assert rows["Build"].startswith("skip")
    assert rows["Probe"] == "ok int8 agrees with the model"
    assert float(re.search(r"54 frames: vehicles ([\d.]+), people", rows["Accuracy"])[1]) > 60
    assert re.match(r"ok 1920x1080 at 30 Hz in int8: a median of [\d.]+ ms a frame", rows["Speed"])


def test_a_refused_precision_and_a_blind_model_fail_and_the_later_steps_run(
    full, gpu, two_variants, shipped_model
):
    path = two_variants / "uavdet-n.onnx"
    names = ModelFile.load(shipped_model).info.class_names
    info = replace(ModelFile.load(path).info, class_names=names)
    write_model_file(path, small_graph(classes=len(names)), info, [])
    gpu.behave(fp16="unbuildable")
    status, rows = full()
    assert status == 1
    assert rows["Build"].endswith("fp32.engine")
    assert rows["Probe"].startswith("FAIL fp16 was refused, and fp32 runs")
    assert "Could not find any implementation" in rows["Probe"]
    assert "<cache>/engines" in rows["Probe"]
    assert re.match(r"FAIL AP50 .* vehicles should reach 60", rows["Accuracy"])
    assert rows["Speed"].startswith("ok 1920x1080 at 30 Hz in fp32")
    assert gpu.built == ["fp16", "fp32"]


def test_an_engine_that_has_gone_wrong_since_it_was_built_fails_the_probe(full, gpu, two_variants):
    assert full()[1]["Probe"] == "ok fp16 agrees with the model"
    gpu.behave(fp16="blind")
    assert full()[1]["Probe"].startswith("FAIL fp16 passed once, but now its 80x48 class map")


def test_a_step_that_cannot_run_stops_those_that_need_it(full, gpu, two_variants):
    gpu.behave(version="10.0.1")
    status, rows = full()
    assert status == 1
    assert rows["Detector"].startswith("FAIL TensorRT is 10.0.1")
    assert rows["Speed"].startswith("skip")


def test_a_crash_in_native_code_is_in_the_block(full, tmp_path):
    write_files(tmp_path / "site", {"tensorrt.py": "import os; os.kill(os.getpid(), 9)"})
    status, rows = full()
    assert status == 1
    assert rows["Checks"] == "FAIL the process ended: Killed"
    assert "Python 3." in rows["Versions"]
