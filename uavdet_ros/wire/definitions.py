"""Message definitions, with no ROS."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uavdet_ros.paths import share_dir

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


@cache
def typestore() -> Any:
    """A rosbags type store of Jazzy's standard messages, vision_msgs and uavdet_msgs."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in _VISION_MSGS.items():
        store.register(get_types_from_msg(fields.replace("; ", "\n"), f"vision_msgs/msg/{name}"))
    for file in (share_dir() / "uavdet_msgs/msg").glob("*.msg"):
        store.register(get_types_from_msg(file.read_text(), f"uavdet_msgs/msg/{file.stem}"))
    return store
