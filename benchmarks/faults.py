"""Flies with every node on, injects a fault every 20 s, and fails if detection suffers too much.

    ./run python benchmarks/faults.py [--seed 0] [--minutes 20] [--json FILE] [NAME:=VALUE...]

docs/performance.md gives the method and the figures.
"""

import multiprocessing
import os
import random
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rclpy
from common import argument_parser, progress, real_frames, save, show
from fault_rig import NODES, Aircraft, enter_namespaces
from rclpy.executors import SingleThreadedExecutor
from vision_msgs.msg import Detection2DArray

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.options import DEMO_FOLDER

PERIOD_S = 20
PAUSE_LIMIT_S = 1.0
RECOVERY_LIMIT_S = 5.0
GROWTH_LIMIT_PERCENT = 5
SIGNALS = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}
OUTAGES_S = {"drop_stream": 4, "throttle_link": 12, "fill_disk": 6}
FAULTS = [*(f"{verb}_{node}" for verb in SIGNALS for node in NODES), *OUTAGES_S]
_CAMERA_SIZE = (640, 360)
_START_S = 120


class Listener:
    """On board, and best effort, so that it holds nothing up."""

    def __init__(self, stack: ExitStack) -> None:
        self.arrivals_s: list[float] = []
        rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        node = rclpy.create_node("listener", namespace=topics.NAMESPACE)
        subscribe = node.create_subscription
        subscribe(Detection2DArray, topics.DETECTIONS, self._on_boxes, qos.ANY_PUBLISHER, raw=True)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        threading.Thread(target=executor.spin, daemon=True).start()
        stack.callback(executor.shutdown)

    def pauses(self, since_s: float) -> list[tuple[float, float]]:
        """Return the length and end of each gap between detections, including one still open."""
        moments = [*self.arrivals_s, time.monotonic()]
        return [(end - start, end) for start, end in pairwise(moments) if end > since_s]

    def _on_boxes(self, _: bytes) -> None:
        self.arrivals_s.append(time.monotonic())


def check_and_remove(path: Path) -> dict[str, Any]:
    try:
        bag = Bag(path)
        names = {topic.name for topic in bag.counts}
        return {"messages": sum(1 for _ in bag.messages(names)), "error": ""}
    except UavdetError as error:
        return {"messages": 0, "error": str(error)}
    finally:
        shutil.rmtree(path)


class Bags:
    """Reads each finished bag at low priority, and removes it to make room for the next."""

    def __init__(self, stack: ExitStack, disk: Path) -> None:
        self._disk = disk
        self._checks: dict[Path, Future[dict[str, Any]]] = {}
        context = multiprocessing.get_context("spawn")
        self._pool = stack.enter_context(ProcessPoolExecutor(1, context, os.nice, (10,)))

    def check(self, landed: bool = False) -> None:
        bags = sorted(path for path in self._disk.iterdir() if path.is_dir())
        for path in bags:
            finished = landed or path != bags[-1] or (path / "metadata.yaml").exists()
            if finished and path not in self._checks:
                self._checks[path] = self._pool.submit(check_and_remove, path)

    def results(self) -> dict[str, dict[str, Any]]:
        self.check(landed=True)
        return {path.name: check.result() for path, check in self._checks.items()}


def deal(faults: list[str], seed: int) -> Iterator[str]:
    """Yield every fault once, in a seeded order, before any comes again."""
    order = random.Random(seed)
    while True:
        yield from order.sample(faults, len(faults))


def fly(seconds: float, bags: Bags) -> None:
    end_s = time.monotonic() + seconds
    while (left_s := end_s - time.monotonic()) > 0:
        bags.check()
        time.sleep(min(left_s, 1))


def core_wait_s(pid: int) -> float | None:
    """Return how long a restarted node's main thread has waited for a core, if the kernel says."""
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    return None


