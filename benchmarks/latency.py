"""Races the detector node against the one that people write, on the same weights and frames.

    ./run python benchmarks/latency.py [--frames SOURCE] [--json FILE]

docs/performance.md gives the method and the figures.
"""

import json
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from common import (
    HERE,
    ROOT,
    VISDRONE,
    argument_parser,
    progress,
    real_frames,
    save,
    show,
    stay_on_this_machine,
)
from contender_models import PEERS, SAME, SHAPE, accuracies, exported, released_tree
from network import NetworkAlone, PlainOpenVino
from rig import Contender, Rig, open_rig

BOXES, MANY_BOXES = 300, 1000
TURN_S = 1.0
STREAM_S = 4.0
STARTS = 3
CAMERA_HZ = 30
MAX_LOSS_AP = 1.0  # of an export that the peer may race with, against its PyTorch
DETECTOR = "libexec/detector"
RELEASE = "15564f3"  # version 0.1.0
ON_CPU = {"backend": "openvino", "image_topic": "image"}

Row = dict[str, Any]
Table = dict[str, Row]


def node_command(script: Path, **parameters: Any) -> list[str]:
    """Start a node as `ros2 run` does."""
    rules = [f"-p {name}:={json.dumps(value)}" for name, value in parameters.items()]
    words = [word for rule in rules for word in rule.split(" ", 1)]
    return [sys.executable, str(script), "--ros-args", "-r", "__ns:={namespace}", *words]


def take_turns(contenders: dict[str, Contender], rounds: int) -> Table:
    """Each node answers one frame at a time while the others rest, so all meet the same noise."""
    for contender in contenders.values():
        contender.ask()
    time.sleep(1.1)  # for the reports on the warm-up
    for contender in contenders.values():
        contender.forget()
    for _ in range(rounds):
        for contender in contenders.values():
            deadline = time.perf_counter() + TURN_S
            while time.perf_counter() < deadline:
                contender.ask()
    time.sleep(1.1)
    return {name: contender.figures() for name, contender in contenders.items()}


def race(
    rig: Rig, stack: ExitStack, commands: dict[str, list[str]], rounds: int
) -> tuple[dict[str, Contender], Table]:
    progress(f"racing {', '.join(commands)}")
    started = {name: stack.enter_context(rig.start(each)) for name, each in commands.items()}
    contenders = {name: contender for name, (contender, _) in started.items()}
    table = take_turns(contenders, rounds)
    for name, (_, start_s) in started.items():
        table[name]["start_s"] = start_s
    return contenders, table


def stream(contenders: dict[str, Contender], rounds: int) -> Table:
    """Each node in turn gets a camera that waits for nobody."""
    progress("streaming")
    runs = [
        [each.stream(CAMERA_HZ, STREAM_S) for each in contenders.values()] for _ in range(rounds)
    ]
    return {
        name: {
            "sustained_hz": fmean(rate_hz for rate_hz, _ in own),
            "streaming_ms": median(ms for _, latencies_ms in own for ms in latencies_ms),
        }
        for name, own in zip(contenders, zip(*runs, strict=True), strict=True)
    }


def merge(table: Table, more: Table) -> None:
    for name, row in more.items():
        table[name] |= row


def same_weights(rig: Rig, models: Path, rounds: int) -> Table:
    model = models / f"{SAME}.onnx"
    network = NetworkAlone(rig.frames, model)
    threshold, low_threshold = network.thresholds(BOXES, MANY_BOXES)

    def ours(score_threshold: float, max_boxes: int) -> list[str]:
        limits = {"score_threshold": score_threshold, "max_boxes": max_boxes}
        return node_command(ROOT / DETECTOR, model=str(model), **ON_CPU, **limits)

    alike = {"score_threshold": threshold, "max_boxes": BOXES, "shape": SHAPE}
    alike["nms_iou"] = network.plan.model.info.nms_iou
    commands = {
        "uavdet": ours(threshold, BOXES),
        **{
            name: node_command(HERE / "baseline_node.py", model=str(models / file), **alike)
            for name, file in PEERS.items()
        },
        "uavdet_no_boxes": ours(1.0, BOXES),
        "uavdet_1000_boxes": ours(low_threshold, MANY_BOXES),
    }
    with ExitStack() as stack:
        contenders, table = race(rig, stack, commands, rounds)
        merge(table, stream({name: contenders[name] for name in ("uavdet", *PEERS)}, 2))
        table["uavdet"]["alone_ms"] = fmean(ms for ms, _ in network.times_ms(threshold, STREAM_S))
    progress("timing more starts")
    with TemporaryDirectory() as empty:
        uncached = ["env", f"XDG_CACHE_HOME={empty}", *commands["uavdet"]]
        with rig.start(uncached) as (node, start_s):
            table["uavdet_first_start"] = take_turns({"": node}, 1)[""] | {"start_s": start_s}
    starts_s = {name: [table[name]["start_s"]] for name in ("uavdet", "pytorch")}
    for _ in range(STARTS - 1):
        for name, times_s in starts_s.items():
            with rig.start(commands[name]) as (_, start_s):
                times_s.append(start_s)
            table[name]["start_s"] = median(times_s)
    return table


