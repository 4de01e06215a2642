"""ONNX bytes to engine bytes, in a way that TensorRT 10.3 to 11 all accept."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorrt as trt

from uavdet_ros.backends.tensor_rt.failures import BadEngine, OutOfMemory, mentions_lack_of_memory
from uavdet_ros.backends.tensor_rt.logger import LOGGER, started
from uavdet_ros.errors import one_line
from uavdet_ros.files import read_sealed, write_sealed

MAX_WORKSPACE_BYTES = 2**30


def build_engine(
    onnx_bytes: bytes,
    workspace_bytes: int = MAX_WORKSPACE_BYTES,
    timing_cache: Path | None = None,
    progress: Callable[[str], None] | None = None,
) -> bytes:
    """Build a graph from `graphs.derive`. Its types decide the precision."""
    builder = started(trt.Builder)
    # The flag's bit differs between versions.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(onnx_bytes):
        cause = one_line(parser.get_error(0)) if parser.num_errors else LOGGER.cause()
        kind = OutOfMemory if mentions_lack_of_memory(cause) else BadEngine
        raise kind(f"TensorRT cannot read the graph ({cause})")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace_bytes)
    # TF32 has the 10-bit mantissa that fp32 is there to avoid.
    config.clear_flag(trt.BuilderFlag.TF32)
    timings = _attach_timings(config, timing_cache) if timing_cache else None
    monitor = _Monitor(progress) if progress else None
    if monitor is not None:
        config.progress_monitor = monitor

    LOGGER.forget()
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise LOGGER.failure("build the engine")
    if timing_cache and timings is not None:
        write_sealed(timing_cache, bytes(timings.serialize()))
    return bytes(engine)


def _attach_timings(config: Any, path: Path) -> Any:
    """Kernel timings from earlier builds shorten this one. Ones that are refused start afresh."""
    for stored in (read_sealed(path) or b"", b""):
        timings = config.create_timing_cache(stored)
        if timings is not None and config.set_timing_cache(timings, False):
            return timings
    return None


class _Monitor(trt.IProgressMonitor):
    """Reports the phase that has the most steps among those under way."""

    def __init__(self, report: Callable[[str], None]) -> None:
        trt.IProgressMonitor.__init__(self)
        self._report = report
        self._steps: dict[str, int] = {}

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        self._steps[phase_name] = num_steps

    def step_complete(self, phase_name: str, step: int) -> bool:
        steps = self._steps.get(phase_name, 0)
        if steps == max(self._steps.values(), default=None):
            self._report(f"{phase_name}, step {step + 1} of {steps}")
        return True  # carry on

    def phase_finish(self, phase_name: str) -> None:
        self._steps.pop(phase_name, None)
