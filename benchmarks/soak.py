"""Streams 1080p at 30 Hz through the launched nodes, and fails if memory or latency grows.

    ./run python benchmarks/soak.py [--minutes 30] [--frames SOURCE] [--json FILE] [NAME:=VALUE...]

docs/performance.md gives the method and the figures.
"""

import sys
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from common import argument_parser, progress, real_frames, save, show, stay_on_this_machine
from rig import LAUNCH, Contender, open_rig

from uavdet_ros.perception.frame import Frame

CAMERA_HZ = 30
SWAY_PX = 8
PARTS = 10  # the first warms up, and the second is what the last is compared with
GROWTH_PERCENT = {"memory_mb": 5, "latency_ms": 10}


def hovering(frame: Frame) -> list[Frame]:
    """Sway over one scene. New objects take memory by design, and would pass for a leak."""
    angles = np.linspace(0, 2 * np.pi, CAMERA_HZ, endpoint=False)
    shifts = np.round(SWAY_PX * np.column_stack([np.sin(angles), np.cos(angles)])).astype(int)
    return [Frame(np.roll(frame.to_bgr(), shift, axis=(0, 1))) for shift in shifts]


def stream(node: Contender, seconds: float) -> dict[str, float]:
    node.forget()
    rate_hz, latencies_ms = node.stream(CAMERA_HZ, seconds)
    if not latencies_ms:
        sys.exit("the detector has stopped answering")
    figures = node.figures()
    (launch,) = psutil.Process().children()
    processes = [launch, *launch.children()]  # not a node's fork, which shares its pages
    return {
        "answered_hz": rate_hz,
        **{key: float(figures[key]) for key in ("latency_ms", "latency_p95_ms", "network_ms")},
        "memory_mb": sum(each.memory_info().rss for each in processes) / 1e6,
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="for the launch file")
    options = parser.parse_args()
    if options.minutes < 1:
        parser.error("give 1 or more --minutes")
    frames = hovering(real_frames(options.frames)[0])
    stay_on_this_machine()
    too_slow = "input_size:=2560"  # so that the camera outruns the detector
    command = [*LAUNCH, "image_topic:=image", "targets:=true", too_slow, *options.arguments]
    parts = []
    with (
        TemporaryDirectory() as scratch,
        open_rig(frames) as rig,
        rig.start([*command, f"objects_dir:={scratch}"]) as (node, _),
    ):
        for number in range(1, PARTS + 1):
            progress(f"part {number} of {PARTS}")
            parts.append(stream(node, 60 * options.minutes / PARTS))

    growth = {key: 100 * (parts[-1][key] / parts[1][key] - 1) for key in parts[0]}
    rows = {f"{(n + 1) * options.minutes / PARTS:g}": part for n, part in enumerate(parts)}
    show("to minute", {**rows, "growth, %": growth})
    save({"parts": parts, "growth_percent": growth}, options.json)
    if median(part["answered_hz"] for part in parts) > 0.95 * CAMERA_HZ:
        sys.exit("the model kept up with the camera, so nothing queued; raise input_size:=")
    for key, limit in GROWTH_PERCENT.items():
        if growth[key] > limit:
            sys.exit(f"{key} grew by {growth[key]:.1f}%, over the limit of {limit}%")


if __name__ == "__main__":
    main()
