"""The simulation's ROS messages as CDR bytes, for bags and for live topics alike."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from uavdet_ros.datasets.bag_boxes import IGNORED
from uavdet_ros.media.bags.types import DETECTIONS, typestore
from uavdet_ros.simulation.flight import Pose
from uavdet_ros.simulation.options import CAMERA_FRAME
from uavdet_ros.simulation.truth import Truth
from uavdet_ros.wire.header import Header

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

_NO_POSE = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)


def camera_header(stamp_ns: int) -> Header:
    return Header(*divmod(stamp_ns, 10**9), CAMERA_FRAME)


def camera_info(stamp_ns: int, height: int, width: int, k: list[float], p: list[float]) -> bytes:
    lens = "plumb_bob", np.zeros(5), np.array(k), np.eye(3).ravel(), np.array(p)
    whole = _make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return _serialised(CAMERA_INFO, _header(stamp_ns), height, width, *lens, 0, 0, whole)


def transforms(stamp_ns: int, poses: Mapping[tuple[str, str], Pose]) -> bytes:
    """`poses` are by parent and child frame."""
    stamped = []
    for (parent, child), pose in poses.items():
        transform = _placement("Transform", "Vector3", pose.numbers())
        header = _header(stamp_ns, parent)
        stamped.append(_make("geometry_msgs/TransformStamped", header, child, transform))
    return _serialised(TRANSFORMS, stamped)


def truth(stamp_ns: int, sightings: Truth) -> bytes:
    """Each detection has an identity, and its hypothesis has the pose in the world's frame."""
    header, found = _header(stamp_ns), []
    for each in sightings:
        name = f"{IGNORED}:{each.class_name}" if each.ignored else each.class_name
        pose = [*each.position, 0, 0, np.sin(each.yaw / 2), np.cos(each.yaw / 2)]
        found.append(_detection(header, name, each.xyxy.tolist(), pose, str(each.identity)))
    return _serialised(DETECTIONS, header, found)


def labelled_boxes(stamp_ns: int, boxes: Iterable[Sequence[float]]) -> bytes:
    """Gazebo's boxes as ros_gz_bridge carries them: the label's number is the class."""
    header = _header(stamp_ns)
    found = [_detection(header, str(label), xyxy, _NO_POSE, "") for label, *xyxy in boxes]
    return _serialised(DETECTIONS, header, found)


def _detection(
    header: Any, class_id: str, xyxy: Sequence[float], pose: Sequence[float], identity: str
) -> Any:
    x0, y0, x1, y1 = xyxy
    centre = _make("vision_msgs/Point2D", (x0 + x1) / 2, (y0 + y1) / 2)
    box = _make(
        "vision_msgs/BoundingBox2D", _make("vision_msgs/Pose2D", centre, 0), x1 - x0, y1 - y0
    )
    result = _make(
        "vision_msgs/ObjectHypothesisWithPose",
        _make("vision_msgs/ObjectHypothesis", class_id, 1.0),
        _make("geometry_msgs/PoseWithCovariance", _placement("Pose", "Point", pose), np.zeros(36)),
    )
    return _make("vision_msgs/Detection2D", header, [result], box, identity)


def _placement(kind: str, position_kind: str, numbers: Sequence[float]) -> Any:
    position = _make(f"geometry_msgs/{position_kind}", *numbers[:3])
    return _make(f"geometry_msgs/{kind}", position, _make("geometry_msgs/Quaternion", *numbers[3:]))


def _header(stamp_ns: int, frame_id: str = CAMERA_FRAME) -> Any:
    stamp = _make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
    return _make("std_msgs/Header", stamp, frame_id)


def _make(name: str, *fields: Any) -> Any:
    types: Any = typestore().types
    return types[name.replace("/", "/msg/")](*fields)


def _serialised(type_name: str, *fields: Any) -> bytes:
    types: Any = typestore().types
    return bytes(typestore().serialize_cdr(types[type_name](*fields), type_name))
