"""Several detectors, for recorded footage: there the rate counts, and not one frame's latency."""

import math
import os
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache

from uavdet_ros.backends.choice import Log, Plan, open_plan
from uavdet_ros.perception.detector import Detector

_MOST = 4  # each has its own working memory, and they all share one interpreter


def open_side_by_side(plan: Plan, log: Log, frames: int | None, stack: ExitStack) -> list[Detector]:
    """Return the detectors that get through so many frames soonest. The stack closes them.

    A network's threads wait for each other after every layer, and for Python between frames. So
    a CPU does more with a share of its cores on each of several frames. A GPU takes one at a time.
    """
    cores = len(os.sched_getaffinity(0))
    count = 1 if plan.backend == "tensorrt" else min(cores, _MOST, frames or _MOST)
    shared = replace(plan, threads=math.ceil(cores / count)) if count > 1 else plan
    log_once = cache(log)
    return [stack.enter_context(closing(open_plan(shared, log_once))) for _ in range(count)]
