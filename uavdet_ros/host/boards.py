"""Board profiles: which model, input size and precision suit a computer."""

from dataclasses import asdict, dataclass
from pathlib import Path

import yaml

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.files import atomic_path
from uavdet_ros.host.system import Host
from uavdet_ros.model.catalogue import VARIANTS
from uavdet_ros.paths import data_dir, share_dir
from uavdet_ros.perception.detector import MAX_INPUT_SIZE, MIN_INPUT_SIZE

PRECISIONS = ("int8", "fp16", "fp32")  # each is safer than the one before
_MAX_PROFILE_BYTES = 2**16


@dataclass(frozen=True)
class Board:
    name: str
    description: str
    modules: list[str]  # Jetson module numbers
    variants: list[str]  # in order of preference
    input_size: int  # the longest side that the board should be given
    precision: str
    timed: str | None  # what `uavdet bench` measured; None if nobody has timed this profile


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


def save_board(board: Board) -> Path:
    path = saved_profile_path(board.name)
    values = {key: value for key, value in asdict(board).items() if key != "name"}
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
    keys = [key for key in Board.__annotations__ if key != "name"]
    if not isinstance(values, dict) or set(values) != set(keys):
        raise fault(f"must have exactly the keys {', '.join(keys)}")
    board = Board(name=path.stem, **values)
    variants, size = board.variants, board.input_size
    if not (isinstance(variants, list) and variants and all(v in VARIANTS for v in variants)):
        raise fault(f"needs a list of variants from {', '.join(VARIANTS)}")
    if not (isinstance(size, int) and MIN_INPUT_SIZE <= size <= MAX_INPUT_SIZE):
        raise fault(f"needs an input_size from {MIN_INPUT_SIZE} to {MAX_INPUT_SIZE}")
    if board.precision not in PRECISIONS:
        raise fault(f"needs a precision from {', '.join(PRECISIONS)}")
    return board
