"""Install Gazebo from conda-forge, unless the machine has one: python3 -m environment.gazebo.

Where it cannot, the command that needs Gazebo says so.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys

from environment import conda
from environment.steps import ROOT, STATE, hold_lock, optionally, step

PREFIX = STATE / "gazebo"
# Harmonic, Jazzy's partner. The bindings are Ionic's, which speak the same protocol.
PACKAGES = ("gz-sim8=8.10", "gz-transport14-python=14.1", "gz-msgs11-python=11.1", "python=3.11")


def has_its_own() -> bool:
    """Whether there is a Gazebo that the user chose, or one on PATH with Python bindings."""
    if os.environ.get("UAVDET_GAZEBO", str(PREFIX)) != str(PREFIX):
        return True
    probe = "from uavdet_ros.simulation.gazebo import client_command; client_command()"
    return bool(shutil.which("gz")) and not (
        subprocess.run([sys.executable, "-c", probe], cwd=ROOT, capture_output=True).returncode
    )


def main() -> None:
    if not conda.installer() or (not PREFIX.exists() and has_its_own()):
        return
    hold_lock(STATE / "gazebo.lock")
    step(PREFIX / "done", "Gazebo (3 GB)", PACKAGES, lambda: conda.create(PREFIX, *PACKAGES))


optionally("Gazebo", main)
