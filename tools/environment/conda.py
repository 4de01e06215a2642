"""Programs from conda-forge."""

from __future__ import annotations

import shutil
from pathlib import Path

from environment.steps import SetupError, call, remove


def installer() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def create(prefix: Path, *arguments: str) -> None:
    """Make `prefix` afresh. The arguments are packages, and options for the installer."""
    program = installer()
    if program is None:
        raise SetupError("conda-forge's packages need micromamba, mamba or conda: install one")
    remove(prefix)
    channel = ("--override-channels", "--channel", "conda-forge")
    call(program, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *arguments)
