"""Limits that a run must meet, for users' own CI."""

import math
from dataclasses import dataclass
from typing import Any

from uavdet_ros.errors import UavdetError


@dataclass(frozen=True)
class Gates:
    min_ap50: float | None = None  # percent
    max_latency_ms: float | None = None  # of the 95th percentile

    def __post_init__(self) -> None:
        if self.min_ap50 is not None and not (self.min_ap50 == 0 or 1 <= self.min_ap50 <= 100):
            # A limit of 0.3, meant as 30%, would let nearly any model through.
            raise UavdetError(f"the lowest AP50 is {self.min_ap50:g}; give a percentage, 1 to 100")
        if self.max_latency_ms is not None and not 0 <= self.max_latency_ms < math.inf:
            raise UavdetError(f"the longest latency is {self.max_latency_ms:g}; give milliseconds")

    def failures(self, summary: dict[str, Any]) -> list[str]:
        """One line for each limit not met. A figure that could not be measured meets none."""
        failed = []
        ap50, latency = summary["ap50"], summary["latency_ms"]
        if self.min_ap50 is not None:
            if ap50 is None:
                failed.append("a lowest AP50 is set, but there is no truth to measure it by")
            elif ap50 < self.min_ap50:
                failed.append(f"AP50 is {ap50:.2f}, below the limit of {self.min_ap50:g}")
        if self.max_latency_ms is not None:
            if latency is None:
                failed.append("a longest latency is set, but these detections carry no timing")
            elif latency["p95"] > self.max_latency_ms:
                failed.append(
                    f"95th-percentile latency is {latency['p95']:.1f} ms, "
                    f"above the limit of {self.max_latency_ms:g}"
                )
        return failed
