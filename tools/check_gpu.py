"""Checks uavdet's GPU code on this machine's real driver, and on TensorRT if it is installed.

    PYTHONPATH=. python3 tools/check_gpu.py [MODEL.onnx]

Each step reports its own failure, and the next still runs. The CUDA steps need only NumPy and
cuda-bindings, and take a few seconds. The TensorRT step builds an engine, which takes minutes.
"""

import ctypes
import gc
import importlib
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cuda.bindings import driver

from uavdet_ros.backends.tensor_rt.cuda import GpuJob, call, find_gpu
from uavdet_ros.backends.tensor_rt.failures import OutOfMemory

IMAGE_SHAPE = (1, 736, 1280, 3)
OUTPUT_WORDS = 3840 * 6  # the size of the largest model outputs
ROWS = 30  # OUTPUT_WORDS * ROWS words cover 98% of the image

# Stands in for an engine: out[i] is the sum of every OUTPUT_WORDS-th word of the image from i.
KERNEL = f"""
.version 7.0
.target sm_52
.address_size 64
.visible .entry column_sums(.param .u64 image, .param .u64 sums)
{{
    .reg .pred %more;
    .reg .u32 %block, %index, %row, %word, %sum;
    .reg .u64 %source, %target, %offset;
    ld.param.u64 %source, [image];
    ld.param.u64 %target, [sums];
    mov.u32 %block, %ctaid.x;
    mov.u32 %index, %tid.x;
    mad.lo.u32 %index, %block, 256, %index;
    mul.wide.u32 %offset, %index, 4;
    add.u64 %source, %source, %offset;
    add.u64 %target, %target, %offset;
    mov.u32 %sum, 0;
    mov.u32 %row, 0;
NEXT_ROW:
    ld.u32 %word, [%source];
    add.u32 %sum, %sum, %word;
    add.u64 %source, %source, {OUTPUT_WORDS * 4};
    add.u32 %row, %row, 1;
    setp.lt.u32 %more, %row, {ROWS};
    @%more bra NEXT_ROW;
    st.u32 [%target], %sum;
    ret;
}}
"""


def require(condition: object, failure: str) -> None:
    if not condition:
        raise AssertionError(failure)


