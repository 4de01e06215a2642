"""One camera and one listener, in this process, for detector nodes in processes of their own."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from uavdet_ros.memory import reuse_freed_memory
from uavdet_ros.nodes.common import qos, topics, transport
from uavdet_ros.perception.frame import Frame
from uavdet_ros.wire.cdr import PREAMBLE
from uavdet_ros.wire.detections import read_detections
from uavdet_ros.wire.header import Header, pack_header, read_header
from uavdet_ros.wire.images import write_compressed_image, write_image

LAUNCH = ["ros2", "launch", "uavdet_ros", "detect.launch.py", "namespace:={namespace}"]
_PATIENCE_S = 120
_RESEND_S = 0.25  # a frame sent while the node is still being discovered may be lost


class Contender:
    """A node that takes NAMESPACE/image and answers on NAMESPACE/detections."""

    def __init__(self, rig: "Rig", namespace: str, command: Sequence[str]) -> None:
        self.namespace = namespace
        self.answers: list[tuple[float, bytes]] = []  # each one's latency in ms, and its message
        self.reports: list[dict[str, str]] = []
        self._answered = threading.Condition()
        self._newest_ns = self._sent_ns = 0
        raw = isinstance(rig.frames[0], Frame)
        write = write_image if raw else partial(write_compressed_image, file_format=rig.format)
        self._messages = cycle([write(Header(0, 0, "camera"), each) for each in rig.frames])
        self._camera = rig.node.create_publisher(
            Image if raw else CompressedImage,
            f"{namespace}/image",
            qos.camera(reliable=True, depth=1),
        )
        rig.node.create_subscription(
            Detection2DArray, f"{namespace}/detections", self._on_boxes, qos.RESULTS, raw=True
        )
        self._log = TemporaryFile()  # noqa: SIM115
        self._started_s = time.perf_counter()
        self._process = subprocess.Popen(
            [word.replace("{namespace}", namespace) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            env=rig.environment,
        )

    def close(self) -> None:
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._log.close()

    def wait_for_first_answer(self) -> float:
        """Return the seconds from starting the process to its first detections."""
        while not self._newest_ns:
            self._check(self._started_s)
            heard = self._camera.get_subscription_count() > 0
            if heard:
                self._send()
            self._wait(1, _RESEND_S if heard else 0.01)
        took_s = time.perf_counter() - self._started_s
        self.ask()
        return took_s

    def ask(self) -> None:
        """Send a frame to the idle node, and wait for its answer."""
        started_s = time.perf_counter()
        while not self._wait(self._send(), 5):
            self._check(started_s)

    def stream(self, rate_hz: float, seconds: float) -> tuple[float, list[float]]:
        """Be a camera that waits for nobody. Return the rate of answers, and their latencies."""
        first, started_s = len(self.answers), time.perf_counter()
        for index in range(round(rate_hz * seconds)):
            time.sleep(max(0, started_s + index / rate_hz - time.perf_counter()))
            self._send()
        self._wait(self._sent_ns, 5)
        took_s = time.perf_counter() - started_s
        latencies_ms = [latency_ms for latency_ms, _ in self.answers[first:]]
        return len(latencies_ms) / took_s, latencies_ms

    def forget(self) -> None:
        self.answers.clear()
        self.reports.clear()

    def figures(self) -> dict[str, float | str]:
        """Sum up the answers and the node's own reports since `forget`."""
        latencies_ms = [latency_ms for latency_ms, _ in self.answers]
        reports = [each for each in self.reports if "host_ms" in each]
        counts = [len(read_detections(cdr)[1]) for _, cdr in self.answers]

        def reported(*keys: str) -> float:
            return float(np.median([sum(float(e.get(key, 0)) for key in keys) for e in reports]))

        return {
            "precision": reports[-1]["precision"],
            "frames": len(counts),
            "boxes": float(np.mean(counts)),
            "latency_ms": float(np.median(latencies_ms)),
            "latency_p95_ms": float(np.percentile(latencies_ms, 95)),
            "network_ms": reported("network_ms"),
            "host_ms": reported("host_ms", "wait_ms"),  # uavdet's hand-over to its worker counts
            **self._resident_mb(),
        }

    def _resident_mb(self) -> dict[str, float]:
        """Return what the node's process holds now, and the most that it has held."""
        process = psutil.Process(self._process.pid)
        # Under `ros2 launch`, the node is the largest.
        node = max((process, *process.children()), key=lambda each: each.memory_info().rss)
        peak_kib = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{node.pid}/status").read_text())[1]
        return {"memory_mb": node.memory_info().rss / 1e6, "peak_mb": int(peak_kib) * 1024 / 1e6}

    def _check(self, since_s: float) -> None:
        if self._process.poll() is not None or time.perf_counter() - since_s > _PATIENCE_S:
            self._log.seek(0)
            sys.exit(f"{self._log.read().decode()}\n{self.namespace} does not answer; see above")

    def _send(self) -> int:
        """rclpy publishes only `bytes`. Stamping them in place spares the cores a frame's copy."""
        self._sent_ns, cdr = time.time_ns(), next(self._messages)
        opening = PREAMBLE + pack_header(Header(*divmod(self._sent_ns, 10**9), "camera"))
        ctypes.memmove(cdr, opening, len(opening))
        self._camera.publish(cdr)
        return self._sent_ns

    def _wait(self, stamp_ns: int, seconds: float) -> bool:
        with self._answered:
            return self._answered.wait_for(lambda: self._newest_ns >= stamp_ns, seconds)

    def _on_boxes(self, cdr: bytes) -> None:
        arrived_ns, stamp_ns = time.time_ns(), read_header(cdr).stamp_ns
        with self._answered:
            self.answers.append(((arrived_ns - stamp_ns) / 1e6, cdr))
            self._newest_ns = stamp_ns
            self._answered.notify()


