"""How a node tells a file camera that it will miss no detections."""

from collections.abc import Callable

from rclpy.node import Node
from sensor_msgs.msg import TimeReference
from vision_msgs.msg import LabelInfo

from uavdet_ros.nodes.common import qos, topics


def join_playback(
    node: Node,
    on_played: Callable[[TimeReference], None] = lambda _: None,
    on_labels: Callable[[LabelInfo], None] = lambda _: None,
) -> None:
    """Subscribe to `played`, which the file camera waits for, once the detector has been heard.

    Each two processes discover each other separately, and may take seconds to. Call this after
    subscribing to the detections.
    """
    subscribed = False

    def heard(labels: LabelInfo) -> None:
        nonlocal subscribed
        on_labels(labels)
        if not subscribed:
            subscribed = True
            node.create_subscription(TimeReference, topics.PLAYED, on_played, qos.PLAYED)

    node.create_subscription(LabelInfo, topics.LABEL_INFO, heard, qos.LATCHED)
