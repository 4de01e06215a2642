"""What this computer is, from the files in which Linux and JetPack say so."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

_JETPACK_BY_L4T = {
    (32,): "4",
    (34,): "5.0",
    (35,): "5",
    (36, 2): "6.0",
    (36, 3): "6.0",
    (36, 4): "6.1",
    (36, 4, 3): "6.2",
    (36, 4, 4): "6.2.1",
    (36, 4, 7): "6.2.1",
    (36, 5): "6.2.2",
    (36, 5, 2): "6.2.3",
    (36,): "6",
    (38, 2): "7.0",
    (38, 4): "7.1",
    (38,): "7",
    (39, 2): "7.2",
    (39,): "7",
}
_OLDEST_L4T = (36, 4)  # JetPack 6.1, the first with TensorRT 10


@dataclass(frozen=True)
class Host:
    root: Path
    is_jetson: bool
    module: str | None  # such as "p3767-0003"
    l4t: tuple[int, ...] | None
    has_nvidia_driver: bool

    @classmethod
    def identify(cls, root: Path | None = None) -> "Host":
        """Look under `root`, else $UAVDET_ROOT, else `/`."""
        root = root or Path(os.environ.get("UAVDET_ROOT") or "/")
        compatible = read_system_file(root / "proc/device-tree/compatible") or read_system_file(
            root / "sys/firmware/devicetree/base/compatible"
        )
        # A carrier board has a number of the same form, so the modules' families are named.
        module = re.search(r"p(?:3767|3701|3834|3668|2888|3448)-\d{4}", compatible)
        release = re.search(
            r"R(\d+) .*?REVISION: (\d+(?:\.\d+)*)", read_system_file(root / "etc/nv_tegra_release")
        )
        return cls(
            root=root,
            is_jetson=bool(module or release) or "nvidia,tegra" in compatible,
            module=module[0] if module else None,
            l4t=(int(release[1]), *map(int, release[2].split("."))) if release else None,
            has_nvidia_driver=any(
                (root / path).exists() for path in ("dev/nvidiactl", "proc/driver/nvidia/version")
            ),
        )

    @property
    def jetpack(self) -> str | None:
        if self.l4t is None:
            return None
        known = (_JETPACK_BY_L4T.get(self.l4t[:length]) for length in (3, 2, 1))
        return next(filter(None, known), f"with L4T {self.l4t[0]}")

    @property
    def cores(self) -> tuple[int, int]:
        """How many CPU cores are online, and how many there are. Both are 0 if Linux is silent."""
        folder = self.root / "sys/devices/system/cpu"
        return _count_listed(folder / "online"), _count_listed(folder / "present")

    @property
    def jetpack_is_too_old(self) -> bool:
        return self.l4t is not None and self.l4t < _OLDEST_L4T

    def describe(self) -> str:
        """Name the operating system, CPU, memory and NVIDIA driver, as far as Linux states them."""
        facts = {
            "etc/os-release": (r'PRETTY_NAME="(.+)"', "{}"),
            "proc/cpuinfo": (r"model name\s*: (.+)", "{}"),
            "sys/devices/system/cpu/online": (r"(.+)", "cores {}"),
            "proc/meminfo": (r"MemTotal:\s*(\d+)\d{3} kB", "{} MB"),
            "proc/driver/nvidia/version": (r"Module.*? (\d+\.[\d.]+)", "NVIDIA driver {}"),
        }
        found = [
            form.format(match[1])
            for name, (pattern, form) in facts.items()
            if (match := re.search(pattern, read_system_file(self.root / name)))
        ]
        return ", ".join([platform.machine(), *found])


def _count_listed(path: Path) -> int:
    """Count the members of a list such as "0-3,6"."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", read_system_file(path))
    return sum(int(last or first) - int(first) + 1 for first, last in ranges)


def read_system_file(path: Path) -> str:
    """Return the file's text, or "" where this machine has no such file."""
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
