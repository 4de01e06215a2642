"""The latched topics that describe the loaded model."""

from rclpy.node import Node
from rclpy.time import Time
from vision_msgs.msg import LabelInfo, VisionClass, VisionInfo

from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import now_ns


class ModelTopics:
    """Exists for as long as its model is loaded, so late subscribers never read a stale one."""

    def __init__(self, node: Node, model: ModelFile) -> None:
        self._node = node
        self._class_names = model.info.class_names
        self._labels = node.create_publisher(LabelInfo, topics.LABEL_INFO, qos.LATCHED)
        self._vision = node.create_publisher(VisionInfo, topics.VISION_INFO, qos.LATCHED)
        self._threshold: float | None = None
        info = VisionInfo(
            method=model.info.variant,
            database_location=self._labels.topic_name,
            database_version=int(model.sha256[:7], 16),
        )
        info.header.stamp = Time(nanoseconds=now_ns(node)).to_msg()
        self._vision.publish(info)

    def announce(self, threshold: float) -> None:
        if threshold == self._threshold:
            return
        self._threshold = threshold
        classes = [
            VisionClass(class_id=index, class_name=name)
            for index, name in enumerate(self._class_names)
        ]
        labels = LabelInfo(class_map=classes, threshold=float(threshold))
        labels.header.stamp = Time(nanoseconds=now_ns(self._node)).to_msg()
        self._labels.publish(labels)

    def close(self) -> None:
        self._node.destroy_publisher(self._labels)
        self._node.destroy_publisher(self._vision)
