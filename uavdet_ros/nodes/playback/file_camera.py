"""The file camera: plays a video, folder, bag, device or stream on the image topic."""

import math
import os
import threading
import time

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image, TimeReference
from vision_msgs.msg import Detection2DArray

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bag_source import BagSource
from uavdet_ros.media.sources import Source, SourceFrame, open_source, without_credentials
from uavdet_ros.nodes.camera.sensors import sensor_channels
from uavdet_ros.nodes.camera.subscription import resolve_topic
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import now_ns, steady_timer
from uavdet_ros.nodes.common.diagnostics import Diagnostics
from uavdet_ros.nodes.common.health_report import REPORT_S, HealthReport, Level, Problem
from uavdet_ros.nodes.common.rclpy_internals import fastest_publish
from uavdet_ros.nodes.common.runner import STOP_GRACE_S, Finished, run_node
from uavdet_ros.nodes.common.transport import tune_sending
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.parameters import FILE_CAMERA, SOURCE_VARIABLE
from uavdet_ros.nodes.playback.bag_sensors import BagSensors
from uavdet_ros.nodes.playback.player import Player
from uavdet_ros.nodes.playback.stamper import Stamper
from uavdet_ros.nodes.supervision.watchdog import FRAME, watched
from uavdet_ros.wire.header import Header, read_header
from uavdet_ros.wire.images import write_image

FRAME_ID = "camera_optical"
_TICK_S = 0.1
# The listeners discover one another a little later than this node discovers them.
_SETTLE_TICKS = 3
_IMPATIENT_TICKS = 100


class FileCamera(Node):
    def __init__(self) -> None:
        super().__init__("file_camera", namespace=topics.NAMESPACE)
        values = NodeParameters(self, FILE_CAMERA)
        self._source = self._open(values["source"], resolve_topic(self, values["image_topic"]))
        # A recording must reach everyone from its first frame. A camera waits for no companion.
        self._wait_for = set() if self._source.live else set(values["wait_for"])
        self._stamper = Stamper()
        self._player = Player(self._source, values["source_rate_hz"], self._send, self._warn)
        self._thread = threading.Thread(target=self._play, name="player", daemon=True)
        self._ticks = self._ready_ticks = 0
        self.create_subscription(
            Detection2DArray,
            topics.DETECTIONS,
            lambda cdr: self._player.processed(read_header(cdr).stamp_ns),
            qos.RESULTS,
            raw=True,
        )
        self._played = self.create_publisher(TimeReference, topics.PLAYED, qos.PLAYED)
        self._images = self.create_publisher(Image, values["image_topic"], qos.IMAGES)
        self._publish_image = fastest_publish(self, self._images)
        self._sensors: BagSensors | None = None
        if values["sensors"] and isinstance(self._source, BagSource):
            self._sensors = BagSensors(self, self._source, sensor_channels(self, values))
        steady_timer(self, _TICK_S, self._tick)
        if self._source.live:
            self._diagnostics = Diagnostics(self)
            steady_timer(self, REPORT_S, self._report)

    def close(self) -> None:
        self._player.stop()
        if self._thread.is_alive():
            self._thread.join()

    def _open(self, source: str, image_topic: str) -> Source:
        whole = os.environ.get(SOURCE_VARIABLE, "")
        source = whole if without_credentials(whole) == source else source
        try:
            return open_source(source, self._warn, wait_s=math.inf)
        except UavdetError:
            if "://" in source:
                raise
            # The image topic chooses among the cameras of a bag that has several.
            return open_source(source, self._warn, image_topic, math.inf)

    def _tick(self) -> None:
        if self._thread.ident is None:
            self._start_when_heard()
        elif not self._thread.is_alive():
            raise Finished

    def _report(self) -> None:
        problem = self._source.problem()
        problems = [Problem(Level.WARN, problem)] if problem else []
        values = {"frames_sent": str(self._player.frames_sent)}
        self._diagnostics.publish(HealthReport(problems, values), "receiving", self._source.name)

    def _start_when_heard(self) -> None:
        watching, following = (
            {each.node_name for each in self.get_subscriptions_info_by_topic(publisher.topic_name)}
            for publisher in (self._images, self._played)
        )
        missing = self._wait_for - watching - following
        # The recorder takes frames from its start, but hears detections only once it follows.
        missing |= (self._wait_for & {"recorder"}) - (watching & following)
        ready = not missing and self._images.get_subscription_count() > 0
        self._ticks += 1
        self._ready_ticks = self._ready_ticks + 1 if ready else 0
        if self._ready_ticks > _SETTLE_TICKS:
            self.get_logger().info(f"playing {self._source.name} on {self._images.topic_name}")
            self._thread.start()
        elif self._ticks == _IMPATIENT_TICKS and not ready:
            awaited = ", ".join(sorted(missing)) or "a node"
            self.get_logger().info(f"waiting for {awaited} to subscribe before playing")

    def _play(self) -> None:
        self._player.play()
        # A recorder may still be receiving the last frame.
        self._images.wait_for_all_acked(Duration(nanoseconds=500_000_000))
        self.get_logger().info(f"played {self._player.frames_sent} frames")

    @watched("publishing", FRAME)
    def _send(self, frame: SourceFrame) -> int:
        age_ns = time.monotonic_ns() - (frame.stamp_ns or 0) if self._source.live else 0
        stamp_ns = self._stamper.stamp_ns(now_ns(self), age_ns)
        played = TimeReference(source=frame.name.encode(errors="replace").decode())
        played.header.stamp = stamp = Time(nanoseconds=stamp_ns).to_msg()
        played.header.frame_id = frame_id = self._source.frame_id or FRAME_ID
        if self._sensors:
            self._sensors.play(frame.stamp_ns or 0, stamp_ns)
        played.time_ref = Time(nanoseconds=max(frame.stamp_ns or 0, 0)).to_msg()
        self._played.publish(played)
        self._publish_image(write_image(Header(stamp.sec, stamp.nanosec, frame_id), frame.frame))
        return stamp_ns

    def _warn(self, text: str) -> None:
        self.get_logger().warning(text)


def main() -> None:
    tune_sending(os.environ)
    run_node(FileCamera, STOP_GRACE_S)
