"""Message definitions for bags, and ROS 1 messages as the CDR that `wire` reads."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from uavdet_ros.media.bags.storage import Message, Topic
from uavdet_ros.perception.detections import Detections
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)

# The fields of vision_msgs 4 (Humble and later), which rosbags does not carry.
_VISION_MSGS = {
    "Point2D": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "ObjectHypothesis": "string class_id; float64 score",
    "ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
    ),
    "Detection2D": (
        "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; string id"
    ),
    "Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
    "VisionClass": "uint16 class_id; string class_name",
    "LabelInfo": "std_msgs/Header header; VisionClass[] class_map; float32 threshold",
    "VisionInfo": (
        "std_msgs/Header header; string method; string database_location; int32 database_version"
    ),
}
_UAVDET_MSGS = {
    "Target": (
        "uint64 id; string class_id; float32 score; bool has_position; "
        "geometry_msgs/Point position; float64[9] position_covariance; "
        "geometry_msgs/Vector3 velocity; float64[9] velocity_covariance; "
        "bool has_geodetic; float64 latitude; float64 longitude; float64 altitude"
    ),
    "TargetArray": "std_msgs/Header header; Target[] targets",
}


@cache
def typestore() -> Typestore:
    """Jazzy's standard messages, vision_msgs and uavdet_msgs."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for package, messages in (("vision_msgs", _VISION_MSGS), ("uavdet_msgs", _UAVDET_MSGS)):
        for name, fields in messages.items():
            store.register(get_types_from_msg(fields.replace("; ", "\n"), f"{package}/msg/{name}"))
    return store


@cache
def _ros1_typestore(topic: Topic) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(topic.ros1_definition or "", topic.type_name))
    return store


def ros1_as_cdr(message: Message) -> bytes:
    topic = message.topic
    if topic.type_name != DETECTIONS:
        return bytes(typestore().ros1_to_cdr(message.data, topic.type_name))
    # ROS 1's Detection2D has other fields, and a number for its class.
    array: Any = _ros1_typestore(topic).deserialize_ros1(message.data, topic.type_name)
    found = [(d.bbox, max(d.results, key=lambda r: r.score)) for d in array.detections if d.results]
    centres = np.array([(box.center.x, box.center.y) for box, _ in found]).reshape(-1, 2)
    halves = np.array([(box.size_x, box.size_y) for box, _ in found]).reshape(-1, 2) / 2
    ids, classes = np.unique([str(best.id) for _, best in found], return_inverse=True)
    scores = np.array([best.score for _, best in found], np.float32)
    xyxy = np.hstack([centres - halves, centres + halves])
    header = Header(array.header.stamp.sec, array.header.stamp.nanosec, array.header.frame_id)
    detections = Detections(xyxy, scores, classes.astype(np.int32))
    return bytes(DetectionWriter(ids.tolist()).write(header, detections))
