"""The child process that builds an engine, checks it on the probe and stores it.

A builder that crashes or runs out of memory takes only this process with it, and the memory
that a build needs goes back to the system before the node starts.
"""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable

from uavdet_ros.backends.graphs import derive
from uavdet_ros.backends.probing import check_model, probe
from uavdet_ros.backends.tensor_rt.builder import MAX_WORKSPACE_BYTES, build_engine
from uavdet_ros.backends.tensor_rt.cache import EngineCache
from uavdet_ros.backends.tensor_rt.child import FAILURE, NO_MEMORY, PROGRESS, REFUSAL
from uavdet_ros.backends.tensor_rt.cuda import find_gpu
from uavdet_ros.backends.tensor_rt.engine import Engine
from uavdet_ros.backends.tensor_rt.failures import BadEngine, OutOfMemory, mentions_lack_of_memory
from uavdet_ros.backends.tensor_rt.logger import LOGGER
from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.files import write_sealed
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.tiling import InputShape


def build_checked(
    model: ModelFile,
    shape: InputShape,
    precision: str,
    workspace_divisor: int,
    progress: Callable[[str], None],
) -> None:
    cache = EngineCache.here(model.sha256)
    check_model(model)  # before the minutes that a build takes
    graph = derive(model.graph, shape, precision, model.info.int8_ranges)
    # On a Jetson the workspace comes out of the memory that everything else lives in.
    workspace_bytes = min(MAX_WORKSPACE_BYTES, find_gpu().memory_bytes // 8)
    try:
        serialised = build_engine(
            graph.SerializeToString(), workspace_bytes // workspace_divisor, cache.timings, progress
        )
    except BadEngine as error:
        if workspace_divisor > 1:  # it might have built with the usual workspace
            raise OutOfMemory(str(error)) from error
        raise

    progress("checking it on the probe image")
    engine = Engine(serialised, shape)
    try:
        fault = probe(model, engine.images, engine.run, precision)
    finally:
        engine.close()
    if fault:
        raise BadEngine(f"the engine disagrees with the model on the probe image: {fault}")
    write_sealed(cache.engine(shape, precision), serialised)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


def _say(line: str) -> None:
    print(line, flush=True)


def _prefix(error: Exception) -> str:
    if isinstance(error, BadEngine):
        return REFUSAL
    return NO_MEMORY if mentions_lack_of_memory(repr(error)) else FAILURE


def main(
    path: str, sha256: str, height: str, width: str, batch: str, precision: str, divisor: str
) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    LOGGER.send_to(_say, unabridged=True)
    try:
        model = ModelFile.load(path)
        if model.sha256 != sha256:
            raise UavdetError(f"{path} was replaced during the start")
        shape = InputShape(int(height), int(width), int(batch))
        build_checked(model, shape, precision, int(divisor), lambda text: _say(PROGRESS + text))
    except Exception as error:
        traceback.print_exc()
        _say(_prefix(error) + (one_line(error) or repr(error)))
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # the driver's own clean-up could hang on a lost GPU
