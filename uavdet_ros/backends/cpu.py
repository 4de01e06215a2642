"""What the CPU runtimes share: a network compiled for each input shape in use."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.memory import release_freed_memory
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.backend import Candidates

Network = Callable[[float], Candidates]  # of the lowest score wanted
_SHAPES_KEPT = 4  # a folder of photographs alternates between a few; a camera has one


class CpuBackend:
    """A fixed shape lets a runtime fold the shape arithmetic and plan its memory once."""

    name: str

    def __init__(self, model: ModelFile, precision: str = "fp32") -> None:
        self.model = model
        self.precision = precision
        # In order of use: the current shape is last.
        self._compiled: dict[tuple[int, int], tuple[NDArray[np.uint8], Network]] = {}

    def compile(self, images: NDArray[np.uint8]) -> Network:
        """Return a function that runs the network on `images`, reading them in place."""
        raise NotImplementedError

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        shape = self.model.fixed_shape or (height, width)
        known = shape in self._compiled
        self._compiled[shape] = self._compiled.pop(shape) if known else self._prepare(shape)
        if len(self._compiled) > _SHAPES_KEPT:
            del self._compiled[next(iter(self._compiled))]
        return self._compiled[shape][0]

    def run(self, min_score: float = 0.0) -> Candidates:
        _, network = next(reversed(self._compiled.values()))
        return network(min_score)

    def close(self) -> None:
        self._compiled.clear()

    def _prepare(self, shape: tuple[int, int]) -> tuple[NDArray[np.uint8], Network]:
        images = np.zeros((1, *shape, 3), np.uint8)
        try:
            network = self.compile(images)
        except UavdetError:
            raise
        except Exception as error:  # the runtimes' errors share no narrower base
            raise UavdetError(
                f"{self.name} cannot compile {self.model.path} for {shape[1]}x{shape[0]} "
                f"({one_line(error)}); export the model again, or try another backend"
            ) from error
        release_freed_memory()
        return images, network
