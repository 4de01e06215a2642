"""Times the choices open to a board, from the one expected to be most accurate."""

from contextlib import closing
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from uavdet_ros.backends.choice import Choice, Log, Plan, build_ahead, open_plan, resolve
from uavdet_ros.model.catalogue import installed_models
from uavdet_ros.perception.detector import MIN_INPUT_SIZE
from uavdet_ros.perception.frame import Frame

# The shipped models by their scores, then the others by size; `uavdet eval` measures your own.
_MOST_ACCURATE_FIRST = (
    *("uavdet-s", "uavdet-n", "sl-s", "lmsf-s"),
    *("yolov8s-p2", "mbd-s", "yolov8s", "yolov8n-p2", "mbd-n", "yolov8n"),
)
_SMALLER_SIZES = (0.75, 0.5)
_WARM_UP_FRAMES = 5


class Speed(NamedTuple):
    precision: str  # what ran, which after a refused engine is not what was asked for
    network_ms: float  # median
    frame_ms: float  # median, from pixels to boxes
    slow_frame_ms: float  # 95th percentile

    @property
    def rate_hz(self) -> float:
        """The rate that 19 frames in 20 keep up with."""
        return 1000 / self.slow_frame_ms


def candidates(choice: Choice) -> list[tuple[str, Plan]]:
    """Return (variant, plan) for all that `choice` leaves open.

    Small objects gain more from pixels than from a larger network, so size is ranked first.
    """
    variants = [choice.variant]
    if choice.variant == "auto" and not choice.model:
        installed = installed_models()
        variants = [name for name in _MOST_ACCURATE_FIRST if name in installed] or variants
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


def measure(plan: Plan, camera: tuple[int, int], frames: int, log: Log) -> Speed:
    """Time the detector on the probe picture, a busy road, at the camera's (width, height)."""
    if plan.backend == "tensorrt":
        build_ahead(plan, camera, log)
    frame = Frame(plan.model.probe.picture(camera[1], camera[0]), "rgb")
    times_ms = []
    with closing(open_plan(plan, log)) as detector:
        for _ in range(_WARM_UP_FRAMES + frames):
            started = perf_counter()
            network_ms = detector.detect(frame).network_ms
            times_ms.append((network_ms, (perf_counter() - started) * 1e3))
        precision = detector.backend.precision
    network, whole = np.array(times_ms[_WARM_UP_FRAMES:]).T
    return Speed(
        precision,
        float(np.median(network)),
        float(np.median(whole)),
        float(np.percentile(whole, 95)),
    )
