"""The CPU runtimes compute the model in true fp32, at any shape, and in silence."""

import os
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from small_model import picture, unsealed

from uavdet_ros.backends import cpu
from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.backends.onnx_backend import OnnxRuntimeBackend
from uavdet_ros.backends.onnx_runtime import reference_maps
from uavdet_ros.backends.open_vino.backend import OpenVinoBackend
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import disagreement
from uavdet_ros.perception.frame import Frame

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
        [found], [expected] = (
            run(backend, picture(rows, 96)),
            reference_maps(graph, picture(rows, 96)),
        )
        assert np.abs(found.logits - expected.logits).max() < 1e-4  # bf16 is out by 2e-2
        assert disagreement([found], [expected], "fp32") is None


@runtimes
def test_the_buffer_lasts_while_the_shape_does(small_model, name):
    backend = open_backend(small_model, name)
    first = run(backend, picture(64, 64))[0].logits.copy()
    assert backend.input_buffer(64, 64) is backend.input_buffer(64, 64)
    assert np.array_equal(backend.run()[0].logits, first)
    assert not np.array_equal(run(backend, 255 - picture(64, 64))[0].logits, first)


def test_openvino_int8_is_near_fp32_but_not_the_same(small_model):
    backend, rgb = open_backend(small_model, "openvino", "int8"), picture(192, 320)
    found, expected = run(backend, rgb), reference_maps(ModelFile.load(small_model).graph, rgb)
    assert backend.precision == "int8"
    assert disagreement(found, expected, "int8") is None
    assert disagreement(found, expected, "fp32")


INT8_CARS = """
import sys
from uavdet_ros.api import Choice, Frame, Settings, open_detector
from uavdet_ros.model.probe import probe_image
for precision in ("fp32", "int8"):
    detector = open_detector(Choice(model=sys.argv[1], precision=precision, input_size=640))
    found = detector.detect(Frame(probe_image(360, 640), "rgb"), Settings(0.1, ["car"])).detections
    print(detector.backend.precision, found.scores[:12].sum())
"""


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["uavdet-n", "lmsf-s"])
def test_int8_passes_the_probe_and_finds_the_cars_without_vnni(shipped_model, variant):
    command = [sys.executable, "-c", INT8_CARS, shipped_model.with_stem(variant)]
    env = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    _, exact, precision, rounded = subprocess.check_output(command, env=env, text=True).split()
    assert precision == "int8"
    assert float(exact) > 4
    assert float(rounded) == pytest.approx(float(exact), rel=0.08)


@pytest.fixture
def blind_in(monkeypatch, tmp_path):
    """Make both runtimes find nothing in the precisions added to the returned set."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    precisions = set()
    for kind in (OnnxRuntimeBackend, OpenVinoBackend):

        def compile_badly(self, images, precision, compile_well=kind.compile):
            network = compile_well(self, images, precision)
            if precision not in precisions:
                return network
            return lambda: [
                level._replace(best=level.best - 5, channels=level.channels - 5)
                for level in network()
            ]

        monkeypatch.setattr(kind, "compile", compile_badly)
    return precisions


def test_a_wrong_precision_is_refused_for_a_safer_one_and_that_is_remembered(
    small_model, blind_in, monkeypatch
):
    blind_in.add("int8")
    for _ in range(2):
        choice, log = Choice(model=str(small_model), backend="openvino", precision="int8"), []
        detector = open_detector(choice, log.append)
        assert detector.backend.precision == "fp32"
        assert len(detector.detect(Frame(picture())).detections)
        assert len(log) == 1 and "wrongly in int8: its 80x48 class map is out" in log[0]
        monkeypatch.setattr(cpu, "probe", None)


@runtimes
def test_a_runtime_that_is_wrong_in_fp32_does_not_start(small_model, blind_in, name):
    blind_in.add("fp32")
    with pytest.raises(UavdetError, match=f"{name} computes 320x192 wrongly in fp32"):
        open_backend(small_model, name)


def test_a_verdict_does_not_carry_over_to_another_instruction_set(
    small_model, blind_in, monkeypatch
):
    assert open_backend(small_model, "openvino", "int8").precision == "int8"
    blind_in.add("int8")
    monkeypatch.setenv("DNNL_MAX_CPU_ISA", "ALL")
    assert open_backend(small_model, "openvino", "int8").precision == "fp32"


@runtimes
def test_a_graph_that_cannot_run_fails_at_the_start(small_model, tmp_path, name):
    graph = unsealed(small_model)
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
from uavdet_ros.backends import cpu
from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.backends.onnx_backend import OnnxRuntimeBackend
from uavdet_ros.backends.open_vino.backend import OpenVinoBackend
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
    assert {path.suffix for path in home.rglob("*") if path.is_file()} <= {".blobs", ".verdict"}