def defaults(rig: Rig, release: Path, rounds: int) -> Table:
    """The default model and precision, against those of the release."""
    path = f"PYTHONPATH={release}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"
    commands = {
        "uavdet": node_command(ROOT / DETECTOR, **ON_CPU),
        "release": ["env", path, *node_command(release / DETECTOR, **ON_CPU)],
    }
    with ExitStack() as stack:
        contenders, table = race(rig, stack, commands, rounds)
        merge(table, stream(contenders, rounds))
    progress("timing the networks alone")
    network, ours_ms, plain_ms = NetworkAlone(rig.frames), [], []
    plain = PlainOpenVino(rig.frames, release / "models/uavdet-n.onnx", SHAPE)
    for _ in range(rounds):
        ours_ms += network.times_ms(None, TURN_S)
        plain_ms += plain.times_ms(TURN_S)
    table["uavdet"]["alone_ms"] = fmean(ms for ms, _ in ours_ms)
    table["uavdet"]["pixels_to_boxes_ms"] = median(ms for _, ms in ours_ms)
    table["release"]["plain_openvino_ms"] = median(plain_ms)
    return table


def best_export(same: Table) -> str:
    """Return the fastest of the peer's formats that keeps its accuracy on this CPU."""
    close = (name for name in PEERS if same["pytorch"]["ap"] - same[name]["ap"] <= MAX_LOSS_AP)
    return min(close, key=lambda name: same[name]["latency_ms"])


def sustained_percent(row: Row) -> float:
    return 100 * row["sustained_hz"] / min(CAMERA_HZ, 1000 / row["alone_ms"])


def ratios(same: Table, usual: Table) -> dict[str, float]:
    ours, pytorch, best = (same[name] for name in ("uavdet", "pytorch", best_export(same)))
    default, release = usual["uavdet"], usual["release"]
    return {
        "vs_pytorch": pytorch["latency_ms"] / ours["latency_ms"],
        "vs_best_export": best["latency_ms"] / ours["latency_ms"],
        "host_vs_best": min(same[name]["host_ms"] for name in PEERS) / ours["host_ms"],
        "streaming_vs_best_export": best["streaming_ms"] / ours["streaming_ms"],
        "sustained_percent": sustained_percent(ours),
        "memory_vs_pytorch": pytorch["memory_mb"] / ours["memory_mb"],
        "peak_memory_vs_pytorch": pytorch["peak_mb"] / ours["peak_mb"],
        "start_vs_pytorch": pytorch["start_s"] / ours["start_s"],
        "first_start_vs_pytorch": pytorch["start_s"] / same["uavdet_first_start"]["start_s"],
        "default_vs_plain_openvino": release["plain_openvino_ms"] / default["pixels_to_boxes_ms"],
        "default_streaming_vs_release": release["streaming_ms"] / default["streaming_ms"],
        "default_sustained_percent": sustained_percent(default),
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=8, help="of one second for each node")
    for name, folder in (("calibration", "train-sample"), ("validation", "val")):
        default = VISDRONE.with_name(folder)
        parser.add_argument(f"--{name}", type=Path, default=default, help="a set of VisDrone's")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("give 1 or more --rounds")
    frames, load = real_frames(options.frames), os.getloadavg()[0]
    stay_on_this_machine()
    models = exported(options.calibration, options.validation)
    scores = accuracies(models, options.validation)
    with open_rig(frames) as rig:
        same = same_weights(rig, models, options.rounds)
        usual = defaults(rig, released_tree(RELEASE), -(-options.rounds // 2))
    merge(same, scores)
    headline = ratios(same, usual)

    show(f"{SAME} at 1280", same)
    show("the default", usual)
    title = f"best export: {best_export(same)}; load before: {load:.1f}"
    show(title, {name: {"": value} for name, value in headline.items()})
    details = {"same_weights": same, "defaults": usual, "load_before": load}
    save({**headline, "best_export": best_export(same), **details}, options.json)


if __name__ == "__main__":
    main()
