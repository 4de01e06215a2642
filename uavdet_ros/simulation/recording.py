"""Simulated frames and their truth, as a bag or as a data set in VisDrone's layout."""

from collections.abc import Iterable
from pathlib import Path

import cv2

from uavdet_ros.datasets.formats.visdrone import CLASS_NAMES
from uavdet_ros.datasets.to_bag import IMAGE_TOPIC, TRUTH_TOPIC
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.bags.types import DETECTIONS
from uavdet_ros.simulation import messages
from uavdet_ros.simulation.lockstep import Shot
from uavdet_ros.simulation.options import (
    CAMERA_FRAME,
    DRONE_FRAME,
    FIX_TOPIC,
    INFO_TOPIC,
    TF_TOPIC,
    WORLD_FRAME,
)
from uavdet_ros.wire.images import write_compressed_image
from uavdet_ros.wire.packets import COMPRESSED_IMAGE

_JPEG_QUALITY = 92


def write_bag(shots: Iterable[Shot], folder: Path, jpeg_quality: int = _JPEG_QUALITY) -> None:
    with BagWriter(folder) as bag:
        for shot in shots:
            at = shot.stamp_ns
            poses = {
                (WORLD_FRAME, DRONE_FRAME): shot.drone,
                (DRONE_FRAME, CAMERA_FRAME): shot.gimbal,
            }
            image = write_compressed_image(messages.camera_header(at), _jpeg(shot, jpeg_quality))
            for stamp_ns, position in shot.fixes.items():
                bag.write(FIX_TOPIC, messages.FIX, stamp_ns, messages.fix(stamp_ns, position))
            bag.write(TF_TOPIC, messages.TRANSFORMS, at, messages.transforms(at, poses))
            bag.write(INFO_TOPIC, messages.CAMERA_INFO, at, messages.camera_info(at, *shot.info))
            bag.write(IMAGE_TOPIC, COMPRESSED_IMAGE, at, image)
            bag.write(TRUTH_TOPIC, DETECTIONS, at, messages.truth(at, shot.truth))


def write_dataset(shots: Iterable[Shot], folder: Path) -> None:
    for part in ("images", "annotations"):
        (folder / part).mkdir(parents=True)
    for index, shot in enumerate(shots):
        rows = []
        for each in shot.truth:
            x, y, right, bottom = map(int, each.xyxy)
            score, category = int(not each.ignored), CLASS_NAMES.index(each.class_name) + 1
            rows.append(f"{x},{y},{right - x},{bottom - y},{score},{category},0,0\n")
        name = f"{shot.file_prefix}{index:06}"
        (folder / f"images/{name}.jpg").write_bytes(_jpeg(shot, _JPEG_QUALITY))
        (folder / f"annotations/{name}.txt").write_text("".join(rows))


def _jpeg(shot: Shot, quality: int) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", shot.frame.to_bgr(), options)[1].tobytes()
