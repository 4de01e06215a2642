"""Buffers, a stream and a captured graph on the CUDA driver. Knows nothing of TensorRT."""

import ctypes
import math
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver
from numpy.typing import DTypeLike, NDArray

from uavdet_ros.errors import UavdetError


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
    """Return a driver function's result, or raise CudaError."""
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        remedy = (
            "close other programs or lower input_size"
            if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY
            else "check the GPU with `uavdet doctor`"
        )
        raise CudaError(f"{function.__name__} failed with {status.name}; {remedy}")
    return results[0] if results else None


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
        self._device = call(driver.cuDeviceGet, 0)
        # TensorRT works in the primary context, so its memory and ours must be there too.
        self._context = call(driver.cuDevicePrimaryCtxRetain, self._device)
        with ExitStack() as held:
            held.callback(driver.cuDevicePrimaryCtxRelease, self._device)
            self.make_current()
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

    def make_current(self) -> None:
        """A context is current per thread, and the node runs on another than it loads on."""
        call(driver.cuCtxSetCurrent, self._context)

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
            complete = True
        except UavdetError:
            complete = False
        finally:
            status, graph = driver.cuStreamEndCapture(self._stream)
        if status == driver.CUresult.CUDA_SUCCESS:
            try:
                if complete:
                    self._graph = call(driver.cuGraphInstantiate, graph, 0)
                    self._held.callback(driver.cuGraphExecDestroy, self._graph)
            finally:
                driver.cuGraphDestroy(graph)
        self.run()

    def run(self) -> None:
        """Return when the outputs' host arrays hold the result for the inputs' host arrays."""
        self.make_current()
        if self._graph is None:
            self._enqueue()
        else:
            call(driver.cuGraphLaunch, self._graph, self._stream)
        call(driver.cuEventRecord, self._done, self._stream)
        call(driver.cuEventSynchronize, self._done)

    def on_close(self, release: Callable[[], None]) -> None:
        """Have `release` called while the context is alive, after the graph has been destroyed."""
        self._held.callback(release)

    def close(self) -> None:
        """Free everything, whatever state the GPU is in. A second call does nothing."""
        if self._context is not None:
            driver.cuCtxSetCurrent(self._context)
            driver.cuStreamSynchronize(self._stream)
            self._held.close()
            self._context = self._graph = None
            self._inputs, self._outputs = [], []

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
        # Callers hold views of this memory, so it and its context last until the last view goes.
        memory = (ctypes.c_uint8 * size).from_address(pointer)
        context = call(driver.cuDevicePrimaryCtxRetain, self._device)
        weakref.finalize(memory, _free_host, pointer, context, self._device).atexit = False
        host = np.frombuffer(memoryview(memory), dtype).reshape(shape)
        host.fill(0)
        if self.mapped:
            return Buffer(host, int(call(driver.cuMemHostGetDevicePointer, pointer, 0)))
        address = call(driver.cuMemAlloc, size)
        self._held.callback(driver.cuMemFree, address)
        return Buffer(host, int(address))


def _free_host(pointer: int, context: Any, device: Any) -> None:
    driver.cuCtxPushCurrent(context)
    driver.cuMemFreeHost(pointer)
    driver.cuCtxPopCurrent()
    driver.cuDevicePrimaryCtxRelease(device)
