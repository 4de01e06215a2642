"""Starts the process that builds an engine, and reports how it is getting on."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from uavdet_ros.backends.tensor_rt.cache import EngineCache
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.tiling import InputShape

PROGRESS = "uavdet progress: "
FAILURE = "uavdet failure: "
REPORT_EVERY_S = 10.0


class BuildFailed(UavdetError):
    """This precision gave no trustworthy engine. A safer one may."""


def build_in_child(
    cache: EngineCache,
    model: ModelFile,
    shape: InputShape,
    precision: str,
    log: Callable[[str], None],
) -> None:
    """Leave a checked engine in the cache, or raise."""
    title = f"{precision} engine for {shape}"
    log(f"Building the {title}. This happens once, and can take many minutes on a Jetson")
    transcript = cache.engine(shape, precision).with_suffix(".log")
    arguments = [model.path, model.sha256, *shape, precision]
    # The child must import what this process does, however this process found it.
    search_path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    started = time.monotonic()
    with (
        transcript.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=cache.folder,
            env={**os.environ, "PYTHONPATH": search_path},
        ) as child,
    ):
        try:
            while child.returncode is None:
                try:
                    child.wait(REPORT_EVERY_S)
                except subprocess.TimeoutExpired:
                    stage = _last(transcript, PROGRESS) or "preparing the graph"
                    log(f"Building the {title}, {time.monotonic() - started:.0f} s: {stage}")
        finally:
            child.kill()

    # The file appears only after the check, so it counts even if TensorRT crashes on its way out.
    if cache.engine(shape, precision).exists():
        log(f"Built and checked the {title} in {time.monotonic() - started:.0f} s")
    elif -child.returncode in (signal.SIGINT, signal.SIGTERM):
        raise UavdetError(f"the build of the {title} was interrupted; start again to finish it")
    else:
        cause = _last(transcript, FAILURE) or (
            "the builder was killed, probably for lack of memory"
            if -child.returncode == signal.SIGKILL
            else f"the builder crashed with status {child.returncode}"
        )
        raise BuildFailed(f"{cause} (see {transcript})")


def _last(transcript: Path, prefix: str) -> str | None:
    lines = reversed(transcript.read_text(errors="replace").splitlines())
    return next((line.removeprefix(prefix) for line in lines if line.startswith(prefix)), None)
