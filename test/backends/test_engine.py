"""The execution path, on a double of the driver that really reads and writes its buffers."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from uavdet_ros.backends.graphs import derive
from uavdet_ros.backends.onnx_runtime import reference_outputs
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile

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
        for found, expected in zip(engine.run(), reference_outputs(graph, rgb), strict=True):
            assert np.array_equal(found, expected)


def assert_nothing_is_held(gpu):
    gc.collect()
    assert not gpu.driver._live
    assert not gpu.driver._retained


@pytest.mark.parametrize("integrated", [True, False])
def test_each_frame_is_one_graph_launch_and_gives_its_own_result(
    gpu, open_engine, graph, integrated
):
    gpu.behave(integrated=integrated)
    engine = open_engine()
    assert ("cuMemcpyHtoDAsync" in gpu.driver._calls) != integrated
    gpu.driver._calls.clear()
    assert_computes(engine, graph)
    frame = ["cuCtxSetCurrent", "cuGraphLaunch", "cuEventRecord", "cuEventSynchronize"]
    assert gpu.driver._calls == 3 * frame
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
def test_an_engine_that_cannot_be_captured_runs_without_a_graph(
    gpu, open_engine, graph, integrated
):
    gpu.behave(uncapturable=True, integrated=integrated)
    engine = open_engine()
    assert not engine.job.captured
    assert_computes(engine, graph)


def test_results_in_a_callers_hands_outlive_the_engine(gpu, open_engine):
    engine = open_engine()
    scores = engine.run().scores[0]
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
    with pytest.raises(UavdetError, match="other inputs or outputs"):
        open_engine((32, 32))
    assert "execute_async_v3" not in gpu.driver._calls
    assert_nothing_is_held(gpu)
