"""Message definitions, with no ROS."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uavdet_ros.paths import share_dir
from uavdet_ros.wire.packets import COMPRESSED_VIDEO, FFMPEG_PACKET

VIEW = "uavdet_msgs/msg/View"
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

_VIDEO_MSGS = {
    FFMPEG_PACKET: (
        "std_msgs/Header header; int32 width; int32 height; string encoding; uint64 pts; "
        "uint8 flags; bool is_bigendian; uint8[] data"
    ),
    COMPRESSED_VIDEO: (
        "builtin_interfaces/Time timestamp; string frame_id; uint8[] data; string format"
    ),
}


@cache
def typestore() -> Any:
    """A rosbags type store of Jazzy's standard messages, vision_msgs, video and uavdet_msgs."""
    store = get_typestore(Stores.ROS2_JAZZY)
    vision = {f"vision_msgs/msg/{name}": fields for name, fields in _VISION_MSGS.items()}
    for name, fields in {**vision, **_VIDEO_MSGS}.items():
        store.register(get_types_from_msg(fields.replace("; ", "\n"), name))
    for file in (share_dir() / "uavdet_msgs/msg").glob("*.msg"):
        store.register(get_types_from_msg(file.read_text(), f"uavdet_msgs/msg/{file.stem}"))
    return store
