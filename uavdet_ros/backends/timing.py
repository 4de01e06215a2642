"""Times the choices open to a board, from the one expected to be most accurate."""

from contextlib import closing
from dataclasses import replace
from time import perf_counter, sleep
from typing import NamedTuple

import numpy as np

from uavdet_ros.backends.choice import Choice, Log, Plan, build_ahead, open_plan, resolve
from uavdet_ros.model.catalogue import installed_models
from uavdet_ros.model.probe import probe_image
from uavdet_ros.perception.detector import MIN_INPUT_SIZE
from uavdet_ros.perception.frame import Frame

_BEST_FOR_THEIR_TIME = ("uavdet-n",)
# The shipped models by their scores in and away from towns, then the others by size.
_MOST_ACCURATE_FIRST = (
    *_BEST_FOR_THEIR_TIME,
    *("uavdet-s", "sl-s", "lmsf-s", "mbd-n"),
    *("yolov8s-p2", "mbd-s", "yolov8s", "yolov8n-p2", "yolov8n"),
)
_SMALLER_SIZES = (0.75, 0.5)
USUAL_RATE_HZ = 30.0
_WARM_UP_S = 1.0  # also lets the clocks, which a build has raised, settle to the camera's load
_LONGEST_PAUSE_S = 1.0  # the clocks have long been idle by then


class Speed(NamedTuple):
    precision: str  # what ran, which after a refused engine is not what was asked for
    network_ms: float  # median
    frame_ms: float  # median, from pixels to boxes
    slow_frame_ms: float  # 95th percentile

    @property
    def rate_hz(self) -> float:
        """The rate that 19 frames in 20 keep up with."""
        return 1000 / self.slow_frame_ms


def candidates(choice: Choice, every_variant: bool) -> list[tuple[str, Plan]]:
    """Return (variant, plan) for all that `choice` leaves open.

    Small objects gain more from pixels than from a larger network, so size is ranked first.
    """
    variants = [choice.variant]
    if choice.variant == "auto" and not choice.model:
        installed = installed_models()
        wanted = _MOST_ACCURATE_FIRST if every_variant else _BEST_FOR_THEIR_TIME
        variants = [name for name in wanted if name in installed] or variants
    found = []
    for variant in variants:
        plan = resolve(replace(choice, variant=variant))
        sizes = {plan.input_size}
        if not (choice.input_size or plan.model.fixed_shape):
            own, stride = plan.model.info.input_size, plan.model.info.stride_multiple
            smaller = {round(own * step / stride) * stride for step in _SMALLER_SIZES}
            sizes = {own} | {size for size in smaller if size >= MIN_INPUT_SIZE}
        found += [(variant, replace(plan, input_size=size)) for size in sizes]
    return sorted(found, key=lambda entry: -entry[1].input_size)


def measure(plan: Plan, camera: tuple[int, int], rate_hz: float, frames: int, log: Log) -> Speed:
    """Time the detector on the probe image, at a camera's (width, height) and rate.

    Frames run back to back would keep the clocks higher than a camera's frames do.
    """
    if plan.backend == "tensorrt":
        build_ahead(plan, camera, log, repair=False)
    frame = Frame(probe_image(camera[1], camera[0]), "rgb")
    period_s = min(1 / rate_hz, _LONGEST_PAUSE_S)
    times_ms: list[tuple[float, float]] = []
    with closing(open_plan(plan, log)) as detector:
        detector.detect(frame)  # a new shape may be compiled
        warm_at = perf_counter() + _WARM_UP_S
        while len(times_ms) < frames:
            started = perf_counter()
            network_ms = detector.detect(frame).network_ms
            taken_s = perf_counter() - started
            if started >= warm_at:
                times_ms.append((network_ms, taken_s * 1e3))
            sleep(max(0.0, period_s - taken_s))
        precision = detector.backend.precision
    network, whole = np.array(times_ms).T
    return Speed(
        precision,
        float(np.median(network)),
        float(np.median(whole)),
        float(np.percentile(whole, 95)),
    )
