"""A labelled data set or a video as a bag."""

from collections.abc import Iterable
from pathlib import Path

import cv2

from uavdet_ros.datasets.bag_boxes import truth_boxes, truth_names
from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.bags.types import DETECTIONS
from uavdet_ros.media.source import SourceFrame
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.images import write_compressed_image
from uavdet_ros.wire.packets import COMPRESSED_IMAGE

IMAGE_TOPIC = "/camera/image_raw/compressed"
TRUTH_TOPIC = "/ground_truth"
_FRAME_ID = "camera_optical"
_FIRST_STAMP_NS = 10**9  # ROS takes a stamp of zero to mean "none"
_JPEG_QUALITY = 95
_FORMATS = {b"\xff\xd8\xff": "jpeg", b"\x89PN": "png"}


def write_frames(
    bag: BagWriter,
    frames: Iterable[SourceFrame],
    stills: bool,
    rate_hz: float,
    data: LabelledSet | None,
) -> int:
    """Write the frames evenly spaced, each with its truth if it has any. Returns how many."""
    truths = {str(image.path): image for image in data.images} if data else {}
    class_names = data.class_names if data else ()
    boxes = DetectionWriter(truth_names(class_names))
    count = 0
    for each in frames:
        stamp_ns = _FIRST_STAMP_NS + round(count * 1e9 / rate_hz)
        header = Header(*divmod(stamp_ns, 10**9), _FRAME_ID)
        image = write_compressed_image(header, *_encoded(each, stills))
        bag.write(IMAGE_TOPIC, COMPRESSED_IMAGE, stamp_ns, image)
        if each.name in truths:
            truth = truth_boxes(truths[each.name], len(class_names))
            bag.write(TRUTH_TOPIC, DETECTIONS, stamp_ns, boxes.write(header, truth))
        count += 1
    return count


def _encoded(each: SourceFrame, still: bool) -> tuple[bytes, str]:
    """A still keeps its pixels exactly, so that the bag scores as the folder does."""
    if not still:
        quality = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
        return cv2.imencode(".jpg", each.frame.to_bgr(), quality)[1].tobytes(), "jpeg"
    data = Path(each.name).read_bytes()
    if data[:3] in _FORMATS:
        return data, _FORMATS[data[:3]]
    return cv2.imencode(".png", each.frame.to_bgr())[1].tobytes(), "png"
