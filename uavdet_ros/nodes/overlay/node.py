"""The overlay node: frames with their boxes drawn, as JPEG, for as long as someone listens."""

from contextlib import suppress
from functools import lru_cache

import cv2
from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage
from vision_msgs.msg import Detection2DArray, LabelInfo

from uavdet_ros.media.camera_messages.reader import FrameReader, LazyFrame
from uavdet_ros.nodes.camera.subscription import CameraSubscription, resolve_topic
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.class_ids import class_names, renumbered
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.runner import STOP_GRACE_S, run_node
from uavdet_ros.nodes.overlay.pairing import Pairing
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.parameters import OVERLAY
from uavdet_ros.perception.drawing import draw_detections
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.tracking.trails import Trails
from uavdet_ros.wire.detections import read_tracks
from uavdet_ros.wire.header import read_header
from uavdet_ros.wire.images import write_compressed_image

_POLL_S = 0.25
_JPEG_QUALITY = 90
_MAX_CAMERAS = 4


class Overlay(Node):
    """With no listener it takes no frames, so it costs the camera nothing.

    It draws the tracks while something publishes them, and otherwise the detections.
    """

    def __init__(self) -> None:
        super().__init__("overlay", namespace=topics.NAMESPACE)
        self._image_topic = NodeParameters(self, OVERLAY)["image_topic"]
        resolve_topic(self, self._image_topic)
        self._annotated = self.create_publisher(CompressedImage, topics.ANNOTATED, qos.IMAGES)
        self._inputs: tuple[Subscription, CameraSubscription] | None = None
        self._pairing: Pairing[LazyFrame, bytes] = Pairing()
        # A reader for each frame_id: of two cameras, the boxes show which the detector chose.
        self._reader_for = lru_cache(_MAX_CAMERAS)(lambda frame_id: FrameReader())
        self._class_names: list[str] = []
        self._boxes_topic = topics.DETECTIONS
        self._trails = Trails()
        self.create_subscription(LabelInfo, topics.LABEL_INFO, self._on_labels, qos.LATCHED)
        steady_timer(self, _POLL_S, self._follow_listeners)

    def close(self) -> None:
        if self._inputs:
            detections, camera = self._inputs
            self.destroy_subscription(detections)
            camera.close()
        self._inputs, self._pairing = None, Pairing()
        self._reader_for.cache_clear()

    def _follow_listeners(self) -> None:
        listening = self._annotated.get_subscription_count()
        tracking = self.count_publishers(self.resolve_topic_name(topics.TRACKS))
        topic = topics.TRACKS if tracking else topics.DETECTIONS
        if not listening or topic != self._boxes_topic:
            self.close()
        self._boxes_topic = topic
        if listening and not self._inputs:
            self._inputs = (
                self.create_subscription(
                    Detection2DArray, topic, self._on_boxes, qos.RESULTS, raw=True
                ),
                CameraSubscription(
                    self, self._image_topic, self._on_image, qos.IMAGES.depth, every_publisher=True
                ),
            )

    def _on_labels(self, labels: LabelInfo) -> None:
        self._class_names = class_names(labels)

    def _on_image(self, type_name: str, cdr: bytes) -> None:
        with suppress(BadFrame):  # the detector reports it
            for image in self._reader_for(read_header(cdr).frame_id).read(type_name, cdr):
                if isinstance(image, BadFrame):
                    continue
                if boxes := self._pairing.add_image(image.header, image, image.held_bytes):
                    self._draw(image, boxes)

    def _on_boxes(self, boxes: bytes) -> None:
        with suppress(BadFrame):
            if image := self._pairing.add_boxes(read_header(boxes), boxes):
                self._draw(image, boxes)

    def _draw(self, image: LazyFrame, boxes: bytes) -> None:
        header, bgr = image.header, image.load(None).to_bgr()
        _, detections, names, ids = read_tracks(boxes)
        # Numbering the classes as the model does keeps each one's colour from frame to frame.
        detections = renumbered(detections, names, self._class_names)
        if self._boxes_topic == topics.TRACKS:
            self._trails.draw(bgr, detections, ids.astype("S20"), header.stamp_ns)
        draw_detections(bgr, detections, self._class_names)
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        self._annotated.publish(write_compressed_image(header, jpeg.tobytes()))


def main() -> None:
    run_node(Overlay, STOP_GRACE_S)
