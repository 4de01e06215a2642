"""Keeps TensorRT's errors for our own messages: its calls return only None or False."""

from collections import deque
from typing import Any

import tensorrt as trt

from uavdet_ros.errors import UavdetError, one_line


class _Logger(trt.ILogger):
    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self._errors: deque[str] = deque(maxlen=64)

    def log(self, severity: Any, message: str) -> None:
        if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
            self._errors.append(message)

    def forget(self) -> None:
        self._errors.clear()

    def cause(self) -> str:
        """Return the first error since `forget`; those after it are its consequences."""
        return one_line(self._errors[0]) if self._errors else "TensorRT gave no reason"


# TensorRT keeps the first logger that it is given for the life of the process.
LOGGER = _Logger()


def started(kind: Any) -> Any:
    """Return a new `trt.Builder` or `trt.Runtime`."""
    LOGGER.forget()
    try:
        return kind(LOGGER)
    except TypeError as error:  # how the bindings report that TensorRT returned null
        raise UavdetError(
            f"TensorRT cannot start ({LOGGER.cause()}); "
            "install one built for this driver's CUDA version"
        ) from error
