"""Checking where results will go, before the work that makes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from uavdet_ros.errors import UavdetError


def check_output_file(path: Path | None, *inputs: Path | str | None) -> None:
    """A file that the user names is replaced, unless it is one of the command's inputs."""
    if path is None:
        return
    # Replacing a link, such as /dev/stdout, would not write to what it points at.
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise UavdetError(f"{path} is not an ordinary file; name a file to write")
    if any(other and os.path.realpath(other) == os.path.realpath(path) for other in inputs):
        raise UavdetError(f"{path} is also an input or another output; name another file")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UavdetError(f"cannot write {path}: {folder} is not a writable folder; name another")


def unused(path: Path) -> Path:
    """A file whose name the command chooses is never replaced."""
    if path.exists():
        raise UavdetError(f"{path} already exists; remove it, or name another folder")
    return path


def check_output_folder(path: Path | None) -> None:
    """A folder of results is never mixed with another run's."""
    if path and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UavdetError(f"{path} already exists and is not an empty folder; name a new one")
    check_output_file(path and path / "result")


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to create, which becomes `path` only if the block succeeds.

    Half a data set would pass for a whole one.
    """
    check_output_folder(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).rename(path)
