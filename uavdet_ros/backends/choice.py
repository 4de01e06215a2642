"""From what the user asked for and what the machine is, to an open detector."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from platform import machine as architecture

from uavdet_ros.backends.tensor_rt.availability import unavailable_reason
from uavdet_ros.errors import UavdetError
from uavdet_ros.host.boards import (
    PRECISIONS,
    Board,
    board_in_mode,
    detect_board,
    safer_precisions,
)
from uavdet_ros.host.packages import require_working_onnxruntime
from uavdet_ros.host.power import power_mode
from uavdet_ros.host.system import Host
from uavdet_ros.model.catalogue import find_model, installed_models, replaces_shipped
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.backend import Backend
from uavdet_ros.perception.detector import MAX_INPUT_SIZE, MIN_INPUT_SIZE, Detector
from uavdet_ros.perception.overview import overview_size
from uavdet_ros.perception.tiling import NO_TILES, InputShape, Tiles

PRECISIONS_BY_BACKEND = {
    "tensorrt": PRECISIONS,
    "openvino": ("int8", "fp32"),
    "onnxruntime": ("fp32",),
}
BACKENDS = tuple(PRECISIONS_BY_BACKEND)
USUAL_CAMERA = (1920, 1080)
MAX_INT8_LOSS_AP = 0.5

Log = Callable[[str], None]
_LOGGER = logging.getLogger("uavdet")


@dataclass(frozen=True)
class Choice:
    """What the user asked for. An explicit value beats the board's profile."""

    variant: str = "auto"
    board: str = "auto"
    model: str = ""  # a file; it beats `variant`
    backend: str = "auto"
    precision: str = "auto"
    input_size: int = 0  # 0: the model's own, or the board's if that is smaller
    tiles: str = "none"  # or auto, or COLUMNSxROWS

    def __post_init__(self) -> None:
        for name, known in (("backend", BACKENDS), ("precision", PRECISIONS)):
            if (value := getattr(self, name)) not in ("auto", *known):
                raise UavdetError(
                    f"there is no {name} {value!r}; choose from auto, {', '.join(known)}"
                )
        if self.input_size != 0 and not MIN_INPUT_SIZE <= self.input_size <= MAX_INPUT_SIZE:
            raise UavdetError(
                f"input_size is {self.input_size}; give a long side from {MIN_INPUT_SIZE} to "
                f"{MAX_INPUT_SIZE} pixels, or 0 for the default"
            )
        Tiles.parse(self.tiles)


@dataclass(frozen=True)
class Plan:
    """A choice with nothing left open."""

    board: Board
    model: ModelFile
    backend: str
    precision: str
    input_size: int
    warning: str | None = None
    tiles: Tiles = NO_TILES
    threads: int = 0  # of a network on the CPU; 0: one for each core

    def shape(self, camera: tuple[int, int] = USUAL_CAMERA) -> InputShape:
        """Return the network's input for a camera's (width, height)."""
        grid = self.tiles.lay_out(*camera, self.input_size)
        return self.model.fitted(grid.input_shape(self.model.info.stride_multiple))

    def opening_shape(self, camera: tuple[int, int] = USUAL_CAMERA) -> InputShape:
        """Return the input to prepare before any frame has said whether `auto` will cut it."""
        return (self if self.tiles.grid else replace(self, tiles=NO_TILES)).shape(camera)

    @property
    def overview(self) -> "Plan | None":
        """The same for the small copy of the frame in which large objects are found, if any."""
        size = 0 if self.model.fixed_shape else overview_size(self.model.info, self.input_size)
        return replace(self, input_size=size, tiles=NO_TILES) if size else None

    def describe(self) -> str:
        return (
            f"{self.model.info.variant} ({self.model.path}) on board {self.board.name}: "
            f"{self.backend}, {self.precision}, input size {self.input_size}"
        ) + ("" if self.tiles == NO_TILES else f", tiles {self.tiles}")


def resolve(choice: Choice, host: Host | None = None) -> Plan:
    """Settle every `auto`. This reads the model file, but compiles and builds nothing."""
    host = host or Host.identify()
    require_working_onnxruntime(host)  # it is every backend's reference
    backend, idle_gpu = choose_backend(choice.backend, host)
    name = detect_board(host, backend == "tensorrt") if choice.board == "auto" else choice.board
    board, other_mode = board_in_mode(name, power_mode(host))
    model = ModelFile.load(_model_path(choice, board))
    replaced = None if choice.model else replaces_shipped(model.path)
    warning = ". ".join(filter(None, (idle_gpu, other_mode, replaced))) or None
    precision = _precision(choice.precision, board, backend, model)
    input_size = _input_size(choice, board, model)
    return Plan(board, model, backend, precision, input_size, warning, Tiles.parse(choice.tiles))


