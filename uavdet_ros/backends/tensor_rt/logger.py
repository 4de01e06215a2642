"""Passes TensorRT's log on, and makes errors of it: its calls return only None or False."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import tensorrt as trt

from uavdet_ros.backends.tensor_rt.failures import BadEngine, OutOfMemory, mentions_lack_of_memory
from uavdet_ros.errors import UavdetError, one_line

_LEVELS = {
    trt.ILogger.Severity.INTERNAL_ERROR: "error",
    trt.ILogger.Severity.ERROR: "error",
    trt.ILogger.Severity.WARNING: "warning",
    trt.ILogger.Severity.INFO: "info",
}
_LOGGED_REPEATS = frozenset({1, 2, 3, *(10**power for power in range(1, 10))})


class _Logger(trt.ILogger):
    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self._repeats: Counter[str] = Counter()
        self.send_to(logging.getLogger("uavdet").warning)
        self._first_error: str | None = None
        self._lack_of_memory: str | None = None

    def send_to(self, log: Callable[[str], None], unabridged: bool = False) -> None:
        """Send warnings and errors there, thinning out repeats, or else all but verbose lines."""
        self._log, self._unabridged = log, unabridged

    def log(self, severity: Any, message: str) -> None:
        level = _LEVELS.get(severity)
        if level is None or (level == "info" and not self._unabridged):
            return
        if level == "error" and self._first_error is None:
            self._first_error = one_line(message)
        if level != "info" and self._lack_of_memory is None and mentions_lack_of_memory(message):
            self._lack_of_memory = one_line(message)
        self.report(f"TensorRT {level}: {' '.join(message.split())}")

    def report(self, line: str) -> None:
        if not self._unabridged:
            kind = re.sub(r"0x[0-9a-fA-F]+|\d+", "", line)  # sizes and addresses vary in a flood
            self._repeats[kind] += 1
            count = self._repeats[kind]
            if count not in _LOGGED_REPEATS:
                return
            line += f" ({count} like this so far)" * (count > 1)
        with suppress(Exception):  # the caller is C++, which must not be unwound
            self._log(line)

    def forget(self) -> None:
        self._first_error = self._lack_of_memory = None

    def cause(self) -> str:
        """Return the first error since `forget`; those after it are its consequences."""
        return self._first_error or "TensorRT gave no reason"

    def failure(self, action: str) -> UavdetError:
        """Return the error for a call that has failed since `forget`."""
        if self._lack_of_memory:
            return OutOfMemory(
                f"TensorRT lacks the memory to {action} ({self._lack_of_memory}); "
                "close other programs or lower input_size"
            )
        kind = BadEngine if self._first_error else UavdetError
        return kind(f"TensorRT cannot {action} ({self.cause()})")


# TensorRT keeps the first logger that it is given for the life of the process.
LOGGER = _Logger()


def started(kind: Any) -> Any:
    """Return a new `trt.Builder` or `trt.Runtime`."""
    LOGGER.forget()
    try:
        return kind(LOGGER)
    except TypeError as error:  # how the bindings report that TensorRT returned null
        if isinstance(failure := LOGGER.failure("start"), OutOfMemory):
            raise failure from error
        raise UavdetError(f"{failure}; install one built for this driver's CUDA version") from error
