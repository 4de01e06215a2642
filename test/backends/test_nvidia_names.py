"""Every TensorRT and CUDA name in use exists in NVIDIA's own bindings.

Names that start at a module are read from the source. Methods are taken from the double, which
has those that the product calls, and the real ones must take the same number of arguments.
"""

import ast
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.workstation

ROOT = Path(__file__).resolve().parents[2]
SOURCES = list(ROOT.glob("uavdet_ros/**/*.py"))
READ_DOCSTRINGS = """
import functools, importlib, json, sys
module = importlib.import_module(sys.argv[1])
docs = {name: functools.reduce(getattr, name.split("."), module).__doc__ for name in sys.argv[2:]}
print(json.dumps([module.__file__, docs]))
"""


def names_in_source(*aliases):
    nodes = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text()))]
    dotted = (ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute))
    pattern = rf"(?:{'|'.join(aliases)})\.([\w.]+)"
    return {match[1] for name in dotted if (match := re.fullmatch(pattern, name))}


def real_docstrings(module, names, folder=None, **env):
    path = Path(os.environ["UAVDET_TEST_BINDINGS"], folder) if folder else ""
    env = {**os.environ, **env, "PYTHONPATH": str(path)}
    command = [sys.executable, "-c", READ_DOCSTRINGS, module, *names]
    file, docs = json.loads(subprocess.check_output(command, env=env))
    assert file.startswith(str(path))
    return docs


def accepts(docstring, name, count):
    """Whether one of the signatures in a docstring takes this many arguments."""
    for signature in re.findall(rf"\b{name}\((.*?)\)(?: ->|$)", docstring, re.MULTILINE):
        parameters = [each for each in re.sub(r"\[.*?\]", "", signature).split(",") if each]
        if sum("=" not in each for each in parameters) <= count <= len(parameters):
            return True
    return False


def assert_same_arity(docs, functions):
    for name, function in functions.items():
        count = len(inspect.signature(function).parameters)
        assert accepts(docs[name], name.split(".")[-1], count), docs[name]


def empty_libraries(folder, major):
    """The bindings import against libraries that only have the names they link to."""
    names = """createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL
        createNvOnnxParser_INTERNAL createNvOnnxParserRefitter_INTERNAL getBuilderPluginRegistry
        getNvOnnxParserVersion getPluginRegistry initLibNvInferPlugins"""
    source = "".join(f'extern "C" void {name}() {{}}' for name in names.split())
    for library in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        command = [
            "c++",
            "-shared",
            "-fPIC",
            "-xc++",
            "-",
            "-o",
            folder / f"lib{library}.so.{major}",
        ]
        subprocess.run(command, input=source, text=True, check=True)
    return str(folder)


@pytest.mark.parametrize("major", [10, 11])
def test_tensorrt_has_every_name(gpu, tmp_path, major):
    import tensorrt as double

    members = {
        f"{owner}.{name}": member
        for owner, kind in vars(double).items()
        if getattr(kind, "__module__", "") == "tensorrt" and type(kind) is type
        for name, member in vars(kind).items()
        if not name.startswith("_")
    }
    assert "IExecutionContext.execute_async_v3" in members
    overridden = [f"IProgressMonitor.{n}" for n in ("phase_start", "step_complete", "phase_finish")]
    names = {*names_in_source("trt", "tensorrt"), *members, *overridden}
    assert "BuilderFlag.TF32" in names
    names |= {"ILogger.log", "OnnxParser.get_error"}
    libraries = empty_libraries(tmp_path, major)
    docs = real_docstrings(
        "tensorrt_bindings", names, f"tensorrt-{major}", LD_LIBRARY_PATH=libraries
    )
    assert_same_arity(docs, {name: f for name, f in members.items() if inspect.isfunction(f)})


@pytest.mark.parametrize("folder", ["cuda-12", None], ids=["12", "13"])
def test_cuda_has_every_name(gpu, folder):
    functions = {name: f for name, f in vars(gpu.driver).items() if re.match("cu[A-Z]", name)}
    names = names_in_source("driver")
    assert "cuGraphLaunch" in names
    assert_same_arity(
        real_docstrings("cuda.bindings.driver", {*names, *functions}, folder), functions
    )
