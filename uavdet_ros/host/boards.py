"""Board profiles: which model, input size and precision suit a computer in its power mode."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.files import atomic_path
from uavdet_ros.host.power import budget_w, is_no_slower
from uavdet_ros.host.system import Host
from uavdet_ros.model.catalogue import model_names
from uavdet_ros.paths import data_dir, share_dir
from uavdet_ros.perception.detector import MAX_INPUT_SIZE, MIN_INPUT_SIZE

PRECISIONS = ("int8", "fp16", "fp32")  # each is safer than the one before
_MAX_PROFILE_BYTES = 2**16
_KEYS = ("description", "modules", "variants", "input_size", "precision", "timed")
_OPTIONAL_KEYS = ("power_mode", "up_to_watts")


@dataclass(frozen=True)
class Board:
    name: str
    description: str
    modules: list[str]  # Jetson module numbers
    variants: list[str]  # in order of preference
    input_size: int  # the longest side that the board should be given
    precision: str  # or auto: INT8 where the model is known to lose little by it
    timed: str | None  # what `uavdet bench` measured; None if nobody has timed this profile
    power_mode: str | None = None  # the one that it was timed in
    # The variants and input_size for power modes of at most so many watts.
    up_to_watts: dict[float, dict[str, Any]] = field(default_factory=dict)

    def within(self, watts: float) -> "Board":
        limits = [limit for limit in self.up_to_watts if watts <= limit]
        return replace(self, up_to_watts={}, **(self.up_to_watts[min(limits)] if limits else {}))


def safer_precisions(precision: str) -> tuple[str, ...]:
    """Return this precision, then those to fall back on."""
    return PRECISIONS[PRECISIONS.index(precision) :]


def board_names() -> list[str]:
    return sorted(path.stem for path in _shipped_folder().glob("*.yaml"))


def saved_profile_path(name: str) -> Path:
    return data_dir() / "boards" / f"{name}.yaml"


def load_board(name: str) -> Board:
    """Return the user's saved profile of that name if there is one, else the shipped one."""
    if name not in board_names():
        raise UavdetError(f"there is no board {name!r}; choose from {', '.join(board_names())}")
    saved = saved_profile_path(name)
    return _read(saved) if saved.is_file() else _shipped(name)


def board_in_mode(name: str, mode: str | None) -> tuple[Board, str | None]:
    """Return the profile to use in a power mode, and a warning if a saved one had to be lowered."""
    board = load_board(name).within(budget_w(mode))
    if board.power_mode is None or is_no_slower(mode, than=board.power_mode):
        return board, None
    shipped = _shipped(name).within(budget_w(mode))
    lowered = replace(
        shipped,
        variants=[each for each in board.variants if each in shipped.variants] or shipped.variants,
        input_size=min(board.input_size, shipped.input_size),
        precision=board.precision,
    )
    return lowered, (
        f"the saved profile was timed in the power mode {board.power_mode}, so in {mode} it is "
        "limited to the shipped one; run `uavdet bench --rate HZ --save` in this mode"
    )


def save_board(board: Board) -> Path:
    path = saved_profile_path(board.name)
    values = {
        key: value
        for key, value in asdict(board).items()
        if key in _KEYS or (key in _OPTIONAL_KEYS and value)
    }
    with atomic_path(path) as partial:
        partial.write_text(yaml.safe_dump(values, sort_keys=False, default_flow_style=None))
    return path


def detect_board(host: Host, uses_gpu: bool) -> str:
    """Return the name of the profile for a machine."""
    if not host.is_jetson:
        return "desktop-gpu" if uses_gpu else "cpu"
    matching = (name for name in board_names() if host.module in _shipped(name).modules)
    return next(matching, "jetson")


def _shipped_folder() -> Path:
    return share_dir() / "config" / "boards"


def _shipped(name: str) -> Board:
    return _read(_shipped_folder() / f"{name}.yaml")


def _read(path: Path) -> Board:
    def fault(cause: str) -> UavdetError:
        return UavdetError(f"the board profile {path} {cause}; correct or delete it")

    try:
        if path.stat().st_size > _MAX_PROFILE_BYTES:
            raise fault("is over the limit of 64 KiB")
        values = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError, ValueError, RecursionError) as error:
        raise fault(f"cannot be read ({one_line(error)})") from error
    if not (isinstance(values, dict) and set(values) - set(_OPTIONAL_KEYS) == set(_KEYS)):
        raise fault(
            f"must have the keys {', '.join(_KEYS)}, and may have {', '.join(_OPTIONAL_KEYS)}"
        )
    board = Board(name=path.stem, **values)
    if not isinstance(board.up_to_watts, dict) or not all(
        isinstance(watts, int | float)
        and watts > 0
        and isinstance(limits, dict)
        and set(limits) <= {"variants", "input_size"}
        for watts, limits in board.up_to_watts.items()
    ):
        raise fault("needs up_to_watts in the form {15: {variants: [uavdet-n], input_size: 960}}")
    for each in (board, *map(board.within, board.up_to_watts)):
        variants, size, names = each.variants, each.input_size, model_names()
        if not (isinstance(variants, list) and variants and all(v in names for v in variants)):
            raise fault(f"needs a list of variants from {', '.join(names)}")
        if not (isinstance(size, int) and MIN_INPUT_SIZE <= size <= MAX_INPUT_SIZE):
            raise fault(f"needs an input_size from {MIN_INPUT_SIZE} to {MAX_INPUT_SIZE}")
    if board.precision not in ("auto", *PRECISIONS):
        raise fault(f"needs a precision from auto, {', '.join(PRECISIONS)}")
    if not isinstance(board.power_mode, str | None):
        raise fault("needs a power_mode that is a name, such as 15W")
    return board
