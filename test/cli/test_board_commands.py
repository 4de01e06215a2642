"""`uavdet doctor`, `build` and `bench`."""

import json
import sys
import time
from pathlib import Path

import pytest
from made_up_boards import MODULES, jetson_root, write_files
from typer.testing import CliRunner

from uavdet_ros.backends.choice import Choice, resolve
from uavdet_ros.backends.timing import Speed
from uavdet_ros.cli.main import app
from uavdet_ros.errors import UavdetError
from uavdet_ros.host.boards import load_board, saved_profile_path
from uavdet_ros.perception.detector import Detector

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("two_variants")]


def uavdet(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv_bridge", None)  # its trial takes a process

    def examine(module="p3767-0003", l4t="36.4.3", mode="MAXN_SUPER"):
        root = jetson_root(tmp_path / "root", module, l4t, mode)
        printed = uavdet("doctor", "--root", root, "--json", tmp_path / "doctor.json")
        report = json.loads((tmp_path / "doctor.json").read_text())
        assert all(
            f["state"] in printed and (f["fix"] or "") in printed for f in report["findings"]
        )
        return report

    return examine


def finding(report, topic):
    return next(each for each in report["findings"] if each["topic"] == topic)


@pytest.mark.parametrize(("module", "board"), MODULES.items())
def test_doctor_knows_each_module(doctor, module, board):
    report = doctor(module)
    assert (report["board"], report["jetpack"], report["variant"]) == (board, "6.2", "uavdet-n")
    assert finding(report, "Power mode")["state"] == "MAXN_SUPER"
    assert "untimed" in finding(report, "Profile")["state"]


@pytest.mark.parametrize(("l4t", "jetpack"), [("35.4.1", "5"), ("36.3.0", "6.0")])
def test_doctor_says_to_replace_an_old_jetpack(doctor, l4t, jetpack):
    report = doctor(l4t=l4t)
    assert report["jetpack"] == jetpack
    assert "flash JetPack 6.1" in finding(report, "TensorRT")["fix"]


def test_doctor_reports_every_fault_in_one_run(doctor, two_variants, tmp_path, monkeypatch):
    (two_variants / "uavdet-n.onnx").write_text("damaged")
    saved_profile_path("orin-nano-8gb").parent.mkdir(parents=True)
    saved_profile_path("orin-nano-8gb").write_text("[")
    (tmp_path / "root/proc/sys/net/core").mkdir(parents=True)
    (tmp_path / "root/proc/sys/net/core/rmem_max").write_text("212992\n")
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    monkeypatch.delenv("ROS_DISTRO", raising=False)
    report = doctor()
    assert "export it again" in finding(report, "Model")["fix"]
    assert "delete it" in finding(report, "Board")["fix"]
    assert "rmem_max" in finding(report, "DDS")["fix"]
    assert "source" in finding(report, "ROS")["fix"]


@pytest.mark.parametrize("middleware", ["", "rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"])
@pytest.mark.parametrize(("limit", "too_small"), [(212992, True), (4194304, False)])
def test_doctor_checks_the_receive_buffer_on_either_dds(
    doctor, tmp_path, monkeypatch, middleware, limit, too_small
):
    (tmp_path / "root/proc/sys/net/core").mkdir(parents=True)
    (tmp_path / "root/proc/sys/net/core/rmem_max").write_text(f"{limit}\n")
    monkeypatch.setenv("RMW_IMPLEMENTATION", middleware)
    found = finding(doctor(), "DDS")
    assert f"rmem_max {limit}" in found["state"]
    assert bool(found["fix"]) == too_small


def test_doctor_survives_a_cv_bridge_that_crashes(doctor, tmp_path, monkeypatch):
    (tmp_path / "cv_bridge.py").write_text("import os; os.abort()")
    monkeypatch.delitem(sys.modules, "cv_bridge")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "pip uninstall numpy" in finding(doctor(), "NumPy")["fix"]


def test_build_makes_the_engine_that_doctor_asks_for(gpu, doctor):
    assert finding(doctor(), "Engine")["fix"] == "run `uavdet build`"
    engine = Path(uavdet("build", "--board", "orin-nano-8gb", "--camera", "4000x3000").strip())
    assert engine.name.endswith("320x256-fp16.engine")
    assert finding(doctor(), "Engine") == {"topic": "Engine", "state": str(engine), "fix": None}
    engine.write_bytes(b"half")
    assert finding(doctor(), "Engine")["fix"] == "run `uavdet build --camera 320x256`"


def test_bench_times_only_what_the_node_would_run(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("UAVDET_ROOT", str(jetson_root(tmp_path / "root", "p3701-0005")))
    _, row = uavdet("bench", "--frames", 2).splitlines()
    assert row.split()[:4] == ["uavdet-n", "320", "tensorrt", "fp16"]
    assert gpu.built == ["fp16"]


def test_bench_waits_for_each_frame_as_a_node_does(monkeypatch):
    starts, detect = [], Detector.detect

    def noting(*arguments):
        starts.append(time.perf_counter())
        return detect(*arguments)

    monkeypatch.setattr(Detector, "detect", noting)
    uavdet("bench", "--rate", 2, "--frames", 2, "--input-size", 64, "--variant", "uavdet-n")
    assert starts[-1] - starts[-2] > 0.4


def test_bench_all_times_each_model_at_three_sizes(monkeypatch):
    monkeypatch.setattr("uavdet_ros.backends.timing._WARM_UP_S", 0)
    lines = uavdet("bench", "--all", "--frames=2", "--backend=onnxruntime", "--camera=320x180")
    rows = [line.split() for line in lines.splitlines() if line.startswith("uavdet-")]
    order = [
        (variant, size) for size in ("320", "256", "160") for variant in ("uavdet-n", "uavdet-s")
    ]
    assert [(row[0], row[1]) for row in rows] == order
    assert all(0 <= float(row[4]) <= float(row[5]) for row in rows)


@pytest.fixture
def steady_board(monkeypatch):
    """Timings that depend on the choice alone: 256 is the first to hold 30 Hz."""

    def measure(plan, camera, rate_hz, frames, log):
        frame_ms = plan.input_size / 8
        return Speed(plan.precision, frame_ms, frame_ms, frame_ms)

    monkeypatch.setattr("uavdet_ros.backends.timing.measure", measure)


def test_bench_saves_the_most_accurate_choice_that_holds_the_rate(steady_board):
    uavdet("bench", "--rate", 30)
    assert load_board("cpu").timed is None
    uavdet("bench", "--rate", 30, "--save")
    plan = resolve(Choice())
    assert (plan.model.info.variant, plan.input_size) == ("uavdet-n", 256)
    assert plan.board.timed.startswith("31.2 Hz")


def test_bench_skips_the_sizes_that_cannot_hold_the_rate(steady_board):
    rows = [line.split()[:2] for line in uavdet("bench", "--rate", 50).splitlines()[1:]]
    assert rows == [["uavdet-n", "320"], ["uavdet-n", "160"]]


def test_a_profile_saved_in_one_power_mode_is_not_trusted_in_a_slower_one(
    gpu, steady_board, doctor, tmp_path, monkeypatch
):
    monkeypatch.setenv("UAVDET_ROOT", str(jetson_root(tmp_path / "root", "p3767-0000", mode="25W")))
    uavdet("bench", "--rate", 30, "--save", "--variant", "uavdet-s")
    for mode, variant in (("25W", "uavdet-s"), ("40W", "uavdet-s"), ("15W", "uavdet-n")):
        report = doctor("p3767-0000", mode=mode)
        fixes = [f["fix"] for f in report["findings"] if f["topic"] == "Profile" and f["fix"]]
        assert (report["variant"], report["power_mode"]) == (variant, mode)
        assert bool(fixes) == bool(resolve(Choice()).warning) == (mode == "15W")


@pytest.mark.parametrize("device", ["17000000.gpu", "gpu-gpc-0"])
@pytest.mark.parametrize(
    ("idle_hz", "state"), [(306000000, "idles at 306 of 918 MHz"), (918000000, "held at 918 MHz")]
)
def test_doctor_says_whether_the_gpus_clock_is_held(doctor, tmp_path, device, idle_hz, state):
    limits = {"min_freq": f"{idle_hz}\n", "max_freq": "918000000\n"}
    write_files(tmp_path / "root/sys/class/devfreq" / device, limits)
    clocks = finding(doctor(), "Clocks")
    assert state in clocks["state"]
    assert ("jetson_clocks" in (clocks["fix"] or "")) == ("idles" in state)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bench --rate 500 --save", "no configuration holds 500 Hz"),
        ("bench --save", "add --rate"),
        ("bench --rate nan", "above 0"),
        ("bench --rate 1 --save --backend onnxruntime", "runs openvino here"),
        ("bench --rate 1 --save --input-size 640", "cannot raise"),
        ("bench --rate 1 --save --tiles 2x2", "does not hold tiles"),
        ("build --camera 1080p", "WIDTHxHEIGHT"),
        ("build --camera 0x9", "WIDTHxHEIGHT"),
        ("build", "CPU backends need no build"),
        ("doctor --root /no/such/folder", "not a folder"),
    ],
)
def test_what_cannot_be_done_is_refused_and_saves_nothing(steady_board, arguments, message):
    with pytest.raises(UavdetError, match=message):
        uavdet(*arguments.split())
    assert not saved_profile_path("cpu").exists()
