"""Talking to the user. Results go to standard output; all else goes to standard error."""

import io
import os
import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track
from typer import Typer

from uavdet_ros.errors import GpuLost, UavdetError
from uavdet_ros.interrupts import Interrupted, raise_on_signals

T = TypeVar("T")


def console(stderr: bool = False) -> Console:
    """A console on which file and class names are printed as they are."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str) -> None:
    console(stderr=True).print(text, soft_wrap=True)


def with_progress(items: Iterable[T], total: int | None) -> Iterable[T]:
    """Show a bar while iterating, if standard error is a terminal."""
    screen = console(stderr=True)
    return track(items, "", total, console=screen, transient=True) if screen.is_terminal else items


class _Screen(io.FileIO):
    """Drops what cannot be shown, so that a terminal that has gone does not cost the results."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _forgiving(stream: io.TextIOWrapper) -> io.TextIOWrapper:
    screen = io.BufferedWriter(_Screen(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(screen, stream.encoding, stream.errors, line_buffering=True)


def run_app(app: Typer, name: str) -> None:
    """Run a command, ending with one line and status 1 on an error that users can act on.

    Ctrl-C, SIGTERM and SIGHUP raise Interrupted in it, and the status is then the signal's.
    """
    raise_on_signals()
    if sys.stdout is sys.__stdout__ and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
        if sys.stdout.isatty():
            sys.stdout = _forgiving(sys.stdout)
    if sys.stderr is sys.__stderr__ and isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr = _forgiving(sys.stderr)
    try:
        app(prog_name=name)
    except (UavdetError, OSError) as error:
        say(f"{name}: {error}")
        if isinstance(error, GpuLost):  # the driver's own clean-up could hang
            sys.stdout.flush()
            os._exit(1)
        raise SystemExit(1) from None
    except SystemExit as end:
        cause: BaseException | None = end
        while cause and not isinstance(cause, Interrupted):  # Typer gives them all one status
            cause = cause.__context__
        if not isinstance(cause, Interrupted):
            raise
        try:
            sys.stdout.flush()
        except OSError:  # or Python would try again as it ends, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(cause.status) from None
