"""The installed Python packages, read without importing them."""

import platform
import re
import sys
from importlib import metadata

from uavdet_ros.errors import UavdetError
from uavdet_ros.host.system import Host

# These index a list of online cores by the number of cores present, some as they are imported
# (microsoft/onnxruntime#24092). Most of a Jetson's power modes take cores offline.
_ABORTING_ONNXRUNTIME = re.compile(r"1\.(19|2[0-6])\.")
ONNXRUNTIME_REMEDY = (
    "run `python3 -m pip install --no-deps onnxruntime==1.18.1`"
    if sys.version_info < (3, 11)
    else "run `python3 -m pip install --no-deps 'onnxruntime>=1.27'`"
)


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def onnxruntime_fault(host: Host) -> str | None:
    """Return the cause and remedy if ONNX Runtime aborts here in some power mode."""
    if not (host.is_jetson or platform.machine() == "aarch64"):
        return None
    version = installed_version("onnxruntime") or ""
    if not _ABORTING_ONNXRUNTIME.match(version):
        return None
    return f"ONNX Runtime {version} crashes on ARM while a CPU core is off; {ONNXRUNTIME_REMEDY}"


def require_working_onnxruntime(host: Host) -> None:
    """Raise where importing ONNX Runtime, or opening a session, would abort the process."""
    online, present = host.cores
    if online < present and (fault := onnxruntime_fault(host)):
        raise UavdetError(fault)
