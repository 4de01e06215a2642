"""What the CPU runtimes share: a network compiled and checked for each input shape in use.

They take one image at a time, because on a CPU a batch is slower and needs more memory.
"""

from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.backends import cpu_cache
from uavdet_ros.backends.probing import check_model, probe
from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.host.boards import safer_precisions
from uavdet_ros.memory import release_freed_memory
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.backend import Level

Network = Callable[[], list[Level]]
_SHAPES_KEPT = 4  # a folder of photographs alternates between a few; a camera has one
_PREPARING = Lock()  # so that, of several detectors, one compiles and the others find its work


class _Compiled(NamedTuple):
    images: NDArray[np.uint8]
    network: Network
    precision: str


_checked: set[str] = set()  # the overview's backend has the same model as the main one


def _check_once(model: ModelFile) -> None:
    if model.sha256 not in _checked:
        check_model(model)
        _checked.add(model.sha256)


class CpuBackend:
    """A fixed shape lets a runtime fold the shape arithmetic and plan its memory once."""

    name: str
    reads_bgr = False

    def __init__(
        self, model: ModelFile, precision: str, log: Callable[[str], None], threads: int = 0
    ) -> None:
        self.model = model
        self.threads = threads  # 0: one for each core
        self.precision = precision
        self._precisions = [each for each in safer_precisions(precision) if each != "fp16"]
        self._log = log
        self._fixed_shape = model.fixed_shape
        # In order of use: the current shape is last.
        self._compiled: dict[tuple[int, int], _Compiled] = {}

    @property
    def version(self) -> str:
        """The runtime's own."""
        raise NotImplementedError

    def compile(self, images: NDArray[np.uint8], precision: str) -> Network:
        """Return a function that runs the network on `images`, reading them in place."""
        raise NotImplementedError

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        shape = self._fixed_shape or (height, width)
        if shape not in self._compiled:
            with _PREPARING:
                self._compiled[shape] = self._prepare(shape)
        self._compiled[shape] = self._compiled.pop(shape)
        if len(self._compiled) > _SHAPES_KEPT:
            del self._compiled[next(iter(self._compiled))]
        self.precision = self._compiled[shape].precision
        return self._compiled[shape].images

    def run(self) -> list[Level]:
        return next(reversed(self._compiled.values())).network()

    def close(self) -> None:
        self._compiled.clear()

    def cache_entry(self, images: NDArray[np.uint8], precision: str) -> cpu_cache.Entry:
        return cpu_cache.Entry(self.name, self.version, self.model.sha256, images.shape, precision)

    def _prepare(self, shape: tuple[int, int]) -> _Compiled:
        """Return the first precision that passes the probe, now or at an earlier start."""
        images, size = np.zeros((1, *shape, 3), np.uint8), f"{shape[1]}x{shape[0]}"
        images = images[..., ::-1] if self.reads_bgr else images
        for precision in self._precisions:
            entry = self.cache_entry(images, precision)
            verdict = entry.read("verdict")  # empty: it passed
            if not verdict:
                network = self._compile(images, precision, size)
                if verdict is None:
                    _check_once(self.model)
                    verdict = (probe(self.model, images, network, precision) or "").encode()
                    entry.write("verdict", verdict)
                release_freed_memory()
                if not verdict:
                    return _Compiled(images, network, precision)
            refusal = f"{self.name} computes {size} wrongly in {precision}: {verdict.decode()}"
            if precision != self._precisions[-1]:
                self._log(f"Using a safer precision, as {refusal}")
        raise UavdetError(f"{refusal}; try another backend")

    def _compile(self, images: NDArray[np.uint8], precision: str, size: str) -> Network:
        try:
            return self.compile(images, precision)
        except UavdetError:
            raise
        except Exception as error:  # the runtimes' errors share no narrower base
            raise UavdetError(
                f"{self.name} cannot compile {self.model.path} for {size} "
                f"({one_line(error)}); export the model again, or try another backend"
            ) from error
