"""The types in bags, and the messages of ROS 1 and Humble as the CDR that `wire` reads."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uavdet_ros.media.bags.storage import Message, Topic
from uavdet_ros.perception.detections import Detections
from uavdet_ros.wire.definitions import typestore
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

DETECTIONS = "vision_msgs/msg/Detection2DArray"
RANGE = "sensor_msgs/msg/Range"


@cache
def _ros1_typestore(topic: Topic) -> Any:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(topic.ros1_definition or "", topic.type_name))
    return store


def with_variance(cdr: bytes) -> bytes:
    """A Range as Jazzy has it. Humble's lacks the last field, whose 0 means unknown."""
    frame_id_bytes = int.from_bytes(cdr[12:16], "little" if cdr[1:2] == b"\1" else "big")
    floats_start = 16 + frame_id_bytes // 4 * 4 + 4  # after one byte for the kind of radiation
    return cdr + bytes(4) if len(cdr) == floats_start + 4 * 4 else cdr


def ros1_as_cdr(message: Message) -> bytes:
    topic = message.topic
    if topic.type_name == RANGE:  # which has no variance in ROS 1 either
        return bytes(typestore().ros1_to_cdr(bytes(message.data) + bytes(4), RANGE))
    if topic.type_name != DETECTIONS:
        return bytes(typestore().ros1_to_cdr(message.data, topic.type_name))
    # ROS 1's Detection2D has other fields, and a number for its class.
    array = _ros1_typestore(topic).deserialize_ros1(message.data, topic.type_name)
    found = [(d.bbox, max(d.results, key=lambda r: r.score)) for d in array.detections if d.results]
    centres = np.array([(box.center.x, box.center.y) for box, _ in found]).reshape(-1, 2)
    halves = np.array([(box.size_x, box.size_y) for box, _ in found]).reshape(-1, 2) / 2
    ids, classes = np.unique([str(best.id) for _, best in found], return_inverse=True)
    scores = np.array([best.score for _, best in found], np.float32)
    xyxy = np.hstack([centres - halves, centres + halves])
    header = Header(array.header.stamp.sec, array.header.stamp.nanosec, array.header.frame_id)
    detections = Detections(xyxy, scores, classes.astype(np.int32))
    return bytes(DetectionWriter(ids.tolist()).write(header, detections))
