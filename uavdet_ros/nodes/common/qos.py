"""The quality-of-service profiles that the nodes use."""

from functools import partial

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

_reliable = partial(QoSProfile, reliability=ReliabilityPolicy.RELIABLE)
_best_effort = partial(QoSProfile, reliability=ReliabilityPolicy.BEST_EFFORT)
_latched = partial(_reliable, durability=DurabilityPolicy.TRANSIENT_LOCAL)

# Reliable publishers match both reliable and best-effort subscribers.
RESULTS = _reliable(depth=10)
EVERY_FRAME = _reliable(depth=1000)
IMAGES = _reliable(depth=5)
LATCHED = _latched(depth=1)
PLAYED = _latched(depth=1000)  # or a reader that was only just discovered would miss frames
TF = _reliable(depth=100)
TF_STATIC = _latched(depth=100)
SENSOR = _best_effort(depth=5)
ANY_PUBLISHER = _best_effort(depth=50)  # others publish on /diagnostics, with either reliability


def camera(reliable: bool, depth: int) -> QoSProfile:
    return _reliable(depth=depth) if reliable else _best_effort(depth=depth)
