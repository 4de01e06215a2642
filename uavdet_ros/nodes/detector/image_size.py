"""Says how large the images are that boxes refer to, which a calibration may not be for."""

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.perception.frame import Frame
from uavdet_ros.wire.header import Header


class ImageSize:
    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(CameraInfo, topics.IMAGE_SIZE, qos.LATCHED)
        self._size = (0, 0)

    def announce(self, header: Header, frame: Frame) -> None:
        if (frame.width, frame.height) != self._size:
            self._size = frame.width, frame.height
            info = CameraInfo(width=frame.width, height=frame.height)
            info.header.stamp.sec, info.header.stamp.nanosec = header.sec, header.nanosec
            self._publisher.publish(info)
