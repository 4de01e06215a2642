"""The simulation's ROS messages as CDR bytes, for bags and for live topics alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uavdet_ros.datasets.bag_boxes import IGNORED
from uavdet_ros.perception.detections import Detections
from uavdet_ros.simulation.earth import geodetic
from uavdet_ros.simulation.flight import Pose
from uavdet_ros.simulation.options import CAMERA_FRAME, DRONE_FRAME
from uavdet_ros.simulation.scenery.shapes import Floats
from uavdet_ros.simulation.truth import Truth
from uavdet_ros.wire.definitions import typestore
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
FIX = "sensor_msgs/msg/NavSatFix"
TRANSFORMS = "tf2_msgs/msg/TFMessage"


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
        shift = _make("geometry_msgs/Vector3", *pose.numbers()[:3])
        turn = _make("geometry_msgs/Quaternion", *pose.numbers()[3:])
        transform = _make("geometry_msgs/Transform", shift, turn)
        header = _header(stamp_ns, parent)
        stamped.append(_make("geometry_msgs/TransformStamped", header, child, transform))
    return _serialised(TRANSFORMS, stamped)


def fix(stamp_ns: int, position: Floats) -> bytes:
    """An exact fix of the drone at this place in the world."""
    types, header = typestore().types, _header(stamp_ns, DRONE_FRAME)
    kind = types["sensor_msgs/msg/NavSatStatus"]
    status, known = kind(kind.STATUS_FIX, kind.SERVICE_GPS), types[FIX].COVARIANCE_TYPE_KNOWN
    return _serialised(FIX, header, status, *geodetic(position), np.zeros(9), known)


def truth(stamp_ns: int, sightings: Truth) -> bytes:
    """Each detection has an identity, and its hypothesis has the pose in the world's frame."""
    names = [f"{IGNORED}:" * each.ignored + each.class_name for each in sightings]
    poses = [[*s.position, *s.rotation.as_quat()] for s in sightings]
    boxes, ids = _certain([each.xyxy for each in sightings]), [each.identity for each in sightings]
    return DetectionWriter(names).write(camera_header(stamp_ns), boxes, ids, poses)


def labelled_boxes(stamp_ns: int, boxes: Sequence[Sequence[float]]) -> bytes:
    """Gazebo's boxes as ros_gz_bridge carries them: the label's number is the class."""
    writer = DetectionWriter([str(box[0]) for box in boxes])
    return writer.write(camera_header(stamp_ns), _certain([box[1:] for box in boxes]))


def _certain(xyxy: list[Any]) -> Detections:
    """Boxes of score 1, each with a class name of its own."""
    classes = np.arange(len(xyxy), dtype=np.int32)
    return Detections(np.reshape(xyxy, (-1, 4)), np.ones(len(xyxy), np.float32), classes)


def _header(stamp_ns: int, frame_id: str = CAMERA_FRAME) -> Any:
    stamp = _make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
    return _make("std_msgs/Header", stamp, frame_id)


def _make(name: str, *fields: Any) -> Any:
    return typestore().types[name.replace("/", "/msg/")](*fields)


def _serialised(type_name: str, *fields: Any) -> bytes:
    return bytes(typestore().serialize_cdr(typestore().types[type_name](*fields), type_name))
