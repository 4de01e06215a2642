"""Talking to the user. Results go to standard output; all else goes to standard error."""

import io
import os
import signal
import sys
from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from typer import Typer

from uavdet_ros.errors import GpuLost, UavdetError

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


def run_app(app: Typer, name: str) -> None:
    """Run a command, ending with one line and status 1 on an error that users can act on."""
    # A service manager's stop then closes files as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
    try:
        app(prog_name=name)
    except (UavdetError, OSError) as error:
        say(f"{name}: {error}")
        if isinstance(error, GpuLost):  # the driver's own clean-up could hang
            sys.stdout.flush()
            os._exit(1)
        raise SystemExit(1) from None
