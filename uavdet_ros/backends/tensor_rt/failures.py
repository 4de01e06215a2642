"""Tells a verdict on an engine from a lack of memory, which says nothing about the engine."""

import re

from uavdet_ros.errors import UavdetError

# How TensorRT, CUDA, Tegra's allocator, C++ and Python each say it.
_NO_MEMORY = re.compile(
    r"out.?of.?memory|insufficient memory|memory is insufficient|could not be allocated"
    r"|allocator error|NvMapMem\w*Alloc|bad_alloc|MemoryError|(cannot|failed to) allocate",
    re.IGNORECASE,
)


class BadEngine(UavdetError):
    """The compiler, the runtime or the probe refused it. Another build or precision may do."""


class OutOfMemory(UavdetError):
    """The same work may succeed once there is more memory."""


def mentions_lack_of_memory(text: str) -> bool:
    return _NO_MEMORY.search(text) is not None