def inject(fault: str, aircraft: Aircraft, listener: Listener, bags: Bags) -> dict[str, Any]:
    """Cause one fault, fly on to the end of its period, and return what it did."""
    before, started_s = aircraft.nodes(), time.monotonic()
    verb, _, target = fault.partition("_")
    if fault in OUTAGES_S:
        getattr(aircraft, fault)(OUTAGES_S[fault])
    elif target in before:
        before[target].send_signal(SIGNALS[verb])
    over_s = time.monotonic()
    fly(started_s + PERIOD_S - over_s, bags)

    pauses, after = listener.pauses(started_s), aircraft.nodes()
    row: dict[str, Any] = {"fault": fault}
    if target in ("detector", "file_camera", "stream"):
        back_s = max(end for length, end in pauses if length >= min(max(pauses)[0], PAUSE_LIMIT_S))
        row["recovery_s"] = back_s - over_s
    else:
        row["pause_s"] = max(pauses)[0]
    if target in after:
        row["core_wait_s"] = core_wait_s(after[target].pid)
    wrong = [f"{name} is down" for name in NODES if name not in after]
    for name in before.keys() & after.keys():
        if (before[name] != after[name]) != (name == target):
            wrong.append(f"{name} was {'not ' if name == target else ''}restarted")
    if row.get("pause_s", 0) > PAUSE_LIMIT_S or row.get("recovery_s", 0) > RECOVERY_LIMIT_S:
        wrong.append("over the limit")
    return row | {"miss": "; ".join(wrong)}


def take_off(aircraft: Aircraft, listener: Listener) -> None:
    deadline_s = time.monotonic() + _START_S
    while not (listener.arrivals_s and aircraft.frames_on_the_ground()):
        if aircraft.process.poll() is not None or time.monotonic() > deadline_s:
            sys.exit(f"{aircraft.log.read_text()}\nno frames reached the ground station")
        time.sleep(0.2)


def judge(figures: dict[str, Any]) -> list[str]:
    misses = [f"{row['fault']}: {row['miss']}" for row in figures["faults"] if row["miss"]]
    misses += [bag["error"] for bag in figures["bags"].values() if bag["error"]]
    if not figures["bags"]:
        misses.append("no bag was recorded")
    if figures["memory_growth_percent"] > GROWTH_LIMIT_PERCENT:
        misses.append(f"memory grew by {figures['memory_growth_percent']:.1f}%")
    return misses


def main() -> None:
    parser = argument_parser(__doc__, frames="the bundled flight")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--fault", action="append", choices=FAULTS, help="inject only these")
    parser.add_argument("--log", type=Path, metavar="FILE", help="keep the launch's output here")
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="for the launch file")
    options = parser.parse_args()
    if (count := round(options.minutes * 60 / PERIOD_S)) < 1:
        parser.error(f"give enough --minutes for a period of {PERIOD_S} s")
    enter_namespaces()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nothing is left behind
    frames = real_frames(options.frames or str(share_dir() / DEMO_FOLDER), _CAMERA_SIZE)
    images = [frame.to_bgr() for frame in frames]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        aircraft = Aircraft(stack, folder, images + images[::-1])
        listener, bags = Listener(stack), Bags(stack, aircraft.disk)
        aircraft.launch(options.arguments)
        if options.log:
            stack.callback(shutil.copy, aircraft.log, options.log)
        take_off(aircraft, listener)
        fly(PERIOD_S / 2, bags)
        calm_s = time.monotonic()
        fly(PERIOD_S / 2, bags)
        calm_pause_s, memory = max(listener.pauses(calm_s))[0], {"start": aircraft.memory_mb()}
        rows = []
        for fault in islice(deal(options.fault or FAULTS, options.seed), count):
            rows.append(inject(fault, aircraft, listener, bags))
            progress(f"{len(rows)} of {count}: {rows[-1]}")
            if aircraft.process.poll() is not None:
                sys.exit(f"{aircraft.log.read_text()}\nthe launch has ended")
        memory["end"] = aircraft.memory_mb()
        aircraft.stop()
        recorded = bags.results()

    figures = {
        "seed": options.seed,
        "minutes": options.minutes,
        "pause_without_faults_s": calm_pause_s,
        "longest_pause_s": max(row.get("pause_s", 0.0) for row in rows),
        "longest_recovery_s": max(row.get("recovery_s", 0.0) for row in rows),
        "memory_growth_percent": 100 * (memory["end"]["all"] / memory["start"]["all"] - 1),
        "memory_mb": memory,
        "faults": rows,
        "bags": recorded,
    }
    show("number", {str(number): row for number, row in enumerate(rows, 1)})
    show("memory, MB", memory)
    totals = {key: value for key, value in figures.items() if isinstance(value, float)}
    opened = sum(not bag["error"] for bag in recorded.values())
    show("seed", {str(options.seed): totals | {"bags_opened": f"{opened} of {len(recorded)}"}})
    misses = judge(figures)
    save(figures | {"misses": misses}, options.json)
    if misses:
        sys.exit("\n".join(misses))


if __name__ == "__main__":
    main()
