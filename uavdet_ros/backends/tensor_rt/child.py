"""Starts the process that builds an engine, reports how it is getting on, and judges its end."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from uavdet_ros.backends.tensor_rt.cache import EngineCache
from uavdet_ros.backends.tensor_rt.failures import BadEngine, OutOfMemory, mentions_lack_of_memory
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.tiling import InputShape

ATTEMPT = "uavdet attempt: "
PROGRESS = "uavdet progress: "
REFUSAL = "uavdet refusal: "
NO_MEMORY = "uavdet out of memory: "
FAILURE = "uavdet failure: "
REPORT_EVERY_S = 10.0
SILENCE_LIMIT_S = 1800.0  # whole builds are reported to take 7 minutes on an Orin
_WORKSPACE_DIVISORS = (1, 4, 16)


def build_in_child(
    cache: EngineCache,
    model: ModelFile,
    shape: InputShape,
    precision: str,
    log: Callable[[str], None],
) -> None:
    """Leave a checked engine in the cache, or raise. Only BadEngine is a verdict on `precision`."""
    title = f"{precision} engine for {shape}"
    log(f"Building the {title}. This happens once, and can take many minutes on a Jetson")
    engine = cache.engine(shape, precision)
    transcript = engine.with_suffix(".log")
    transcript.write_bytes(b"")
    predecessor = _inode(engine)
    started = time.monotonic()

    def report(stage: str) -> None:
        log(f"Building the {title}, {time.monotonic() - started:.0f} s: {stage}")

    for divisor in _WORKSPACE_DIVISORS:
        with transcript.open("a") as output:
            print(f"\n{ATTEMPT}1/{divisor} of the usual workspace", file=output)
        arguments = [model.path, model.sha256, *shape, precision, divisor]
        status = _run_worker(list(map(str, arguments)), transcript, report)
        # The file appears only after the check, so it counts even if TensorRT crashes afterwards.
        if _inode(engine) not in (None, predecessor):
            log(f"Built and checked the {title} in {time.monotonic() - started:.0f} s")
            return
        failure = _failure(status, transcript, title)
        if not isinstance(failure, OutOfMemory) or divisor == _WORKSPACE_DIVISORS[-1]:
            raise failure
        report("the builder ran out of memory, so it starts again with less workspace")


def _run_worker(arguments: list[str], transcript: Path, report: Callable[[str], None]) -> int:
    # The child must import what this process does, however this process found it.
    search_path = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
    with (
        transcript.open("ab") as output,
        subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker", *arguments],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=transcript.parent,
            env={**os.environ, "PYTHONPATH": search_path},
        ) as child,
    ):
        written, silent_s = 0, 0.0
        try:
            while silent_s < SILENCE_LIMIT_S:
                try:
                    return child.wait(REPORT_EVERY_S)
                except subprocess.TimeoutExpired:
                    report(_last(_latest_attempt(transcript), PROGRESS) or "preparing the graph")
                before, written = written, transcript.stat().st_size
                silent_s = silent_s + REPORT_EVERY_S if written == before else 0.0
        finally:
            child.kill()
    raise UavdetError(
        f"the builder made no progress for {silent_s:.0f} s, so the GPU may have hung "
        f"(see {transcript}); start again"
    )


def _failure(status: int, transcript: Path, title: str) -> UavdetError:
    output = _latest_attempt(transcript)
    if -status in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        return UavdetError(f"the build of the {title} was interrupted; start again to finish it")
    if refusal := _last(output, REFUSAL):
        return BadEngine(f"{refusal} (see {transcript})")
    cause = _last(output, FAILURE)
    died_of_memory = cause is None and (
        -status == signal.SIGKILL or mentions_lack_of_memory(output)
    )
    if died_of_memory or _last(output, NO_MEMORY):
        return OutOfMemory(
            f"the build of the {title} failed for lack of memory (see {transcript}); "
            "close other programs, add swap or lower input_size"
        )
    return UavdetError(
        f"the build of the {title} failed: {cause or f'the builder crashed with status {status}'} "
        f"(see {transcript}); start again, or ask for another precision"
    )


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _latest_attempt(transcript: Path) -> str:
    return transcript.read_text(errors="replace").rpartition(ATTEMPT)[2]


def _last(output: str, prefix: str) -> str | None:
    lines = reversed(output.splitlines())
    return next((line.removeprefix(prefix) for line in lines if line.startswith(prefix)), None)
