"""Fixtures that put NVIDIA's real builder, or a double of the GPU, behind the product's code."""

import importlib
import json
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from uavdet_ros.files import atomic_path

DOUBLE = Path(__file__).parent / "gpu_double"
_BOUND = tuple(
    f"uavdet_ros.backends.tensor_rt.{name}"
    for name in ("backend", "builder", "cuda", "engine", "logger", "store", "watchdog")
)


@contextmanager
def _rebinding(*packages):
    """Let these packages, and our modules that import them, be imported afresh for a while."""

    def take():
        names = [name for name in sys.modules if name.split(".")[0] in packages or name in _BOUND]
        return {name: sys.modules.pop(name) for name in names}

    before = take()
    try:
        yield
    finally:
        take()
        sys.modules.update(before)


# TensorRT keeps using the first logger that it sees, so one import serves the whole session.
@pytest.fixture(scope="session")
def real_builder():
    """The product's `build_engine` on TensorRT-RTX, whose parser and builder need no GPU."""
    import tensorrt_rtx_bindings

    with _rebinding("tensorrt"):
        sys.modules["tensorrt"] = tensorrt_rtx_bindings
        return importlib.import_module("uavdet_ros.backends.tensor_rt.builder").build_engine


def assert_ends_at_its_maps(graph, real_builder):
    """In NVIDIA's list of a graph's layers, nothing ranks or indexes after the convolutions."""
    import tensorrt_rtx_bindings as trt

    logger = real_builder.__globals__["LOGGER"]
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    assert parser.parse(graph.SerializeToString())
    assert real_builder(graph.SerializeToString())
    before_a_convolution, tail = set(), set()
    for layer in reversed([network.get_layer(i) for i in range(network.num_layers)]):
        results = {layer.get_output(i).name for i in range(layer.num_outputs)}
        if layer.type.name == "CONVOLUTION" or results & before_a_convolution:
            sources = filter(None, map(layer.get_input, range(layer.num_inputs)))
            before_a_convolution.update(source.name for source in sources)
        else:
            tail.add(layer.type.name)
        assert layer.type.name != "TOPK"
    # Div is an ELEMENTWISE layer. A constant is an axis, which the parser has used up.
    assert {"REDUCE"} <= tail <= {"CAST", "CONSTANT", "REDUCE", "SHUFFLE"}


class GpuDouble:
    def __init__(self, folder, monkeypatch):
        self._monkeypatch = monkeypatch
        self._builds = folder / "builds"
        self._builds.touch()
        self._fault_file = folder / "gpu-fault"
        self.behave()
        self.driver = importlib.import_module("cuda.bindings.driver")

    def behave(self, **settings):
        self._monkeypatch.setenv(
            "GPU_DOUBLE",
            json.dumps(
                {"builds": str(self._builds), "fault_file": str(self._fault_file), **settings}
            ),
        )

    def fail(self, fault):
        """From now on, in every process: "hang", a sticky error's name, or "no_memory"."""
        with atomic_path(self._fault_file) as partial:
            partial.write_text(fault)

    @property
    def builds(self):
        """(precision, process id, timing cache entries at its start) of each build so far."""
        rows = map(str.split, self._builds.read_text().splitlines())
        return [(precision, int(pid), int(timings)) for precision, pid, timings, _ in rows]

    @property
    def workspaces_mib(self):
        return [int(row.split()[-1]) // 2**20 for row in self._builds.read_text().splitlines()]

    @property
    def built(self):
        return [precision for precision, _, _ in self.builds]


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    """A made-up GPU with TensorRT, for this process and its children, and an empty cache."""
    monkeypatch.syspath_prepend(DOUBLE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with _rebinding("tensorrt", "cuda"):
        yield GpuDouble(tmp_path, monkeypatch)