class ColumnSums:
    """A real kernel in a GpuJob."""

    def __init__(self, mapped: bool, capturable: bool = True) -> None:
        self.job = GpuJob(mapped)
        self.image = self.job.add_input(IMAGE_SHAPE, np.uint8)
        self.sums = self.job.add_output((OUTPUT_WORDS,), np.uint32)
        source = np.frombuffer(KERNEL.encode() + b"\0", np.uint8).copy()
        module = call(driver.cuModuleLoadData, source.ctypes.data)
        self.job.on_close(partial(driver.cuModuleUnload, module))
        self._kernel = call(driver.cuModuleGetFunction, module, b"column_sums")
        self._capturable = capturable
        self.launches = 0
        self.job.prepare(self._launch)

    def _launch(self, stream: int) -> None:
        self.launches += 1
        arguments = ((self.image.address, self.sums.address), (ctypes.c_void_p, ctypes.c_void_p))
        grid, block = (OUTPUT_WORDS // 256, 1, 1), (256, 1, 1)
        call(driver.cuLaunchKernel, self._kernel, *grid, *block, 0, stream, arguments, 0)
        if not self._capturable:
            call(driver.cuStreamSynchronize, stream)  # forbidden during a capture

    def verify(self, frames: int = 20) -> None:
        random = np.random.default_rng()
        for frame in range(frames):
            pixels = random.integers(0, 256, IMAGE_SHAPE, np.uint8)
            self.image.host[:] = pixels
            self.job.run()
            words = pixels.ravel().view(np.uint32)[: ROWS * OUTPUT_WORDS].reshape(ROWS, -1)
            wrong = np.count_nonzero(self.sums.host != words.sum(axis=0, dtype=np.uint32))
            require(wrong == 0, f"{wrong} of {OUTPUT_WORDS} results are wrong in frame {frame}")

    def close(self) -> None:
        self.job.close()


def timing(run: Callable[[], object], repeats: int = 300) -> str:
    times_ms = []
    for _ in range(repeats):
        started = time.perf_counter()
        run()
        times_ms.append((time.perf_counter() - started) * 1e3)
    return f"median {statistics.median(times_ms):.3f} ms, worst {max(times_ms):.3f} ms"


def check_replay(mapped: bool) -> str:
    with closing(ColumnSums(mapped)) as work:
        require(work.job.captured, "the work was not captured")
        work.verify()
        with ThreadPoolExecutor(1) as other_thread:
            other_thread.submit(work.verify).result()
        require(work.launches == 2, "a replay called back into Python")
        return f"40 random frames right, on two threads; {timing(work.job.run)}"


def check_uncapturable_work() -> str:
    with closing(ColumnSums(mapped=False, capturable=False)) as work:
        require(not work.job.captured, "a broken capture was kept")
        work.verify()
        return f"20 random frames right with no graph; {timing(work.job.run)}"


def check_failed_allocation() -> str:
    with closing(ColumnSums(mapped=False)) as work:
        try:
            call(driver.cuMemAlloc, 2 * find_gpu().memory_bytes + 2**40)
        except OutOfMemory as error:
            work.verify(2)
            return f"reported, and the job still works: {error}"
    raise AssertionError("an impossible allocation succeeded")


def check_release() -> str:
    for mapped in (False, True):
        work = ColumnSums(mapped)
        view = work.image.host[0, :1]
        work.close()
        work.close()
        del work
        gc.collect()
        view[:] = 7  # a crash here means that the memory was freed under the view
        del view
    gc.collect()
    return "views outlive close()"


def check_tensorrt(model_path: Path) -> str | None:
    for name in ("tensorrt", "tensorrt_rtx_bindings"):
        try:
            trt: Any = sys.modules.setdefault("tensorrt", importlib.import_module(name))
            break
        except ImportError:
            continue
    else:
        return None
    from uavdet_ros.backends.graphs import derive
    from uavdet_ros.backends.tensor_rt.builder import build_engine
    from uavdet_ros.backends.tensor_rt.engine import Engine
    from uavdet_ros.model.model_file import ModelFile
    from uavdet_ros.model.probe import disagreement

    model = ModelFile.load(model_path)
    probe = model.probe
    if probe.outputs is None:
        raise ValueError(f"{model_path} has no stored probe; give a uavdet model")
    serialised = build_engine(derive(model.graph, probe.shape, "fp16").SerializeToString())
    report = f"{name} {trt.__version__}, {model.info.variant} in fp16, agrees with the probe"
    for mapped in (False, True):
        with closing(Engine(serialised, probe.shape, mapped)) as engine:
            engine.images[0] = probe.picture(*probe.shape)
            fault = disagreement(engine.run(), probe.outputs, "fp16")
            require(fault is None, f"mapped={mapped}: {fault}")
            graph = "graph" if engine.job.captured else "no graph"
            report += f"; {'mapped' if mapped else 'copied'} ({graph}) {timing(engine.run, 100)}"
    return report


def main() -> int:
    shipped = Path(__file__).resolve().parents[1] / "models/uavdet-n.onnx"
    steps: dict[str, Callable[[], object]] = {
        "GPU": find_gpu,
        "copied buffers": partial(check_replay, mapped=False),
        "mapped buffers": partial(check_replay, mapped=True),
        "work that cannot be captured": check_uncapturable_work,
        "failed allocation": check_failed_allocation,
        "release": check_release,
        "TensorRT": partial(check_tensorrt, Path(sys.argv[1]) if sys.argv[1:] else shipped),
    }
    failures = 0
    for title, step in steps.items():
        try:
            result = step()
            print(f"ok    {title}: {result}" if result else f"skip  {title}: not installed")
        except Exception:
            failures += 1
            print(f"FAIL  {title}:\n{traceback.format_exc()}")
        sys.stdout.flush()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
