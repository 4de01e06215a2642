"""Runs one engine, with its buffers bound once."""

from typing import Any

import numpy as np
import tensorrt as trt
from numpy.typing import NDArray

from uavdet_ros.backends.tensor_rt.cuda import SET_UP_LIMIT_S, GpuJob
from uavdet_ros.backends.tensor_rt.failures import BadEngine
from uavdet_ros.backends.tensor_rt.logger import LOGGER, started
from uavdet_ros.backends.tensor_rt.watchdog import raise_if_lost, run_within
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.signature import INPUT, map_names
from uavdet_ros.perception.backend import Level, to_levels
from uavdet_ros.perception.tiling import InputShape


class Engine:
    images: NDArray[np.uint8]

    def __init__(self, serialised: bytes, shape: tuple[int, ...], mapped: bool | None = None):
        self.shape = InputShape(*shape)
        self._runtime: Any = None
        self._engine: Any = None
        self._context: Any = None
        run_within(SET_UP_LIMIT_S, lambda: self._open(serialised, mapped))

    def run(self) -> list[Level]:
        self.job.run()
        return self._outputs

    def close(self) -> None:
        self.job.close()
        vars(self).pop("images", None)
        vars(self).pop("_outputs", None)

    def _open(self, serialised: bytes, mapped: bool | None) -> None:
        self.job = GpuJob(mapped)
        self.job.on_close(self._release)
        try:
            self._load(serialised)
            self._bind()
            self.job.prepare(self._enqueue)
        except BaseException:
            self.close()
            raise_if_lost()  # closing waits for the GPU, which shows what TensorRT's None hid
            raise
        if self.job.capture_failure:
            LOGGER.report(
                f"The engine for {self.shape} runs without a CUDA graph, which takes more CPU "
                f"time, as the capture failed: {self.job.capture_failure}"
            )

    def _load(self, serialised: bytes) -> None:
        self._runtime = started(trt.Runtime)
        self._engine = self._runtime.deserialize_cuda_engine(serialised)
        if self._engine is None:
            raise LOGGER.failure("load the engine")
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise LOGGER.failure("start the engine")

    def _bind(self) -> None:
        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        found = {
            name: (tuple(self._engine.get_tensor_shape(name)), self._engine.get_tensor_dtype(name))
            for name in names
        }
        outputs = map_names(len(names) // 3)
        shapes = {name: shape for name, (shape, _) in found.items()}
        # The buffers take the engine's own shapes, so it cannot write past them.
        if not (
            outputs
            and set(names) == {INPUT, *outputs}
            and found[INPUT] == ((self.shape.batch, *self.shape[:2], 3), trt.DataType.UINT8)
            and all(found[name][1] == trt.DataType.FLOAT for name in outputs)
            and all(min(shape) > 0 for shape in shapes.values())
        ):
            raise BadEngine(f"the engine's inputs or outputs differ from the model's ({found})")

        buffers = {name: self.job.add_output(shapes[name], np.float32) for name in outputs}
        buffers[INPUT] = self.job.add_input(shapes[INPUT], np.uint8)
        for name, buffer in buffers.items():
            if not self._context.set_tensor_address(name, buffer.address):
                raise UavdetError(f"TensorRT refuses the buffer for {name} ({LOGGER.cause()})")
        self.images = buffers[INPUT].host
        self._outputs = to_levels([buffers[name].host for name in outputs])

    def _enqueue(self, stream: int) -> None:
        LOGGER.forget()
        if not self._context.execute_async_v3(stream):
            raise LOGGER.failure("run the engine")

    def _release(self) -> None:
        # In this order: each must outlive the one before.
        self._context = None
        self._engine = None
        self._runtime = None
