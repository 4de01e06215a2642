"""`./run demo [SOURCE]`: runs the launch file on a source, saves its overlay, and surveys it."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from threading import Event

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, TimeReference
from vision_msgs.msg import Detection2DArray, LabelInfo

from uavdet_ros.datasets.bag_boxes import BoxLog
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.replay import Playback
from uavdet_ros.media.sources import Source, open_source
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.class_ids import class_names
from uavdet_ros.nodes.common.clock import nanoseconds, steady_timer
from uavdet_ros.nodes.common.playback_handshake import join_playback
from uavdet_ros.nodes.common.runner import Finished, run_node
from uavdet_ros.nodes.playback.demo_review import become_survey
from uavdet_ros.nodes.playback.demo_score import score_line
from uavdet_ros.nodes.playback.demo_video import DemoVideo
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.options import DEMO_FOLDER
from uavdet_ros.wire.detections import read_detections
from uavdet_ros.wire.header import read_header

_STILLS_RATE_HZ = 25.0
_PROGRESS_S = 2.0
_SOURCE_HELP = (
    "Play this video, image folder, bag, camera device or stream URL. "
    "The default is a simulated flight that comes with the package."
)


class Demo(Node):
    def __init__(self, source_text: str, source: Source, scored: bool, ended: Event) -> None:
        """`ended` is set if the source is played to its end."""
        # A namespace of its own keeps these frames away from any detector already running.
        super().__init__("demo", namespace=f"/uavdet_demo_{os.getpid()}")
        self._total, self._ended = source.count, ended
        self._video = DemoVideo(Path.cwd(), source.rate_hz or _STILLS_RATE_HZ)
        self._indices: dict[int, int] = {}  # of the frames played, by stamp
        self._arrivals_ns: list[int] = []
        self._latencies_ms: list[float] = []
        self._boxes = 0
        self._scored_bag = source_text if scored else ""
        self._playback = Playback(BoxLog(topics.DETECTIONS))
        subscribe = self.create_subscription
        subscribe(Detection2DArray, topics.DETECTIONS, self._on_boxes, qos.EVERY_FRAME, raw=True)
        subscribe(CompressedImage, topics.ANNOTATED, self._on_image, qos.EVERY_FRAME, raw=True)
        join_playback(self, self._on_played, self._on_labels)
        steady_timer(self, _PROGRESS_S, self._show_progress)
        steady_timer(self, 0.1, self._finish_with_launch)
        arguments = {
            "source": source_text,
            "namespace": self.get_namespace(),
            "image_topic": "image_raw",
            "overlay": "true",
            "wait_for": "overlay,demo",
        }
        self._launch = subprocess.Popen(
            ["ros2", "launch", "uavdet_ros", "detect.launch.py"]
            + [f"{name}:={value}" for name, value in arguments.items()]
        )

    def close(self) -> None:
        try:
            status = self._launch.wait(0.5)  # Ctrl-C reaches the launch by itself
        except subprocess.TimeoutExpired:
            self._launch.terminate()
            self._launch.wait()
            status = 0
        path = self._video.close()
        if self._arrivals_ns:
            print(f"Done: {self._figures()}")
        if self._scored_bag and self._playback.detections.by_stamp:
            print(score_line(self._scored_bag, self._playback))
        if path:
            print(f"Saved the annotated video: {path}")
        if status:
            sys.exit(1)

    def _finish_with_launch(self) -> None:
        if self._launch.poll() == 0:
            self._ended.set()
        if self._launch.returncode is not None or self._video.failed:
            raise Finished

    def _on_labels(self, labels: LabelInfo) -> None:
        self._playback.class_names = tuple(class_names(labels))

    def _on_played(self, played: TimeReference) -> None:
        stamp_ns = nanoseconds(played.header.stamp)
        self._indices[stamp_ns] = len(self._indices)
        self._playback.frames[stamp_ns] = played.source

    def _on_boxes(self, cdr: bytes) -> None:
        self._arrivals_ns.append(time.time_ns())
        header, detections, _ = read_detections(cdr)
        self._latencies_ms.append((self._arrivals_ns[-1] - header.stamp_ns) / 1e6)
        self._boxes += len(detections)
        if self._scored_bag:
            self._playback.detections.add(cdr, self._arrivals_ns[-1])

    def _on_image(self, cdr: bytes) -> None:
        self._video.add(cdr, self._indices.get(read_header(cdr).stamp_ns))

    def _show_progress(self) -> None:
        if self._arrivals_ns:
            print(self._figures(), flush=True)

    def _figures(self) -> str:
        processed = len(self._arrivals_ns)
        span_s = (self._arrivals_ns[-1] - self._arrivals_ns[0]) / 1e9
        rate = f"{(processed - 1) / span_s:.1f} frames/s, " if span_s else ""
        return (
            f"{processed} of {self._total or len(self._indices)} frames, {rate}"
            f"median latency {median(self._latencies_ms):.0f} ms from camera to detections, "
            f"{self._boxes / processed:.0f} boxes a frame"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run demo",
        description="Detect through ROS 2, and save an annotated video and a review page here.",
    )
    parser.add_argument("source", metavar="SOURCE", nargs="?", help=_SOURCE_HELP)
    given = parser.parse_args().source
    text = str(share_dir() / DEMO_FOLDER) if given is None else given
    if not os.access(Path.cwd(), os.W_OK):
        sys.exit(f"cannot save a video in {Path.cwd()}; run the demo from a folder of your own")
    try:
        source = open_source(text)
        next(iter(source))  # dropping the iterator frees a device for the file camera
    except UavdetError as error:
        sys.exit(str(error))
    ended = Event()
    try:
        run_node(lambda: Demo(text, source, given is None, ended))
    except SystemExit as stop:
        if stop.code or source.live or not ended.is_set():
            raise
    become_survey(text, is_level=given is None)


if __name__ == "__main__":
    main()
