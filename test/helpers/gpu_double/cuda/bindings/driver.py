"""A strict double of the CUDA driver, with real memory.

Work on a stream happens only when someone waits for it. Device memory is apart from the host's
and starts as rubbish. Every access is bounds-checked, and calls need a current context.
"""

import ctypes
import enum
import functools
import json
import os
import threading
from pathlib import Path

import numpy as np


class CUresult(enum.IntEnum):
    CUDA_SUCCESS = 0
    CUDA_ERROR_OUT_OF_MEMORY = 2
    CUDA_ERROR_NO_DEVICE = 100
    CUDA_ERROR_INVALID_CONTEXT = 201
    CUDA_ERROR_ILLEGAL_ADDRESS = 700
    CUDA_ERROR_LAUNCH_TIMEOUT = 702
    CUDA_ERROR_LAUNCH_FAILED = 719
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED = 901


class CUdevice_attribute(enum.IntEnum):
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16
    CU_DEVICE_ATTRIBUTE_INTEGRATED = 18
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76


class CUstream_flags(enum.IntEnum):
    CU_STREAM_NON_BLOCKING = 1


class CUevent_flags(enum.IntEnum):
    CU_EVENT_BLOCKING_SYNC = 1
    CU_EVENT_DISABLE_TIMING = 2


class CUstreamCaptureMode(enum.IntEnum):
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1


CU_MEMHOSTALLOC_DEVICEMAP = 2

_live = {}  # by address or handle: all that has been created and not destroyed
_calls = []
_retained = []
_thread = threading.local()


def _setting(name, default=None):
    """Settings travel in the environment, so that they reach child processes."""
    return json.loads(os.environ.get("GPU_DOUBLE", "{}")).get(name, default)


def _fault():
    """Return what a test has written into the fault file; see `GpuDouble.fail`."""
    path = Path(_setting("fault_file", "/nonexistent"))
    return path.read_text() if path.exists() else ""


def _wait_for_gpu():
    if _fault() == "hang":
        threading.Event().wait()


class _Failure(Exception):
    pass


def _entry(needs_context=True):
    def decorate(function):
        @functools.wraps(function)
        def entry(*arguments):
            name = function.__name__
            _calls.append(name)
            if needs_context and not _has_context():
                return (CUresult.CUDA_ERROR_INVALID_CONTEXT, None)
            if needs_context and _fault().startswith("CUDA_ERROR"):
                return (CUresult[_fault()], None)
            if name == "cuGraphLaunch" and _fault() == "no_memory":
                return (CUresult.CUDA_ERROR_OUT_OF_MEMORY, None)
            if name.endswith(("Synchronize", "Destroy", "Free", "FreeHost")):
                _wait_for_gpu()
            if _setting("fail_call") == [name, _calls.count(name)]:
                return (CUresult.CUDA_ERROR_OUT_OF_MEMORY, None)
            try:
                return (CUresult.CUDA_SUCCESS, function(*arguments))
            except _Failure as failure:
                return (failure.args[0], None)

        return entry

    return decorate


def _has_context():
    return bool(_retained and getattr(_thread, "context", None))


def _create(thing):
    _live[id(thing)] = thing
    return id(thing)


class _Memory:
    def __init__(self, size, on_host, on_device):
        self.bytes = np.full(size, 0xAB, np.uint8)
        self.on_host, self.on_device = on_host, on_device
        _live[self.bytes.ctypes.data] = self


def _device_bytes(address, size):
    memory = _live[address]
    assert memory.on_device, "the GPU cannot reach this memory"
    assert size == memory.bytes.size, "the buffer has another size than the tensor"
    return memory.bytes


class _Stream:
    def __init__(self):
        self.pending, self.capture, self.invalidated = [], None, False

    def enqueue(self, work):
        (self.pending if self.capture is None else self.capture).append(work)

    def drain(self):
        while self.pending:
            self.pending.pop(0)()


@_entry(needs_context=False)
def cuInit(flags):
    if _setting("no_device"):
        raise _Failure(CUresult.CUDA_ERROR_NO_DEVICE)


@_entry(needs_context=False)
def cuDriverGetVersion():
    return _setting("driver_cuda", 12060)


@_entry(needs_context=False)
def cuDeviceGet(ordinal):
    return ordinal


@_entry(needs_context=False)
def cuDeviceGetAttribute(attribute, device):
    values = {16: _setting("multiprocessors", 8), 18: int(_setting("integrated", True))}
    return {**values, 75: 8, 76: 7}[attribute]


@_entry(needs_context=False)
def cuDeviceGetName(length, device):
    return b"Orin\0".ljust(length, b"\xff")


@_entry(needs_context=False)
def cuDeviceTotalMem(device):
    return 4 * 2**30


@_entry(needs_context=False)
def cuDevicePrimaryCtxRetain(device):
    _retained.append(device)
    return "primary"


@_entry(needs_context=False)
def cuCtxSetCurrent(context):
    _thread.context = context


@_entry()
def cuMemAlloc(size):
    return _Memory(size, on_host=False, on_device=True).bytes.ctypes.data


@_entry()
def cuMemHostAlloc(size, flags):
    mapped = bool(flags & CU_MEMHOSTALLOC_DEVICEMAP)
    return _Memory(size, on_host=True, on_device=mapped).bytes.ctypes.data


@_entry()
def cuMemHostGetDevicePointer(pointer, flags):
    assert _live[pointer].on_device
    return pointer


@_entry()
def cuMemFree(address):
    assert not _live.pop(address).on_host


@_entry()
def cuMemFreeHost(pointer):
    assert _live.pop(pointer).on_host


def _copy(target, source, size, stream, host, device):
    assert _live[host].on_host and _live[host].bytes.size == size
    _device_bytes(device, size)
    _live[stream].enqueue(lambda: ctypes.memmove(target, source, size))


@_entry()
def cuMemcpyHtoDAsync(target, source, size, stream):
    _copy(target, source, size, stream, host=source, device=target)


@_entry()
def cuMemcpyDtoHAsync(target, source, size, stream):
    _copy(target, source, size, stream, host=target, device=source)


@_entry()
def cuStreamCreate(flags):
    return _create(_Stream())


@_entry()
def cuStreamSynchronize(stream):
    _live[stream].drain()


@_entry()
def cuStreamDestroy(stream):
    del _live[stream]


@_entry()
def cuEventCreate(flags):
    return _create([])


@_entry()
def cuEventRecord(event, stream):
    assert _live[stream].capture is None
    _live[event][:] = [_live[stream]]


@_entry()
def cuEventSynchronize(event):
    for stream in _live[event]:
        stream.drain()


@_entry()
def cuEventDestroy(event):
    del _live[event]


@_entry()
def cuStreamBeginCapture(stream, mode):
    _live[stream].capture, _live[stream].invalidated = [], False


@_entry()
def cuStreamEndCapture(stream):
    work, _live[stream].capture = _live[stream].capture, None
    if _live[stream].invalidated:
        raise _Failure(CUresult.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    return _create(work)


@_entry()
def cuGraphInstantiate(graph, flags):
    return _create(list(_live[graph]))


@_entry()
def cuGraphLaunch(executable, stream):
    for work in _live[executable]:
        _live[stream].enqueue(work)


@_entry()
def cuGraphDestroy(graph):
    del _live[graph]


@_entry()
def cuGraphExecDestroy(executable):
    del _live[executable]
