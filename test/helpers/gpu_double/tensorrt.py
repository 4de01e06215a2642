"""A double of TensorRT. Its engine is the ONNX graph itself, which ONNX Runtime runs on the
memory of the driver's double. Every public name here is checked against the real bindings."""

import enum
import os
import signal
import time
from pathlib import Path

import numpy as np
import onnx
from cuda.bindings import driver

from uavdet_ros.backends import onnx_runtime as _onnx_runtime

_setting = driver._setting
__version__ = _setting("version", "10.3.0")

DataType = enum.Enum("DataType", {"FLOAT": "float32", "INT32": "int32", "UINT8": "uint8"})
NetworkDefinitionCreationFlag = enum.IntEnum("Flag", {"STRONGLY_TYPED": 1})
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
BuilderFlag = enum.Enum("BuilderFlag", "TF32")


class ILogger:
    Severity = enum.Enum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE")


class IProgressMonitor:
    pass


def _precision(graph):
    if any(node.op_type == "QuantizeLinear" for node in graph.graph.node):
        return "int8"
    halved = any(t.data_type == onnx.TensorProto.FLOAT16 for t in graph.graph.initializer)
    return "fp16" if halved else "fp32"


class OnnxParser:
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network.append(model)
        return True


class ITimingCache:
    def __init__(self, stored):
        self._stored = stored

    def serialize(self):
        return self._stored


class IBuilderConfig:
    progress_monitor = None

    def set_memory_pool_limit(self, pool, size):
        self._workspace = size

    def clear_flag(self, flag):
        pass

    def create_timing_cache(self, stored):
        return ITimingCache(stored)

    def set_timing_cache(self, cache, ignore_mismatch):
        self._timings = cache
        return True


class Builder:
    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags):
        assert flags == 2
        return []

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        assert config._workspace <= 2**29, "an eighth of the board's memory"
        precision = _precision(onnx.load_model_from_string(network[0]))
        with Path(_setting("builds")).open("a") as builds:
            builds.write(
                f"{precision} {os.getpid()} {len(config._timings._stored)} {config._workspace}\n"
            )
        config._timings._stored += b"+"
        config.progress_monitor.phase_start("Timing tactics", None, 7)
        config.progress_monitor.step_complete("Timing tactics", 2)
        while _setting("hold") and Path(_setting("hold")).exists():
            time.sleep(0.02)
        config.progress_monitor.phase_finish("Timing tactics")

        fault = _setting(precision)
        if config._workspace > _setting("free_bytes", 2**40):
            fault = _setting("shortage")
        self._logger.log(ILogger.Severity.INFO, "Detected 1 inputs")
        if fault == "bad_alloc":
            print("terminate called after throwing an instance of 'std::bad_alloc'", flush=True)
        if fault in ("bad_alloc", "crash"):
            os._exit(134)
        if fault == "MemoryError":
            raise MemoryError
        if fault == "no_memory":
            self._logger.log(
                ILogger.Severity.WARNING, "Skipping tactic 3 due to insufficient memory"
            )
            self._logger.log(ILogger.Severity.ERROR, "Could not find any implementation")
            return None
        if fault in ("SIGKILL", "SIGINT", "SIGHUP"):
            signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
            os.kill(os.getpid(), getattr(signal, fault))
        if fault == "unbuildable":
            self._logger.log(ILogger.Severity.WARNING, "Something harmless")
            self._logger.log(ILogger.Severity.ERROR, "Could not find any\nimplementation")
            self._logger.log(ILogger.Severity.ERROR, "A consequence")
            return None
        return network[0]


class Runtime:
    def __init__(self, logger):
        self._logger = logger

    def deserialize_cuda_engine(self, serialised):
        assert driver._has_context()
        driver._wait_for_gpu()
        for warning in _setting("warnings", []):
            self._logger.log(ILogger.Severity.WARNING, warning)
        if (errors := _setting("load_errors")) is not None or driver._fault():
            for error in errors or []:
                self._logger.log(ILogger.Severity.ERROR, error)
            return None
        if serialised.startswith(b"stale"):
            self._logger.log(ILogger.Severity.ERROR, "The engine plan file is not compatible")
            return None
        return ICudaEngine(onnx.load_model_from_string(serialised), self._logger)


class ICudaEngine:
    def __init__(self, graph, logger):
        self._logger = logger
        self._precision = _precision(graph)
        self._session = _onnx_runtime.open_session(graph)
        values = [*self._session.get_outputs(), *self._session.get_inputs()]
        self._tensors = {value.name: value for value in values}
        self.num_io_tensors = len(values)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_dtype(self, name):
        return DataType[self._tensors[name].type[len("tensor(") : -1].upper()]

    def create_execution_context(self):
        if _setting("no_context"):
            self._logger.log(ILogger.Severity.ERROR, "OutOfMemory")
            return None
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine = engine
        self._addresses = {}

    def set_tensor_address(self, name, address):
        assert type(address) is int
        self._addresses[name] = address
        return True

    def execute_async_v3(self, stream_handle):
        assert driver._has_context()
        driver._calls.append("execute_async_v3")
        if driver._fault().startswith("CUDA_ERROR"):
            return False
        stream = driver._live[stream_handle]
        if stream.capture is not None and _setting("uncapturable"):
            stream.invalidated = True
            return False
        stream.enqueue(self._execute)
        return True

    def _tensor(self, name):
        shape = self._engine.get_tensor_shape(name)
        dtype = np.dtype(self._engine.get_tensor_dtype(name).value)
        memory = driver._device_bytes(self._addresses[name], np.prod(shape) * dtype.itemsize)
        return memory.view(dtype).reshape(shape)

    def _execute(self):
        session = self._engine._session
        names = [output.name for output in session.get_outputs()]
        maps = dict(zip(names, session.run(None, {"images": self._tensor("images")}), strict=True))
        if damage := _DAMAGE.get(_setting(self._engine._precision)):
            for level in range(len(names) // 3):
                coarsest = level == len(names) // 3 - 1
                damage(maps[f"logits_{level}"], maps[f"codes_{level}"], coarsest)
                maps[f"best_{level}"] = maps[f"logits_{level}"].max(axis=3)
        if _setting(self._engine._precision) == "no-best":
            maps["best_0"][:] = -30
        for name, values in maps.items():
            self._tensor(name)[:] = values


# Ways for an engine to be wrong: each changes one level's logits and box codes in place.
_DAMAGE = {
    "blind": lambda logits, codes, _: logits.fill(-30),
    "shifted": lambda logits, codes, _: np.add(codes, 4, out=codes),
    "odd-classes-dead": lambda logits, codes, _: logits[..., 1::2].fill(-30),
    "coarsest-level-dead": lambda logits, codes, coarsest: coarsest and logits.fill(0),
    "garbage-in-weak-cells": lambda logits, codes, _: np.copyto(
        codes, 9, where=logits.max(axis=3, keepdims=True) < np.sort(logits, axis=None)[-33]
    ),
    "batch-mixed-up": lambda logits, codes, _: np.copyto(logits, logits[:1].copy()),
}
