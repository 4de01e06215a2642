"""A Jetson's power mode and GPU clock."""

import math
import re
from typing import NamedTuple

from uavdet_ros.host.system import Host, read_system_file

NOT_STATED = "not stated"
_GPU_DEVICES = ("17000000.gpu", "gpu-gpc-0")  # an Orin's and a Thor's
_LOW_POWER_GPU_MHZ = 612  # an Orin's highest limit among the modes that slow its GPU most


class GpuClock(NamedTuple):
    idle_mhz: int
    top_mhz: int  # in this power mode


def gpu_clock(host: Host) -> GpuClock | None:
    for device in _GPU_DEVICES:
        folder = host.root / "sys/class/devfreq" / device
        limits_hz = [read_system_file(folder / name).strip() for name in ("min_freq", "max_freq")]
        if all(limit.isdecimal() for limit in limits_hz):
            return GpuClock(*(int(limit) // 10**6 for limit in limits_hz))
    return None


def power_mode(host: Host) -> str | None:
    """Return the name of nvpmodel's mode, such as "15W" or "MAXN_SUPER", or None off a Jetson."""
    if not host.is_jetson:
        return None
    modes = read_system_file(host.root / "etc/nvpmodel.conf")
    status = read_system_file(host.root / "var/lib/nvpmodel/status")
    if number := re.search(r"pmode:(\d+)", status):
        named = re.search(rf"(?m)^< *POWER_MODEL +ID={int(number[1])} +NAME=([^\s>]+)", modes)
        return named[1] if named else f"mode {int(number[1])}"
    # A container lacks those files, but the kernel still shows a low mode's limits.
    (online, present), clock = host.cores, gpu_clock(host)
    if online < present or (clock and clock.top_mhz <= _LOW_POWER_GPU_MHZ):
        return f"unnamed ({online} cores{f', {clock.top_mhz} MHz' if clock else ''})"
    return NOT_STATED


def budget_w(mode: str | None) -> float:
    """Return the watts in a mode's name: infinite for no limit, and 0 if the name does not say."""
    if mode is None or mode == NOT_STATED or mode.startswith("MAXN"):
        return math.inf
    watts = re.search(r"(\d+)W(?![A-Z])", mode)
    return int(watts[1]) if watts else 0


def is_no_slower(mode: str | None, than: str) -> bool:
    """Whether a module is known to run at least as fast in `mode`."""
    if mode in (than, None, NOT_STATED):
        return True
    now_w, then_w = budget_w(mode), budget_w(than)
    return now_w > then_w and (then_w > 0 or now_w == math.inf)
