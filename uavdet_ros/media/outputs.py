"""Checking where results will go, before the work that makes them."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from uavdet_ros.errors import UavdetError

# How the results of `detect`, `eval` and `doctor` begin. No command reads them as data.
_RESULT_OPENINGS = (b'{"source": ', b'{"ap": ', b'{\n  "board": ', b"<!doctype html>")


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
        files = others if _is_result(path) else _with_contents(others)
        clashes = _identity(str(path)) in map(_identity, files)
    else:
        clashes = os.path.realpath(path) in map(os.path.realpath, others)
    if clashes:
        raise UavdetError(f"{path} is also an input or another output; name another file")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UavdetError(f"cannot write {path}: {folder} is not a writable folder; name another")


def check_output_files(paths: Sequence[Path | None], inputs: Sequence[Path | str | None]) -> None:
    """Check many outputs, and their partial names, against the inputs and against each other."""
    files = [each for path in paths if path for each in (path, partial_path(path))]
    real = Counter(os.path.realpath(path) for path in (*files, *filter(None, inputs)))
    known = {_identity(os.fspath(path)) for path in inputs if path} - {None}
    for file in files:
        # Comparing every output with every input would take minutes for a survey's stills.
        clashes = real[os.path.realpath(file)] > 1 or _identity(str(file)) in known
        check_output_file(file, file if clashes else None)


def check_text_output(path: Path | None, *other_outputs: Path | None) -> None:
    """It replaces only text: in `--json *.jpg`, the shell makes the first image the output."""
    for other in filter(None, other_outputs):
        if path and other.resolve().is_relative_to(path.resolve()):
            raise UavdetError(f"{path} cannot be both a file and the folder of {other}; rename one")
    if path and path.is_file():
        with path.open("rb") as file:
            if b"\0" in file.read(4096):
                raise UavdetError(
                    f"{path} exists and is not text, so it is not replaced; name another file"
                )


def _is_result(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(256).lstrip().lower().startswith(_RESULT_OPENINGS)


def _identity(file: str) -> tuple[int, int] | None:
    """Names do not tell whether two files are one: a memory card ignores letter case."""
    if not os.access(file, os.F_OK):
        return None
    status = Path(file).stat()
    return status.st_dev, status.st_ino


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
    return path.parent / f"{path.stem}.partial{path.suffix}"


def unused(path: Path) -> Path:
    """A file whose name the command chooses is never replaced."""
    if path.exists():
        raise UavdetError(f"{path} already exists; remove it, or name another folder")
    return path


def check_output_folder(path: Path | None, *other_outputs: Path | None) -> None:
    """A folder of results is never mixed with another run's, or with other outputs."""
    for other in filter(None, other_outputs):
        if path and other.resolve().is_relative_to(path.resolve()):
            raise UavdetError(f"{path} is written as a whole; name a place outside it for {other}")
    if path and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UavdetError(f"{path} already exists and is not an empty folder; name a new one")
    check_output_file(path and path / "result")


def partial_folders(path: Path | None) -> list[Path]:
    """What unfinished runs of `whole_folder` have left in this folder's place."""
    if path is None:
        return []
    path = path.resolve()
    return [*path.parent.glob(f"{glob.escape(path.name)}.partial*")]


@contextmanager
def whole_folder(
    path: Path, is_whole: Callable[[], bool] = lambda: True, tell: Callable[[str], None] = print
) -> Iterator[Path]:
    """Yield a folder to create, which becomes `path` only if the block succeeds.

    Half a data set would pass for a whole one. So if the block was stopped early, as `is_whole`
    says, the folder becomes `NAME.partial`, or `NAME.partial-2` and so on.
    """
    check_output_folder(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        folder = Path(scratch, path.name)
        yield folder
        if not is_whole():
            if not any(file.is_file() for file in folder.rglob("*")):
                return
            suffixes = (f".partial-{n}" if n > 1 else ".partial" for n in count(1))
            names = (path.with_name(folder.name + suffix) for suffix in suffixes)
            path = next(name for name in names if not os.path.lexists(name))
            tell(f"The results so far are in {path}")
        folder.rename(path)