def open_plan(plan: Plan, log: Log, may_build: bool = True) -> Detector:
    """Return a detector that is ready for frames. A first TensorRT build takes minutes."""
    if plan.warning:
        log(plan.warning)
    with ExitStack() as on_failure:
        # The overview's engine comes first, so that whoever finds the main one has both.
        overview = _open_backend(plan.overview, log, may_build) if plan.overview else None
        if overview:
            on_failure.callback(overview.close)
        backend = _open_backend(plan, log, may_build)
        on_failure.pop_all()
    return Detector(backend, plan.model.info, plan.input_size, plan.tiles, overview)


def _open_backend(plan: Plan, log: Log, may_build: bool) -> Backend:
    if plan.backend == "tensorrt":
        from uavdet_ros.backends.tensor_rt.backend import TensorRtBackend

        return TensorRtBackend(plan.model, plan.precision, plan.opening_shape(), log, may_build)
    from uavdet_ros.backends.onnx_backend import OnnxRuntimeBackend
    from uavdet_ros.backends.open_vino.backend import OpenVinoBackend

    kind = OpenVinoBackend if plan.backend == "openvino" else OnnxRuntimeBackend
    backend = kind(plan.model, plan.precision, log, plan.threads)
    backend.input_buffer(*plan.opening_shape())  # a graph that cannot be used fails now
    return backend


def build_ahead(plan: Plan, camera: tuple[int, int], log: Log, repair: bool = True) -> Path:
    """Make sure of the engines for a camera's (width, height), and return the main one's file."""
    from uavdet_ros.backends.tensor_rt.store import EngineStore

    if plan.overview:
        build_ahead(plan.overview, camera, log, repair)
    store = EngineStore(plan.model, plan.precision, log)
    for shape in dict.fromkeys([plan.opening_shape(camera), plan.shape(camera)]):
        engine, precision = store.obtain(shape, repair)
        engine.close()
    return store.cache.engine(engine.shape, precision)


def open_detector(choice: Choice | None = None, log: Log = _LOGGER.warning) -> Detector:
    return open_plan(resolve(choice or Choice()), log)


def choose_backend(asked: str, host: Host) -> tuple[str, str | None]:
    """Return the backend's name, and a warning if a GPU is left idle."""
    has_openvino = find_spec("openvino") is not None
    if asked == "openvino" and not has_openvino:
        raise UavdetError("OpenVINO is not installed; run `pip install openvino`")
    if asked not in ("auto", "tensorrt"):
        return asked, None
    cause = unavailable_reason(host)
    if cause is None:
        return "tensorrt", None
    if asked == "tensorrt" or host.is_jetson:
        raise UavdetError(f"{cause}, or ask for the backend onnxruntime to run slowly on the CPU")
    backend = "openvino" if has_openvino and architecture() == "x86_64" else "onnxruntime"
    return backend, f"running on the CPU, because {cause}" if host.has_nvidia_driver else None


def preferred_variant(board: Board) -> str:
    """Return the board's first variant that is installed, or else its last resort."""
    installed = installed_models()
    return next((name for name in board.variants if name in installed), board.variants[-1])


def _model_path(choice: Choice, board: Board) -> Path:
    if choice.model:
        return Path(choice.model)
    return find_model(preferred_variant(board) if choice.variant == "auto" else choice.variant)


def _precision(asked: str, board: Board, backend: str, model: ModelFile) -> str:
    offered = PRECISIONS_BY_BACKEND[backend]
    usable = [name for name in offered if name != "int8" or model.info.int8_ranges]
    if asked == "auto":
        fastest, loss = board.precision, model.info.int8_loss_ap
        if fastest == "auto":  # TensorRT quantises other layers, so the loss does not hold for it
            is_close = backend == "openvino" and loss is not None and loss < MAX_INT8_LOSS_AP
            fastest = "int8" if is_close else "fp16"
        return next(name for name in safer_precisions(fastest) if name in usable)
    if asked not in usable:
        cause = (
            f"the model {model.path} has no INT8 ranges"
            if asked in offered
            else f"{backend} does not run {asked}"
        )
        raise UavdetError(f"{cause}; choose the precision {' or '.join(usable)}")
    return asked


def _input_size(choice: Choice, board: Board, model: ModelFile) -> int:
    if model.fixed_shape:
        if choice.input_size not in (0, max(model.fixed_shape)):
            raise UavdetError(
                f"the model {model.path} has the fixed input size {max(model.fixed_shape)}; leave "
                f"input_size out, or export it again for {choice.input_size}"
            )
        return max(model.fixed_shape)
    own = model.info.input_size
    return choice.input_size or (own if choice.model else min(own, board.input_size))
