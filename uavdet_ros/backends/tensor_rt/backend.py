"""The TensorRT backend: runs the engine that suits the frame."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.backends.tensor_rt.engine import Engine
from uavdet_ros.backends.tensor_rt.store import EngineStore, UnusableEngine
from uavdet_ros.errors import GpuLost, UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.backend import Level
from uavdet_ros.perception.tiling import InputShape


class TensorRtBackend:
    """Builds only while it opens, and only if it finds no engine at all.

    A frame whose shape has no engine is fitted into another.
    """

    name = "tensorrt"

    def __init__(
        self,
        model: ModelFile,
        precision: str,
        shape: InputShape,
        log: Callable[[str], None],
        may_build: bool = True,
    ) -> None:
        self._store = EngineStore(model, precision, log)
        self._log = log
        self._model, self._asked = model, precision
        # The camera is not known yet, but an engine built ahead of flight says what it will be.
        built = [
            other
            for other in self._store.cache.shapes(precision)
            if other.long_side == shape.long_side and (shape.batch > 1 or other.batch == 1)
        ]
        if not (built or may_build):
            raise UavdetError(
                f"the engine for {shape} is missing; run `uavdet build` on the ground"
            )
        built.sort(key=lambda other: other != shape)
        self._first = self._load_any(built) if built else self._store.obtain(shape)
        self._engine, self.precision = self._first
        self._by_shape = {self._engine.shape: self._first}

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        shape = self._model.fitted(InputShape(height, width, batch))
        if shape not in self._by_shape:
            self._by_shape[shape] = self._engine_for(shape)
        self._engine, self.precision = self._by_shape[shape]
        return self._engine.images

    def run(self) -> list[Level]:
        return self._engine.run()

    def close(self) -> None:
        for engine, _ in self._by_shape.values():
            engine.close()

    def _load_any(self, shapes: list[InputShape]) -> tuple[Engine, str]:
        failures = []
        for shape in shapes:
            try:
                if stored := self._store.load(shape):
                    return stored
            except UnusableEngine as error:
                failures.append(str(error))
        raise UavdetError(
            failures[0] if failures else "the engine file is missing; run `uavdet build`"
        )

    def _engine_for(self, shape: InputShape) -> tuple[Engine, str]:
        """Return this shape's engine, or else the one for single images that is most like it."""
        singles = [
            other
            for other in self._store.cache.shapes(self._asked)
            if other.batch == 1 and other.long_side == self._first[0].shape.long_side
        ]
        singles.sort(key=lambda e: abs(math.log(e.width * shape.height / e.height / shape.width)))
        found = self._first
        for wanted in (shape, *singles[:1]):
            try:
                if stored := self._by_shape.get(wanted) or self._store.load(wanted):
                    found = self._by_shape[wanted] = stored
                    break
            except GpuLost:
                raise
            except UavdetError as error:  # no memory for a second engine is no reason to go blind
                self._log(str(error))
        if found[0].shape == shape:
            return found
        self._log(
            f"No engine takes {shape}, so these frames are fitted into {found[0].shape}; "
            "`uavdet build --camera WIDTHxHEIGHT`, with the same tiles, builds one for the next "
            "start"
        )
        return found
