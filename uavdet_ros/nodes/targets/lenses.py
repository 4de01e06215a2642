"""The lens of each frame, from the parameters or CameraInfo, at the size that the frame had."""

from collections import deque
from pathlib import Path

from ament_index_python import PackageNotFoundError, get_package_share_directory
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import CameraInfo

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.calibration import Calibrations, pinhole, read_calibration
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.nodes.camera.sensors import Channel
from uavdet_ros.nodes.camera.subscription import resolve_topic
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import nanoseconds
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.perception.detections import Detections
from uavdet_ros.wire.topics import camera_and_image

_SIZES_HELD = 8
_OVERHANG = 1.05  # another detector's boxes may reach a little past the image


class Lenses:
    def __init__(self, node: Node, values: NodeParameters, channel: Channel) -> None:
        _, image = camera_and_image(resolve_topic(node, values["image_topic"]))
        rectified, url = "rect" in image.split("_"), values["camera_info_url"]
        self._node, self._topic, self._hfov_deg = node, channel.topic, values["hfov_deg"]
        if url and self._hfov_deg:
            raise UavdetError("hfov_deg and camera_info_url are both set; give one of them")
        self._from_file = read_calibration(_path_of(url), rectified) if url else None
        self._calibrations = Calibrations(rectified)
        self._sizes: deque[tuple[int, tuple[int, int]]] = deque(maxlen=_SIZES_HELD)
        self._latched = False
        self._sized_by = node.create_subscription(
            CameraInfo, topics.IMAGE_SIZE, self._on_size, qos.LATCHED
        )
        if not (url or self._hfov_deg):
            node.create_subscription(CameraInfo, self._topic, self._on_info, channel.profile)

    @property
    def is_coming(self) -> bool:
        """Whether our detector runs, and has yet to say how large its images are."""
        return not self._sizes and self._node.count_publishers(self._sized_by.topic_name) > 0

    def at(self, stamp_ns: int, boxes: Detections) -> Lens:
        earlier = (size for since_ns, size in reversed(self._sizes) if since_ns <= stamp_ns)
        size = next(earlier, self._sizes[-1][1] if self._sizes else None)
        if size is None and (self._hfov_deg or self.is_coming):
            raise UavdetError(
                f"the image's size is not known; uavdet's detector gives it on {topics.IMAGE_SIZE}"
            )
        if size and self._hfov_deg:
            return pinhole(self._hfov_deg, size)
        if not (self._from_file or self._calibrations):
            raise UavdetError(
                f"no CameraInfo on {self._topic}; publish it, or give camera_info_url or hfov_deg"
            )
        lens = self._from_file or self._calibrations.at(stamp_ns)
        if size:
            return lens.scaled_to(size)
        if len(boxes) and (boxes.xyxy[:, 2:] > _OVERHANG * lens.size).any():
            width, height = lens.size
            raise UavdetError(
                f"boxes lie outside the calibration's {width:.0f}x{height:.0f}; "
                "calibrate at the size that is streamed"
            )
        return lens

    def ask_for_latched_info(self) -> None:
        """Some drivers publish their calibration once, for those who ask for old messages."""
        if not (self._calibrations or self._latched):
            topic = self._node.resolve_topic_name(self._topic)
            self._latched = any(
                each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
                for each in self._node.get_publishers_info_by_topic(topic)
            )
            if self._latched:
                self._node.create_subscription(CameraInfo, self._topic, self._on_info, qos.LATCHED)

    def _on_info(self, info: CameraInfo) -> None:
        self._calibrations.add(nanoseconds(info.header.stamp), info)

    def _on_size(self, info: CameraInfo) -> None:
        self._sizes.append((nanoseconds(info.header.stamp), (info.width, info.height)))


def _path_of(url: str) -> Path:
    """Take a path, or a URL as camera_info_manager does."""
    if not url.startswith("package://"):
        return Path(url.removeprefix("file://")).expanduser()
    package, _, inside = url.removeprefix("package://").partition("/")
    try:
        return Path(get_package_share_directory(package), inside)
    except (PackageNotFoundError, ValueError):
        raise UavdetError(f"camera_info_url names the package {package!r}; source it") from None
