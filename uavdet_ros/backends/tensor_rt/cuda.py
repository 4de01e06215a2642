"""Buffers, a stream and a captured graph on the CUDA driver. Knows nothing of TensorRT."""

import ctypes
import functools
import math
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver
from numpy.typing import DTypeLike, NDArray

from uavdet_ros.backends.tensor_rt.failures import OutOfMemory
from uavdet_ros.backends.tensor_rt.watchdog import (
    declare_lost,
    gpu_is_lost,
    raise_if_lost,
    run_within,
)
from uavdet_ros.errors import UavdetError

SET_UP_LIMIT_S = 60.0  # for loading, a first run or clean-up
FRAME_LIMIT_S = 5.0  # or _SLOWDOWN_LIMIT warm runs, if that is longer
_SLOWDOWN_LIMIT = 10
# After these, every call in the process fails: uncorrectable memory and link errors, a kernel's
# fault or timeout, a destroyed context, and 999 from a GPU that has dropped off the bus. They are
# numbers because older bindings lack some of the names.
_STICKY_ERRORS = frozenset({214, 220, 226, 700, 702, 709, 710, *range(714, 720), 721, 911, 999})


class CudaError(UavdetError):
    pass


class Gpu(NamedTuple):
    name: str
    compute_capability: str
    multiprocessors: int  # tells the Orins apart, and changes with some power modes
    memory_bytes: int
    integrated: bool  # shares its memory with the CPU


class Buffer(NamedTuple):
    host: NDArray[Any]  # page-locked
    address: int  # on the device


