"""The execution path, on a double of the driver that really reads and writes its buffers."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from uavdet_ros.backends.graphs import derive
from uavdet_ros.backends.onnx_runtime import reference_maps
from uavdet_ros.errors import GpuLost, UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import disagreement

SHAPE = (64, 96)


@pytest.fixture
def graph(small_model):
    return derive(ModelFile.load(small_model).graph, SHAPE, "fp32")


@pytest.fixture
def open_engine(gpu, graph):
    from uavdet_ros.backends.tensor_rt.engine import Engine

    return lambda shape=SHAPE: Engine(graph.SerializeToString(), shape)


def assert_computes(engine, graph):
    for seed in range(3):
        rgb = np.random.RandomState(seed).randint(0, 256, (*SHAPE, 3), np.uint8)
        engine.images[0] = rgb
        assert disagreement(engine.run(), reference_maps(graph, rgb), "fp32") is None


def assert_nothing_is_held(gpu):
    gc.collect()
    assert not gpu.driver._live


@pytest.mark.parametrize("integrated", [True, False])
def test_each_frame_is_one_graph_launch_and_gives_its_own_result(
    gpu, open_engine, graph, integrated
):
    gpu.behave(integrated=integrated)
    engine = open_engine()
    assert ("cuMemcpyHtoDAsync" in gpu.driver._calls) != integrated
    gpu.driver._calls.clear()
    assert_computes(engine, graph)
    frame = ["cuCtxSetCurrent", "cuGraphLaunch", "cuEventRecord"]
    assert gpu.driver._calls == 3 * [*frame, "cuCtxSetCurrent", "cuEventSynchronize"]
    engine.close()
    engine.close()
    assert_nothing_is_held(gpu)


def test_an_engine_runs_and_closes_on_other_threads_than_it_was_loaded_on(gpu, open_engine, graph):
    engine = open_engine()
    for work in (lambda: assert_computes(engine, graph), engine.close):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(work).result()
    assert_nothing_is_held(gpu)


@pytest.mark.parametrize("integrated", [True, False])
def test_an_engine_that_cannot_be_captured_runs_without_a_graph_and_says_so(
    gpu, open_engine, graph, integrated, caplog
):
    gpu.behave(uncapturable=True, integrated=integrated)
    engine = open_engine()
    assert not engine.job.captured
    assert "runs without a CUDA graph" in caplog.text
    assert_computes(engine, graph)


def test_results_in_a_callers_hands_outlive_the_engine(gpu, open_engine):
    engine = open_engine()
    scores = engine.run()[0].best[0]
    engine.close()
    assert scores.ctypes.data in gpu.driver._live
    del scores
    assert_nothing_is_held(gpu)


@pytest.mark.parametrize(
    "call",
    [
        *([name, count] for name in ("cuMemAlloc", "cuMemHostAlloc") for count in (1, 4)),
        ["cuDevicePrimaryCtxRetain", 1],
        ["cuStreamCreate", 1],
        ["cuEventCreate", 1],
        ["cuGraphInstantiate", 1],
    ],
)
def test_a_failed_allocation_is_reported_and_leaks_nothing(gpu, open_engine, call):
    gpu.behave(integrated=False, fail_call=call)
    with pytest.raises(UavdetError, match=f"{call[0]} failed with .*OUT_OF_MEMORY; .*input_size"):
        open_engine()
    assert_nothing_is_held(gpu)


def test_no_memory_for_the_activations_is_reported(gpu, open_engine):
    gpu.behave(no_context=True)
    with pytest.raises(UavdetError, match="OutOfMemory"):
        open_engine()
    assert_nothing_is_held(gpu)


def test_a_tensorrt_that_cannot_start_is_reported(gpu, open_engine, monkeypatch):
    def null_factory(_logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    monkeypatch.setattr("tensorrt.Runtime", null_factory)
    with pytest.raises(UavdetError, match="CUDA version"):
        open_engine()
    assert_nothing_is_held(gpu)


def test_an_engine_of_another_shape_is_never_run(gpu, open_engine):
    with pytest.raises(UavdetError, match="inputs or outputs differ"):
        open_engine((32, 32))
    assert "execute_async_v3" not in gpu.driver._calls
    assert_nothing_is_held(gpu)


def test_the_context_is_retained_once_for_all_engines(gpu, open_engine):
    for _ in range(2):
        open_engine().close()
        assert_nothing_is_held(gpu)
    assert gpu.driver._retained == [0]


@pytest.mark.parametrize("uncapturable", [False, True])
@pytest.mark.parametrize(
    "fault", ["CUDA_ERROR_ILLEGAL_ADDRESS", "CUDA_ERROR_LAUNCH_TIMEOUT", "hang"]
)
def test_a_lost_gpu_is_raised_and_never_touched_again(gpu, open_engine, fault, uncapturable):
    gpu.behave(uncapturable=uncapturable)
    engine = open_engine()
    engine.job._limit_s = 0.2 if fault == "hang" else 60
    context = weakref.ref(engine._context)
    gpu.fail(fault)
    with pytest.raises(GpuLost, match="not responded" if fault == "hang" else fault):
        engine.run()
    for again in (engine.run, open_engine):
        with pytest.raises(GpuLost):
            again()
    engine.close()
    del engine, again
    gc.collect()
    assert not [name for name in gpu.driver._calls if "Free" in name or "StreamDestroy" in name]
    assert context() is not None


def test_a_gpu_that_hangs_between_frames_does_not_hang_the_clean_up(gpu, open_engine, monkeypatch):
    engine = open_engine()
    monkeypatch.setitem(engine.job.close.__globals__, "SET_UP_LIMIT_S", 0.2)
    gpu.fail("hang")
    engine.close()
    with pytest.raises(GpuLost):
        open_engine()


def test_a_gpu_that_hangs_during_a_load_is_lost(gpu, open_engine, monkeypatch):
    module = sys.modules["uavdet_ros.backends.tensor_rt.engine"]
    monkeypatch.setattr(module, "SET_UP_LIMIT_S", 0.2)
    gpu.fail("hang")
    with pytest.raises(GpuLost, match="not responded"):
        open_engine()


def test_a_sticky_error_behind_a_failed_load_is_a_lost_gpu(gpu, open_engine, monkeypatch):
    monkeypatch.setattr(
        "tensorrt.Runtime.deserialize_cuda_engine", lambda *_: gpu.fail("CUDA_ERROR_LAUNCH_FAILED")
    )
    with pytest.raises(GpuLost, match="LAUNCH_FAILED"):
        open_engine()


def test_every_warning_and_error_is_logged_and_a_flood_is_counted(gpu, open_engine, caplog):
    flood = [f"Slow path at {hex(address)}" for address in range(150)]
    gpu.behave(warnings=[*flood, "Another device"], load_errors=["The cause", "A consequence"])
    with pytest.raises(UavdetError, match=r"cannot load the engine \(The cause\)"):
        open_engine()
    assert len(caplog.messages) == 8
    assert caplog.messages[-4:] == [
        "TensorRT warning: Slow path at 0x63 (100 like this so far)",
        "TensorRT warning: Another device",
        "TensorRT error: The cause",
        "TensorRT error: A consequence",
    ]
