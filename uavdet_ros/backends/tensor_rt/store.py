"""Finds an engine in the cache or has one built, falling back to safer precisions.

Nothing here deletes an engine. The builder replaces one, once its successor has passed the probe.
"""

from collections.abc import Callable

from uavdet_ros.backends.tensor_rt.cache import EngineCache
from uavdet_ros.backends.tensor_rt.child import build_in_child
from uavdet_ros.backends.tensor_rt.engine import Engine
from uavdet_ros.backends.tensor_rt.failures import BadEngine, OutOfMemory
from uavdet_ros.backends.tensor_rt.logger import LOGGER
from uavdet_ros.errors import GpuLost, UavdetError
from uavdet_ros.files import read_sealed
from uavdet_ros.host.boards import safer_precisions
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.tiling import InputShape


class UnusableEngine(UavdetError):
    """A stored engine does not load, and neither memory nor a lost GPU is known to be why."""


class EngineStore:
    """Gives engines for one model and one wanted precision, each with the precision that it has."""

    def __init__(self, model: ModelFile, precision: str, log: Callable[[str], None]) -> None:
        self.cache = EngineCache.here(model.sha256)
        self._model = model
        self._precision = precision
        self._log = log
        LOGGER.send_to(log)

    def load(self, shape: InputShape) -> tuple[Engine, str] | None:
        """Return the stored engine, or None if none was ever built. This never builds."""
        precision = self.cache.standing_precision(shape, self._precision)
        if not self.cache.engine(shape, precision).exists():
            return None
        engine = self._open(shape, precision)
        if precision != self._precision:
            reason = self.cache.refusal(shape, self._precision).read_text(errors="replace")
            self._log(
                f"Using {precision}, as {self._precision} was refused: {reason}; "
                "`uavdet build` tries again"
            )
        return engine, precision

    def obtain(self, shape: InputShape, repair: bool = False) -> tuple[Engine, str]:
        """Return the stored engine, or build the first one for this shape.

        A start that finds an engine may be a restart in the air, so only `repair` builds in place
        of one that does not load, or tries a refused precision again.
        """
        if not repair and (stored := self.load(shape)):
            return stored
        try:
            with self.cache.building(self._log):
                # Another process may have settled this very engine while it held the lock.
                if not repair and (stored := self.load(shape)):
                    return stored
                standing = self.cache.standing_precision(shape, self._precision)
                return self._build(shape, self._precision if repair else standing)
        except OSError as error:
            raise UavdetError(
                f"cannot keep engines in {self.cache.folder} ({error.strerror}); "
                "set XDG_CACHE_HOME to a writable folder"
            ) from error

    def _build(self, shape: InputShape, first: str) -> tuple[Engine, str]:
        refusals: dict[str, BadEngine] = {}
        for precision in safer_precisions(first):
            try:
                engine = self._open_or_build(shape, precision)
            except BadEngine as error:
                self._log(f"Refused the {precision} engine: {error}")
                refusals[precision] = error
                continue
            # Recorded only now: when every precision fails, the cause may well pass.
            self.cache.refusal(shape, precision).unlink(missing_ok=True)
            for refused, reason in refusals.items():
                self.cache.refusal(shape, refused).write_text(str(reason))
            return engine, precision
        raise UavdetError(
            f"no TensorRT engine could be made for {self._model.path}: {refusals[first]}; "
            "choose another model or input_size"
        )

    def _open_or_build(self, shape: InputShape, precision: str) -> Engine:
        if self.cache.engine(shape, precision).exists():
            try:
                return self._open(shape, precision)
            except UnusableEngine as error:
                self._log(str(error))
        build_in_child(self.cache, self._model, shape, precision, self._log)
        return self._open(shape, precision)

    def _open(self, shape: InputShape, precision: str) -> Engine:
        path = self.cache.engine(shape, precision)
        try:
            serialised = read_sealed(path)
            if serialised is None:
                raise BadEngine("it is damaged, or was built for something else")
            return Engine(serialised, shape)
        except (OutOfMemory, GpuLost):
            raise
        except UavdetError as error:
            raise UnusableEngine(
                f"cannot use {path}: {error}; `uavdet build`, with the launch's options and its "
                "camera, replaces it"
            ) from error
