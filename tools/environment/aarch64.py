"""Install JetPack 6's Python and wheels for aarch64, to be run under qemu.

The tests that need them run `python -m environment.aarch64`.
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

from environment import conda, packages
from environment.steps import REQUIREMENTS, STATE, SetupError, hold_lock, remove, step

HOME = STATE / "aarch64"
PYTHON, WHEELS, ABORTING_WHEELS = HOME / "python", HOME / "wheels", HOME / "aborting-wheels"
GLIBC = PYTHON / "aarch64-conda-linux-gnu/sysroot/lib64"
# conda-forge's nearest glibc to Ubuntu 22.04's 2.35.
_CONDA = ("--platform", "linux-aarch64", "python=3.10", "sysroot_linux-aarch64=2.34", "libstdcxx")
_BOARD = ("--python-version", "3.10", "--python-platform", "aarch64-manylinux_2_34")


def _unpack(locks: list[Path], target: Path) -> None:
    remove(target)
    options = ("--require-hashes", "--python", sys.executable, "--target", target)
    packages.uv("pip", "sync", *options, *_BOARD, *locks)


def main() -> None:
    hold_lock(STATE / "aarch64.lock")
    step(HOME / "done/python", "Python for aarch64", _CONDA, partial(conda.create, PYTHON, *_CONDA))
    wanted = {WHEELS: ["jetpack", "jetson"], ABORTING_WHEELS: ["aborting-onnxruntime"]}
    for target, names in wanted.items():
        locks = [REQUIREMENTS / f"{name}.txt" for name in names]
        title = f"aarch64 wheels ({', '.join(names)})"
        step(HOME / "done" / target.name, title, locks, partial(_unpack, locks, target))


if __name__ == "__main__":
    try:
        main()
    except (SetupError, OSError) as error:
        sys.exit(f"set-up: {error}")
