"""The CPU runtimes compute the model in true fp32, at any shape, and in silence."""

import os
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from small_model import picture

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.backends.onnx_runtime import reference_outputs
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import disagreement

runtimes = pytest.mark.parametrize("name", ["onnxruntime", "openvino"])


def open_backend(path, name, precision="auto"):
    return open_detector(Choice(model=str(path), backend=name, precision=precision), print).backend


def run(backend, rgb):
    backend.input_buffer(*rgb.shape[:2])[0] = rgb
    return backend.run()


@runtimes
def test_fp32_is_fp32_at_every_shape_in_turn(small_model, name):
    backend, graph = open_backend(small_model, name), ModelFile.load(small_model).graph
    assert (backend.name, backend.precision) == (name, "fp32")
    for rows in (192, 32, 64, 96, 128, 160, 192, 64):
        found, expected = (
            run(backend, picture(rows, 96)),
            reference_outputs(graph, picture(rows, 96)),
        )
        assert [(a.shape, a.dtype) for a in found] == [(a.shape, a.dtype) for a in expected]
        assert np.abs(found.scores - expected.scores).max() < 2e-5  # bf16 is out by 4e-3
        assert disagreement(found, expected, "fp32") is None


@runtimes
def test_the_buffer_lasts_while_the_shape_does(small_model, name):
    backend = open_backend(small_model, name)
    first = run(backend, picture(64, 64)).scores.copy()
    assert backend.input_buffer(64, 64) is backend.input_buffer(64, 64)
    assert np.array_equal(backend.run().scores, first)
    assert not np.array_equal(run(backend, 255 - picture(64, 64)).scores, first)


def test_openvino_int8_is_near_fp32_but_not_the_same(small_model):
    probe = ModelFile.load(small_model).probe
    found = run(open_backend(small_model, "openvino", "int8"), probe.picture(*probe.shape))
    assert disagreement(found, probe.outputs, "int8") is None
    assert np.abs(found.scores[:, :256] - probe.outputs.scores).max() > 1e-4


@runtimes
def test_a_graph_that_cannot_run_fails_at_the_start(small_model, tmp_path, name):
    graph = onnx.load(small_model)
    next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Unheard"
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(
        UavdetError, match=rf"^{name} cannot compile [^\n]*; export the model again[^\n]*$"
    ):
        open_backend(tmp_path / "m.onnx", name)


@runtimes
def test_threads_rest_between_frames(small_model, name):
    backend, idle_cpu_s = open_backend(small_model, name), []
    for _ in range(5):
        run(backend, picture(192, 320))
        started = time.process_time()
        time.sleep(0.03)
        idle_cpu_s.append(time.process_time() - started)
    assert min(idle_cpu_s) < 0.005


# Every thread's and child's attempt to reach a network passes here, and goes no further.
NETWORK_TRAP = """
#include <cstdio>
#include <cstdlib>
static void note(const char *call) {
    FILE *log = fopen(getenv("NETWORK_LOG"), "a");
    fprintf(log, "%s\\n", call);
    fclose(log);
}
extern "C" int connect(int, const void *, unsigned) { note("connect"); return -1; }
extern "C" int getaddrinfo(const char *, const char *, const void *, void *) {
    note("getaddrinfo");
    return -2;
}
"""
DETECT = """
import socket, sys, numpy
from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.perception.frame import Frame
detector = open_detector(Choice(model=sys.argv[1], backend=sys.argv[2]), print)
detector.detect(Frame(numpy.zeros((90, 160, 3), "uint8")))
assert not sys.modules.get("openvino_telemetry")
with socket.create_server(("127.0.0.1", 0)) as own:  # shows that the trap is set
    socket.socket().connect_ex(own.getsockname())
"""


@runtimes
def test_no_runtime_phones_home_or_leaves_an_identifier(small_model, tmp_path, name):
    trap, log, home = tmp_path / "trap.so", tmp_path / "network.log", tmp_path / "home"
    compiler = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", trap]
    subprocess.run(compiler, input=NETWORK_TRAP, text=True, check=True)
    home.mkdir()
    # Both runtimes keep quiet by themselves when they see CI or an opt-out, so they see neither.
    env = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
    env.update(HOME=str(home), LD_PRELOAD=str(trap), NETWORK_LOG=str(log))
    subprocess.run([sys.executable, "-c", DETECT, small_model, name], env=env, check=True)
    assert log.read_text() == "connect\n"
    assert {path.suffix for path in home.rglob("*") if path.is_file()} <= {".blob"}  # compiled
