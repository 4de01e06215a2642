"""Finds an engine in the cache or has one built, falling back to safer precisions."""

from collections.abc import Callable

from uavdet_ros.backends.tensor_rt.cache import EngineCache
from uavdet_ros.backends.tensor_rt.child import BuildFailed, build_in_child
from uavdet_ros.backends.tensor_rt.engine import BadEngine, Engine
from uavdet_ros.errors import UavdetError
from uavdet_ros.files import read_sealed
from uavdet_ros.host.boards import safer_precisions
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.tiling import InputShape


class EngineStore:
    """Gives engines for one model and one wanted precision, each with the precision that it has."""

    def __init__(self, model: ModelFile, precision: str, log: Callable[[str], None]) -> None:
        self.cache = EngineCache.here(model.sha256)
        self._model = model
        self._precision = precision
        self._log = log

    def load(self, shape: InputShape) -> tuple[Engine, str] | None:
        """Return a cached engine, or None if there is no sound one. This never builds."""
        precision = self.cache.standing_precision(shape, self._precision)
        path = self.cache.engine(shape, precision)
        if not path.exists():
            return None
        try:
            engine = self._open(shape, precision)
        except BadEngine as error:
            self._log(f"Not using {path}: {error}")
            return None
        if precision != self._precision:
            reason = self.cache.refusal(shape, self._precision).read_text(errors="replace")
            self._log(
                f"Using {precision}, as {self._precision} was refused: {reason}; "
                "`uavdet build` tries again"
            )
        return engine, precision

    def obtain(self, shape: InputShape, retry_refused: bool = False) -> tuple[Engine, str]:
        """Return a cached engine, or else build one."""
        retry = retry_refused and self.cache.refusal(shape, self._precision).exists()
        if not retry and (cached := self.load(shape)):
            return cached
        try:
            with self.cache.building(self._log):
                # Another process may have settled this very engine while it held the lock.
                standing = self.cache.standing_precision(shape, self._precision)
                return self._build(shape, self._precision if retry else standing)
        except OSError as error:
            raise UavdetError(
                f"cannot keep engines in {self.cache.folder} ({error.strerror}); "
                "set XDG_CACHE_HOME to a writable folder"
            ) from error

    def _build(self, shape: InputShape, first: str) -> tuple[Engine, str]:
        failures: dict[str, BuildFailed] = {}
        for precision in safer_precisions(first):
            try:
                engine = self._open_or_build(shape, precision)
            except BuildFailed as error:
                self._log(f"Refused the {precision} engine: {error}")
                failures[precision] = error
                continue
            # Recorded only now: when every precision fails, the cause may well pass.
            self.cache.refusal(shape, precision).unlink(missing_ok=True)
            for refused, failure in failures.items():
                self.cache.refusal(shape, refused).write_text(str(failure))
            return engine, precision
        raise UavdetError(
            f"no TensorRT engine could be made for {self._model.path}: {failures[first]}; "
            "free some memory, lower input_size or choose another model"
        )

    def _open_or_build(self, shape: InputShape, precision: str) -> Engine:
        try:
            return self._open(shape, precision)
        except BadEngine:
            self.cache.engine(shape, precision).unlink(missing_ok=True)
        build_in_child(self.cache, self._model, shape, precision, self._log)
        return self._open(shape, precision)

    def _open(self, shape: InputShape, precision: str) -> Engine:
        serialised = read_sealed(self.cache.engine(shape, precision))
        if serialised is None:
            raise BadEngine("it is damaged, or was built for something else")
        return Engine(serialised, shape)