def call(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
    """Return a driver function's result, or raise GpuLost, OutOfMemory or CudaError."""
    raise_if_lost()
    status, *results = function(*arguments)
    if status == driver.CUresult.CUDA_SUCCESS:
        return results[0] if results else None
    failure = f"{function.__name__} failed with {status.name}"
    if status in _STICKY_ERRORS and function is not driver.cuInit:
        declare_lost(failure)
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise OutOfMemory(f"{failure}; close other programs or lower input_size")
    raise CudaError(f"{failure}; check the GPU with `uavdet doctor`")


def make_current() -> None:
    """Put this thread in the primary context. TensorRT works there, so our memory must be too."""
    call(driver.cuCtxSetCurrent, _primary_context())


@functools.cache
def _primary_context() -> Any:
    """Never released: TensorRT keeps handles in it from one engine to the next."""
    return call(driver.cuDevicePrimaryCtxRetain, call(driver.cuDeviceGet, 0))


def driver_cuda_version() -> int:
    """Return the newest major version of CUDA that the driver runs."""
    return int(call(driver.cuDriverGetVersion)) // 1000


def find_gpu() -> Gpu:
    """Describe the first visible GPU; CUDA_VISIBLE_DEVICES chooses among several."""
    try:
        call(driver.cuInit, 0)
    except (RuntimeError, CudaError) as error:  # RuntimeError: there is no libcuda
        cause = str(error).partition(";")[0].partition("\n")[0]
        raise CudaError(
            f"CUDA does not start ({cause}); check the NVIDIA driver, that this user is in the "
            "groups video and render, and that a container has `--runtime nvidia`"
        ) from error
    device = call(driver.cuDeviceGet, 0)
    major, minor, multiprocessors, integrated = (
        call(driver.cuDeviceGetAttribute, attribute, device)
        for attribute in (
            driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED,
        )
    )
    name = call(driver.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()
    memory_bytes = call(driver.cuDeviceTotalMem, device)
    return Gpu(name, f"{major}.{minor}", multiprocessors, memory_bytes, bool(integrated))


class GpuJob:
    """Inputs to the GPU, some work, outputs back: set up once, then replayed as one CUDA graph.

    With `mapped`, the GPU reads and writes the host's buffers and nothing is copied. That is
    the default where both share one memory, as on a Jetson.
    """

    def __init__(self, mapped: bool | None = None) -> None:
        gpu = find_gpu()
        self.mapped = gpu.integrated if mapped is None else mapped
        self._inputs: list[Buffer] = []
        self._outputs: list[Buffer] = []
        self._graph: Any = None
        self.capture_failure: str | None = None
        self._limit_s = SET_UP_LIMIT_S
        self._closed = False
        make_current()
        with ExitStack() as held:
            self._stream = call(
                driver.cuStreamCreate, int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
            )
            held.callback(driver.cuStreamDestroy, self._stream)
            # Waiting on this event sleeps; cuStreamSynchronize would spin on a whole core.
            self._done = call(
                driver.cuEventCreate,
                int(driver.CUevent_flags.CU_EVENT_BLOCKING_SYNC)
                | int(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING),
            )
            held.callback(driver.cuEventDestroy, self._done)
            self._held = held.pop_all()

    @property
    def captured(self) -> bool:
        return self._graph is not None

    def add_input(self, shape: tuple[int, ...], dtype: DTypeLike) -> Buffer:
        self._inputs.append(self._allocate(shape, dtype))
        return self._inputs[-1]

    def add_output(self, shape: tuple[int, ...], dtype: DTypeLike) -> Buffer:
        self._outputs.append(self._allocate(shape, dtype))
        return self._outputs[-1]

    def prepare(self, work: Callable[[int], None]) -> None:
        """Run `work(stream)` once, and capture it. Work that cannot be captured runs as it is."""
        self._work = work
        self.run()  # lazy initialisation must not happen during the capture
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call(driver.cuStreamBeginCapture, self._stream, mode)
        try:
            self._enqueue()
        except UavdetError as error:
            self.capture_failure = str(error)
        finally:
            status, graph = driver.cuStreamEndCapture(self._stream)
        if status == driver.CUresult.CUDA_SUCCESS:
            try:
                if self.capture_failure is None:
                    self._graph = call(driver.cuGraphInstantiate, graph, 0)
                    self._held.callback(driver.cuGraphExecDestroy, self._graph)
            finally:
                driver.cuGraphDestroy(graph)
        elif self.capture_failure is None:
            self.capture_failure = status.name
        started = time.monotonic()
        self.run()
        self._limit_s = max(FRAME_LIMIT_S, _SLOWDOWN_LIMIT * (time.monotonic() - started))

    def run(self) -> None:
        """Return when the outputs' host arrays hold the result for the inputs' host arrays."""
        make_current()
        try:
            if self._graph is None:
                self._enqueue()
            else:
                call(driver.cuGraphLaunch, self._graph, self._stream)
        finally:
            # Also after a failure: TensorRT returns only False, and this shows a lost GPU.
            call(driver.cuEventRecord, self._done, self._stream)
            run_within(self._limit_s, self._wait)

    def on_close(self, release: Callable[[], None]) -> None:
        """Have `release` called while the context is alive, after the graph has been destroyed."""
        self._held.callback(release)

    def close(self) -> None:
        """Free everything, or nothing on a lost GPU, where that could hang. This never raises."""
        if self._closed:
            return
        self._closed = True
        with suppress(UavdetError):
            run_within(SET_UP_LIMIT_S, self._free)
        if gpu_is_lost():
            # One reference too many keeps TensorRT's destructors from running, even at exit.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._held))
        self._graph = None
        self._inputs, self._outputs = [], []

    def _wait(self) -> None:
        make_current()
        call(driver.cuEventSynchronize, self._done)

    def _free(self) -> None:
        make_current()
        with suppress(CudaError, OutOfMemory):
            call(driver.cuStreamSynchronize, self._stream)
        self._held.close()

    def _enqueue(self) -> None:
        for host, address in [] if self.mapped else self._inputs:
            call(driver.cuMemcpyHtoDAsync, address, host.ctypes.data, host.nbytes, self._stream)
        self._work(int(self._stream))
        for host, address in [] if self.mapped else self._outputs:
            call(driver.cuMemcpyDtoHAsync, host.ctypes.data, address, host.nbytes, self._stream)

    def _allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> Buffer:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        flags = driver.CU_MEMHOSTALLOC_DEVICEMAP if self.mapped else 0
        pointer = int(call(driver.cuMemHostAlloc, size, flags))
        # Callers hold views of this memory, so it lasts until the last view goes.
        memory = (ctypes.c_uint8 * size).from_address(pointer)
        weakref.finalize(memory, _free_host, pointer).atexit = False
        host = np.frombuffer(memoryview(memory), dtype).reshape(shape)
        host.fill(0)
        if self.mapped:
            return Buffer(host, int(call(driver.cuMemHostGetDevicePointer, pointer, 0)))
        address = call(driver.cuMemAlloc, size)
        self._held.callback(driver.cuMemFree, address)
        return Buffer(host, int(address))


def _free_host(pointer: int) -> None:
    def free() -> None:
        make_current()
        call(driver.cuMemFreeHost, pointer)  # waits for the GPU

    with suppress(UavdetError):
        run_within(SET_UP_LIMIT_S, free)
