"""Where engines are kept. Anything in here can be deleted, and is then built again."""

import fcntl
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from uavdet_ros.host.boards import safer_precisions
from uavdet_ros.paths import cache_dir
from uavdet_ros.perception.tiling import InputShape

# Raise this when graphs.py, quantisation.py or builder.py changes what an engine computes.
_RECIPE = 2


@dataclass(frozen=True)
class EngineCache:
    """One model's engines, for the TensorRT and GPU that `folder` is named after."""

    folder: Path
    model_sha256: str

    @classmethod
    def here(cls, model_sha256: str) -> "EngineCache":
        import tensorrt as trt

        from uavdet_ros.backends.tensor_rt.cuda import find_gpu

        gpu = find_gpu()
        name = f"{trt.__version__}-{gpu.name}-sm{gpu.compute_capability}x{gpu.multiprocessors}"
        return cls(cache_dir() / "engines" / re.sub(r"[^\w.-]+", "_", name), model_sha256)

    @property
    def timings(self) -> Path:
        return self.folder / "timings"

    def engine(self, shape: InputShape, precision: str) -> Path:
        return self.folder / f"{self._prefix}-{shape}-{precision}.engine"

    def refusal(self, shape: InputShape, precision: str) -> Path:
        """Says why a safer precision stands in, so that no start waits for the same failure."""
        return self.engine(shape, precision).with_suffix(".refused")

    def standing_precision(self, shape: InputShape, precision: str) -> str:
        """Return the precision asked for, or the one that has replaced it."""
        ladder = safer_precisions(precision)
        return next((p for p in ladder if not self.refusal(shape, p).exists()), ladder[-1])

    def shapes(self, precision: str) -> list[InputShape]:
        """Return the shapes for which that precision needs no build, the latest first."""
        paths = sorted(
            self.folder.glob(f"{self._prefix}-*.engine"), key=lambda p: -p.stat().st_mtime
        )
        sizes = filter(None, (re.search(r"-(\d+)x(\d+)(?:x(\d+))?-", path.name) for path in paths))
        shapes = (InputShape(int(size[2]), int(size[1]), int(size[3] or 1)) for size in sizes)
        return [
            shape
            for shape in dict.fromkeys(shapes)
            if self.engine(shape, self.standing_precision(shape, precision)).exists()
        ]

    @contextmanager
    def building(self, log: Callable[[str], None]) -> Iterator[None]:
        """Allow one build at a time: two would exhaust a Jetson, and spoil each other's timings."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                log("Waiting for another process to finish building an engine")
                fcntl.flock(lock, fcntl.LOCK_EX)
            for leftover in self.folder.glob(".*.partial*"):
                leftover.unlink()
            yield

    @property
    def _prefix(self) -> str:
        return f"{self.model_sha256[:16]}-r{_RECIPE}"
