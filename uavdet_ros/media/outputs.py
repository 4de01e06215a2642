"""Checking where results will go, before the work that makes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from uavdet_ros.errors import UavdetError

# How the results of `detect` and `eval`, and the reports, begin. No command reads them as data.
_RESULT_OPENINGS = (b'{"source": ', b'{"ap": ', b"<!doctype html>")


def check_output_file(path: Path | None, *inputs: Path | str | None) -> None:
    """A file that the user names is replaced, unless it is one of the command's inputs.

    A folder among `inputs` stands for all the files in it, at any depth and through links,
    except an earlier result of ours. Another output may be among them, and need not exist.
    """
    if path is None:
        return
    # Replacing a link, such as /dev/stdout, would not write to what it points at.
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise UavdetError(f"{path} is not an ordinary file; name a file to write")
    others = [os.path.expanduser(other) for other in inputs if other]  # noqa: PTH111
    if path.exists():
        status = path.stat()
        files = others if _is_result(path) else _with_contents(others)
        clashes = any(_is_same(status, file) for file in files)
    else:
        clashes = os.path.realpath(path) in map(os.path.realpath, others)
    if clashes:
        raise UavdetError(f"{path} is also an input or another output; name another file")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UavdetError(f"cannot write {path}: {folder} is not a writable folder; name another")


def _is_result(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(256).lstrip().lower().startswith(_RESULT_OPENINGS)


def _is_same(status: os.stat_result, file: str) -> bool:
    """By identity, not name: a memory card ignores letter case."""
    return os.access(file, os.F_OK) and os.path.samestat(status, Path(file).stat())


def _with_contents(paths: list[str]) -> Iterator[str]:
    seen = set()
    for path in paths:
        yield path
        for folder, folders, files in os.walk(path, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
            else:
                seen.add(real)
                yield from (f"{folder}/{name}" for name in files)


def partial_path(path: Path) -> Path:
    """The name under which an unfinished result is kept: `a.json` gives `a.partial.json`."""
    return path.with_name(f"{path.stem}.partial{path.suffix}")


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
