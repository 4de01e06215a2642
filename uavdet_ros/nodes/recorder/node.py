"""The recorder node: frames and results to a new bag, as they arrived."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionInfo

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.nodes.camera.sensors import TF, TF_STATIC, Channel, sensor_channels
from uavdet_ros.nodes.camera.subscription import (
    CameraSubscription,
    resolve_topic,
)
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import now_ns
from uavdet_ros.nodes.common.custom_messages import target_array
from uavdet_ros.nodes.common.playback_handshake import join_playback
from uavdet_ros.nodes.common.runner import run_node
from uavdet_ros.nodes.common.unique_paths import unique_path
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.parameters import RECORDER

_RESULTS = (
    Channel(topics.DETECTIONS, Detection2DArray, qos.EVERY_FRAME),
    Channel(topics.TRACKS, Detection2DArray, qos.EVERY_FRAME),
    Channel(topics.TARGETS, target_array(), qos.EVERY_FRAME),
    Channel(topics.LABEL_INFO, LabelInfo, qos.LATCHED),
    Channel(topics.VISION_INFO, VisionInfo, qos.LATCHED),
    Channel(topics.DIAGNOSTICS, DiagnosticArray, qos.ANY_PUBLISHER),
)
_FRAMES_QUEUED = 30  # rides out a second's stall of the disk


class Recorder(Node):
    def __init__(self) -> None:
        super().__init__("recorder", namespace=topics.NAMESPACE)
        values = NodeParameters(self, RECORDER)
        self._image_topic = resolve_topic(self, values["image_topic"])
        sensors = [TF, TF_STATIC, *sensor_channels(self, values)] if values["sensors"] else []
        prefix = self.get_namespace().strip("/").replace("/", "-") or topics.NAMESPACE
        self._bag = BagWriter(unique_path(Path(values["record_dir"]).expanduser(), prefix))
        self._failure: str | None = None
        self._frames = 0
        for channel in (*_RESULTS, *sensors):
            topic, message, profile = channel
            if message is None:  # not built, so nothing publishes it either
                continue
            name = self.resolve_topic_name(topic)
            if profile.durability == DurabilityPolicy.TRANSIENT_LOCAL:
                self._bag.latched.add(name)
            write = partial(self._write, name, channel.type_name)
            self.create_subscription(message, topic, write, profile, raw=True)
        join_playback(self)
        CameraSubscription(self, values["image_topic"], self._on_image, _FRAMES_QUEUED)
        self.get_logger().info(f"recording to {self._bag.path.absolute()}")

    def close(self) -> None:
        if self._failure is None:
            try:
                self._bag.close()
            except OSError as error:
                self._failure = self._describe(error)
        if self._failure:
            raise UavdetError(self._failure)
        self.get_logger().info(f"saved {self._frames} frames in {self._bag.path.absolute()}")

    def _on_image(self, type_name: str, cdr: bytes) -> None:
        self._frames += 1
        self._write(self._image_topic, type_name, cdr)

    def _write(self, topic: str, type_name: str, cdr: bytes) -> None:
        if self._failure:
            return
        try:
            self._bag.write(topic, type_name, now_ns(self), cdr)
        except OSError as error:
            # Exiting now would end the launch, and detection with it, in flight.
            self._failure = self._describe(error)
            self.get_logger().error(self._failure)
            with suppress(OSError):
                self._bag.close()

    def _describe(self, error: OSError) -> str:
        return (
            f"the recording {self._bag.path.absolute()} is cut short: {error.strerror}; "
            "free some space or set record_dir"
        )


def main() -> None:
    run_node(Recorder)