class Rig:
    """Each node gets the `frames`, raw or coded in its `format`, that are set when it starts."""

    def __init__(
        self, node: Node, frames: list[Frame] | list[bytes], environment: dict[str, str]
    ) -> None:
        self.node, self.frames, self.environment = node, frames, environment
        self.format = "jpeg"
        self._numbers = count()
        self._running: dict[str, Contender] = {}
        node.create_subscription(
            DiagnosticArray, topics.DIAGNOSTICS, self._on_report, qos.ANY_PUBLISHER
        )

    @contextmanager
    def start(self, command: Sequence[str]) -> Iterator[tuple[Contender, float]]:
        """Run a node, and give it with its time to first detections, once it has answered."""
        contender = Contender(self, f"/contender_{next(self._numbers)}", command)
        self._running[f"{contender.namespace}/detector"] = contender
        try:
            yield contender, contender.wait_for_first_answer()
        finally:
            contender.close()

    def _on_report(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if contender := self._running.get(status.name):
                contender.reports.append({each.key: each.value for each in status.values})


@contextmanager
def open_rig(frames: list[Frame]) -> Iterator[Rig]:
    """The camera has shared memory for whole frames. The nodes start with no such tuning."""
    environment = dict(os.environ)
    for stop in (signal.SIGINT, signal.SIGTERM):  # so that no node is left behind
        signal.signal(stop, signal.default_int_handler)
    reuse_freed_memory()
    transport.tune_sending(os.environ)
    with ExitStack() as stack:
        rclpy.init(args=[], signal_handler_options=rclpy.SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        rig = Rig(rclpy.create_node("camera"), frames, environment)
        executor = SingleThreadedExecutor()
        executor.add_node(rig.node)
        spinner = threading.Thread(target=executor.spin)
        spinner.start()
        stack.callback(spinner.join)
        stack.callback(executor.shutdown)
        yield rig
