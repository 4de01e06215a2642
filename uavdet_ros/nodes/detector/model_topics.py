"""The latched topics that describe the loaded model."""

from rclpy.node import Node
from vision_msgs.msg import LabelInfo, VisionClass, VisionInfo

from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import header_now


class ModelTopics:
    """Exists for as long as its model is loaded, so late subscribers never read a stale one."""

    def __init__(self, node: Node, model: ModelFile) -> None:
        self._node = node
        names = enumerate(model.info.class_names)
        self._classes = [VisionClass(class_id=index, class_name=name) for index, name in names]
        self._labels = node.create_publisher(LabelInfo, topics.LABEL_INFO, qos.LATCHED)
        self._vision = node.create_publisher(VisionInfo, topics.VISION_INFO, qos.LATCHED)
        self._threshold: float | None = None
        info = VisionInfo(
            header=header_now(node),
            method=model.info.variant,
            database_location=self._labels.topic_name,
            database_version=int(model.sha256[:7], 16),
        )
        self._vision.publish(info)

    def announce(self, threshold: float) -> None:
        if threshold != self._threshold:
            self._threshold = threshold
            labels = LabelInfo(class_map=self._classes, threshold=threshold)
            labels.header = header_now(self._node)
            self._labels.publish(labels)

    def close(self) -> None:
        self._node.destroy_publisher(self._labels)
        self._node.destroy_publisher(self._vision)
