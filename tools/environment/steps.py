"""Set-up steps that are skipped when done, and done again after an interruption."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STATE = ROOT / ".run"
REQUIREMENTS = ROOT / "requirements"


class SetupError(Exception):
    """Set-up cannot go on. The message names the cause and the remedy."""


def hold_lock(path: Path) -> None:
    """Wait for other set-ups. Children inherit the lock, so an orphaned one is waited for too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR)
    os.set_inheritable(descriptor, True)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print("set-up: waiting for another ./run", flush=True)
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def step(stamp: Path, title: str, inputs: Iterable[Path | str], work: Callable[[], None]) -> str:
    """Do `work` unless it last finished with these files and values. Returns their digest."""
    digest = hashlib.sha256(bytes(ROOT))
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else item.encode())
    key = digest.hexdigest()
    if not (stamp.exists() and stamp.read_text() == key):
        print(f"set-up: {title}", flush=True)
        stamp.unlink(missing_ok=True)
        work()
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.write_text(key)
    return key


def optionally(name: str, set_up: Callable[[], None]) -> None:
    """Set up a program that not every command needs, so that a failure does not stop ./run."""
    try:
        set_up()
    except (SetupError, OSError) as error:
        print(f"set-up: {name} is left out: {error}")
    except KeyboardInterrupt:
        print("set-up: interrupted; the next ./run finishes it")
        raise SystemExit(130) from None


def call(*command: Path | str, env: Mapping[str, str] | None = None) -> str:
    """Run a program and return its standard output. All that it printed is shown if it fails."""
    done = subprocess.run(
        command,
        env={**os.environ, **(env or {})},
        cwd=STATE,
        capture_output=True,
        text=True,
        errors="replace",
        close_fds=False,
    )
    if done.returncode:
        raise SetupError(
            f"{Path(command[0]).name} failed. Mend the cause below and run the command again.\n"
            f"{done.stdout}{done.stderr}".rstrip()
        )
    return done.stdout.strip()


def remove(path: Path) -> None:
    """Remove a file, link or folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def link(path: Path, target: Path) -> None:
    """Make `path` a symbolic link, whatever it was."""
    remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
