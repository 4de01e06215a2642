"""Engines are built once in a child process, checked, and replaced when they go bad."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from small_model import picture, write_small_model

from uavdet_ros.backends.choice import Choice, build_ahead, open_detector, open_plan, resolve
from uavdet_ros.backends.tensor_rt.cache import EngineCache
from uavdet_ros.errors import GpuLost, UavdetError
from uavdet_ros.files import write_sealed
from uavdet_ros.paths import cache_dir
from uavdet_ros.perception.frame import Frame

pytestmark = pytest.mark.slow


@pytest.fixture
def log():
    return []


@pytest.fixture
def start(gpu, small_model, log):
    return lambda **asked: open_detector(Choice(**{"model": str(small_model), **asked}), log.append)


@pytest.fixture
def build(gpu, small_model, log):
    """What `uavdet build` does."""
    plan = resolve(Choice(model=str(small_model)))
    return lambda camera=(16, 9): build_ahead(plan, camera, log.append)


def refusals():
    return list(cache_dir().glob("engines/*/*.refused"))


def engines():
    return sorted(cache_dir().glob("engines/*/*.engine"))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_first_start_builds_in_a_child_and_the_next_does_not(gpu, start, log):
    assert start().backend.precision == "fp16"
    gpu.behave(warnings=["Another device"])
    assert start().backend.name == "tensorrt"
    assert log[-1] == "TensorRT warning: Another device"
    [(precision, process, _)] = gpu.builds
    assert precision == "fp16" and process != os.getpid()


def test_tensorrt_gives_the_reference_backends_boxes(start):
    frame = Frame(picture(360, 640))
    found = start(precision="fp32").detect(frame).detections
    expected = start(backend="onnxruntime").detect(frame).detections
    assert len(expected) > 10
    assert np.allclose(found.xyxy, expected.xyxy, atol=0.01)


def test_another_model_version_or_gpu_has_another_engine(gpu, monkeypatch):
    import tensorrt

    def path(model="a" * 64, shape=(192, 320), precision="fp16"):
        return EngineCache.here(model).engine(shape, precision)

    paths = [path(), path(model="b" * 64), path(shape=(320, 192)), path(precision="int8")]
    gpu.behave(multiprocessors=16)
    paths.append(path())
    monkeypatch.setattr(tensorrt, "__version__", "11.4.0")
    assert len({*paths, path()}) == 6


@pytest.mark.parametrize("damage", ["cut", "stale"])
def test_a_broken_engine_is_rebuilt_only_on_request_with_the_kept_timings(
    gpu, start, build, damage
):
    start()
    [path] = engines()
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:1000])
    else:
        write_sealed(path, b"stale")
    with pytest.raises(UavdetError, match=f"cannot use {path}.*`uavdet build`"):
        start()
    assert gpu.built == ["fp16"]
    build()
    assert start().backend.precision == "fp16"
    assert [(precision, timings) for precision, _, timings in gpu.builds] == [
        ("fp16", 0),
        ("fp16", 1),
    ]


def test_another_models_engine_under_this_ones_name_is_not_used(gpu, start, tmp_path):
    start()
    [own] = engines()
    start(model=str(write_small_model(tmp_path / "other.onnx", seed=1)))
    next(path for path in engines() if path != own).replace(own)
    with pytest.raises(UavdetError, match="built for something else"):
        start()


def test_a_failed_load_costs_neither_the_engine_nor_a_build(gpu, start, build):
    path = build()
    before = path.stat()
    for shortage in (
        {"load_errors": ["Error Code 1: Cuda Runtime (out of memory)"]},
        {"no_context": True},
    ):
        gpu.behave(**shortage)
        for attempt in (start, build):
            with pytest.raises(UavdetError, match="lacks the memory"):
                attempt()
    gpu.behave(load_errors=[])
    with pytest.raises(UavdetError, match="gave no reason"):
        start()
    assert gpu.built == ["fp16"]

    with pytest.raises(UavdetError, match="gave no reason"):
        build()  # nor does its successor load
    gpu.behave()
    assert start().backend.precision == "fp16"
    assert (path.stat().st_mtime_ns, refusals()) == (before.st_mtime_ns, [])


def test_a_broken_engine_does_not_stop_another_cameras_from_serving(gpu, start, build):
    build((640, 480))
    build().write_bytes(b"half")
    assert start().backend.input_buffer(256, 320).shape == (1, 256, 320, 3)
    assert len(gpu.built) == 2


def test_a_detector_that_is_reopened_in_flight_never_builds(gpu, small_model):
    with pytest.raises(UavdetError, match="run `uavdet build` on the ground"):
        open_plan(resolve(Choice(model=str(small_model))), print, may_build=False)
    assert not gpu.built


def test_a_gpu_lost_while_another_shape_loads_is_not_passed_over(gpu, start):
    backend = start().backend
    path = engines()[0]
    write_sealed(path.with_name(path.name.replace("320x192", "320x256")), b"never read")
    gpu.fail("CUDA_ERROR_ILLEGAL_ADDRESS")
    for attempt in (lambda: backend.input_buffer(256, 320), start):
        with pytest.raises(GpuLost):
            attempt()


@pytest.mark.parametrize("shortage", ["SIGKILL", "no_memory", "bad_alloc", "MemoryError"])
def test_a_build_that_lacks_memory_is_retried_with_less_workspace(gpu, start, shortage):
    gpu.behave(free_bytes=2**28, shortage=shortage)
    assert start().backend.precision == "fp16"
    assert (gpu.workspaces_mib, refusals()) == ([512, 128], [])


@pytest.mark.parametrize(
    ("settings", "said", "attempts"),
    [
        # The compiler may be failing only because its workspace was cut.
        ({"free_bytes": 2**28, "shortage": "SIGKILL", "fp16": "unbuildable"}, "lack of memory", 3),
        ({"fp16": "crash"}, "crashed with status 134", 1),
    ],
)
def test_a_build_that_ends_without_a_verdict_refuses_nothing(gpu, start, settings, said, attempts):
    gpu.behave(**settings)
    with pytest.raises(UavdetError, match=said):
        start()
    assert (gpu.built, refusals(), engines()) == (["fp16"] * attempts, [], [])


def test_a_builder_that_hangs_is_ended(gpu, start, tmp_path, monkeypatch):
    monkeypatch.setattr("uavdet_ros.backends.tensor_rt.child.REPORT_EVERY_S", 0.1)
    monkeypatch.setattr("uavdet_ros.backends.tensor_rt.child.SILENCE_LIMIT_S", 0.3)
    gpu.behave(hold=str(tmp_path))
    with pytest.raises(UavdetError, match="no progress"):
        start()
    assert not refusals()


def test_a_wrong_engine_is_refused_and_the_next_safer_precision_is_tried(gpu, start, log):
    gpu.behave(int8="blind", fp16="shifted")
    assert start(precision="int8").backend.precision == "fp32"
    assert gpu.built == ["int8", "fp16", "fp32"]
    assert [path.stem[-4:] for path in engines()] == ["fp32"]
    assert sum("disagrees with the model" in line for line in log) == 2


@pytest.mark.parametrize(
    "fault", ["odd-classes-dead", "coarsest-level-dead", "garbage-in-weak-cells", "no-best"]
)
def test_an_engine_that_is_wrong_only_in_part_is_refused(gpu, shipped_model, fault):
    gpu.behave(fp16=fault)
    choice, log = Choice(model=str(shipped_model), input_size=320), []
    assert open_detector(choice, log.append).backend.precision == "fp32"
    assert sum("disagrees with the model" in line for line in log) == 1


def test_a_refusal_is_remembered_until_a_build_is_asked_for(gpu, start, log, small_model):
    gpu.behave(fp16="unbuildable")
    start()
    assert start().backend.precision == "fp32"
    assert "(Could not find any implementation)" in log[-1]
    assert gpu.built == ["fp16", "fp32"]
    transcript = refusals()[0].with_suffix(".log").read_text()
    for line in ("info: Detected 1 inputs", "warning: Something harmless", "error: A consequence"):
        assert f"TensorRT {line}" in transcript
    gpu.behave()
    build_ahead(resolve(Choice(model=str(small_model))), (16, 9), print)
    assert start().backend.precision == "fp16"


def test_when_every_build_fails_the_start_does_and_the_next_tries_afresh(gpu, start):
    gpu.behave(fp16="shifted", fp32="unbuildable")
    with pytest.raises(UavdetError, match=r"no TensorRT engine .* disagrees"):
        start()
    assert not engines()
    gpu.behave()
    assert start().backend.precision == "fp16"


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_a_signal_is_not_taken_for_a_failed_precision(gpu, start, name):
    gpu.behave(fp16=name)
    with pytest.raises(UavdetError, match="interrupted"):
        start()
    assert gpu.built == ["fp16"]


def test_two_starts_at_once_build_once_and_show_progress(gpu, start, log, tmp_path, monkeypatch):
    monkeypatch.setattr("uavdet_ros.backends.tensor_rt.child.REPORT_EVERY_S", 0.1)
    (tmp_path / "hold").touch()
    gpu.behave(hold=str(tmp_path / "hold"))
    with ThreadPoolExecutor(2) as threads:
        starts = [threads.submit(start) for _ in range(2)]
        try:
            wait_until(lambda: any("Waiting for another" in line for line in log))
            wait_until(lambda: any("Timing tactics, step 3 of 7" in line for line in log))
        finally:
            (tmp_path / "hold").unlink()
        assert [each.result().backend.precision for each in starts] == ["fp16", "fp16"]
    assert gpu.built == ["fp16"]


def test_a_killed_start_leaves_no_builder_and_no_lock(gpu, start, small_model, tmp_path):
    (tmp_path / "hold").touch()
    gpu.behave(hold=str(tmp_path / "hold"))
    command = [sys.executable, "-m", "uavdet_ros.cli.main", "build", "--model", small_model]
    with subprocess.Popen(command, env={**os.environ, "PYTHONPATH": ":".join(sys.path)}) as parent:
        try:
            wait_until(lambda: gpu.builds)
        finally:
            parent.kill()
    executable = Path(f"/proc/{gpu.builds[0][1]}/exe")  # a process that has ended has none
    wait_until(lambda: not executable.exists())
    gpu.behave()
    assert start().backend.precision == "fp16"


def test_a_frame_of_another_shape_is_fitted_in_and_never_waits_for_a_build(gpu, start, log):
    detector = start()
    for _ in range(2):
        boxes = detector.detect(Frame(picture(640, 480))).detections.xyxy
    assert len(boxes) and boxes[:, 2].max() <= 480 and boxes[:, 3].max() > 500
    assert gpu.built == ["fp16"]
    assert sum("uavdet build --camera" in line for line in log) == 1


def test_engines_built_ahead_serve_their_cameras_with_no_other_build(gpu, start, small_model):
    for camera in ((640, 480), (480, 640)):
        build_ahead(resolve(Choice(model=str(small_model))), camera, print)
    backend = start().backend
    for shape in ((256, 320), (320, 256)):
        assert backend.input_buffer(*shape).shape == (1, *shape, 3)
    assert gpu.built == ["fp16", "fp16"]


def test_with_no_memory_for_a_second_engine_the_first_serves(gpu, start, small_model, log):
    backend = start().backend
    build_ahead(resolve(Choice(model=str(small_model))), (640, 480), print)
    gpu.behave(no_context=True)
    assert backend.input_buffer(256, 320).shape == (1, 192, 320, 3)
    assert "OutOfMemory" in log[-2]


def test_a_cache_that_cannot_be_written_is_named(start, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(UavdetError, match="set XDG_CACHE_HOME"):
        start()
