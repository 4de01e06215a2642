"""Writing frames and a model's boxes as a YOLO set, in the layout of Ultralytics and CVAT."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import yaml
from PIL import Image

from uavdet_ros.errors import one_line
from uavdet_ros.files import atomic_path
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.frame import Frame, decode_image

_ORIENTATION = 0x0112
_JPEG_QUALITY = 95
# JPEG's comment and application segments, but for JFIF's and Adobe's, which describe the colours.
_TAG_MARKERS = {*range(0xE1, 0xEE), 0xEF, 0xFE}
_SEGMENT = re.compile(rb"\xff([^\0\xff])")
_START_OF_SCAN, _END = 0xDA, b"\xff\xd9"
_LONGEST_STEM = 60  # characters, each of up to four bytes
_VAL_SHARE = 0.2


class YoloWriter:
    """Fills a new folder, which is a set once `close` has been called, if it was given a frame."""

    def __init__(self, folder: Path, class_names: Sequence[str], origin: str) -> None:
        self._folder, self._class_names, self._origin = folder, class_names, origin
        self._stems: set[str] = set()
        self._written: list[tuple[Path, Path, bool]] = []  # image, labels, whether it has a box

    def __len__(self) -> int:
        return len(self._written)

    def add(self, name: str, frame: Frame, boxes: Detections, still: Path | None = None) -> None:
        """`still` is the image file that the frame came from, if any."""
        # Labels go with an image by its stem, which CVAT cuts at a dot.
        stem = wanted = re.sub(r"[^\w-]", "-", name)[-_LONGEST_STEM:]
        copies = 1
        while stem.casefold() in self._stems:
            copies += 1
            stem = f"{wanted}-{copies}"
        self._stems.add(stem.casefold())
        suffix, encoded = _encoded(frame, still)
        rows = _rows(boxes, (frame.width, frame.height))
        files = Path("images/train", stem + suffix), Path("labels/train", f"{stem}.txt")
        # The labels go first, since an image without any would be read as empty.
        for file, content in ((files[1], rows.encode()), (files[0], encoded)):
            with atomic_path(self._folder / file) as partial:
                partial.write_bytes(content)
        self._written.append((*files, len(boxes) > 0))

    def close(self) -> None:
        if not self._written:
            return
        held_out = self._held_out()
        for *files, _ in held_out:
            for file in map(Path, files):
                target = self._folder / file.parts[0] / "val" / file.name
                target.parent.mkdir(exist_ok=True)
                (self._folder / file).rename(target)
        # CVAT takes any other key for a split, so the origin is a comment.
        description = {
            "train": "images/train",
            "val": "images/val" if held_out else "images/train",
            "names": dict(enumerate(self._class_names)),
        }
        (self._folder / "data.yaml").write_text(
            f"# The boxes are model-labelled, by {one_line(self._origin)}.\n"
            "# Correct them before training: the model's misses are missing here too.\n"
            + yaml.safe_dump(description, sort_keys=False, allow_unicode=True),
            encoding="utf-8",
        )

    def _held_out(self) -> list[tuple[Path, Path, bool]]:
        """One run of frames, since neighbours look alike: the last that has a box, if it can."""
        count = max(round(len(self) * _VAL_SHARE), len(self) > 1)
        with_boxes = [index for index, (*_, has_box) in enumerate(self._written) if has_box]
        can_share = with_boxes and with_boxes[-1] - with_boxes[0] >= count
        end = with_boxes[-1] + 1 if can_share else len(self)
        return self._written[end - count : end]


def _rows(boxes: Detections, size: tuple[int, int]) -> str:
    corners = (boxes.xyxy.astype(float).reshape(-1, 2, 2) / size).clip(0, 1)
    table = np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]])
    return "".join(
        f"{index} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n"
        for index, (x, y, width, height) in zip(boxes.classes, table, strict=True)
        if min(width, height) >= 1e-6
    )


def _encoded(frame: Frame, still: Path | None) -> tuple[str, bytes]:
    """The 8-bit image that the detector saw. A labelling tool would show 16 bits as one grey."""
    is_lossy = frame.pixels.dtype == np.uint8 and (still is not None or frame.layout != "mono")
    if still and is_lossy:
        data = still.read_bytes()
        is_lossy = data.startswith(b"\xff\xd8")
        if is_lossy and _is_plain_jpeg(data):
            return ".jpg", _without_tags(data)
        frame = decode_image(data) if frame.reduction > 1 else frame
    bgr = frame.to_bgr()
    if is_lossy:
        return ".jpg", cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[
            1
        ].tobytes()
    return ".png", cv2.imencode(".png", bgr[..., 0] if frame.layout == "mono" else bgr)[1].tobytes()


def _is_plain_jpeg(data: bytes) -> bool:
    """Whether every tool shows the file as we do. They differ on EXIF rotation and on CMYK."""
    with Image.open(io.BytesIO(data)) as image:
        return image.mode in ("L", "RGB") and image.getexif().get(_ORIENTATION, 1) == 1


def _without_tags(jpeg: bytes) -> bytes:
    """Sets are uploaded and shared, and a still's tags tell its place and its camera's number."""
    kept, end = [jpeg[:2]], 2
    while (found := _SEGMENT.search(jpeg, end)) and found[1][0] != _START_OF_SCAN:
        end = found.end() + int.from_bytes(jpeg[found.end() : found.end() + 2], "big")
        if found[1][0] not in _TAG_MARKERS:
            kept.append(jpeg[found.start() : end])
    # A preview, with tags of its own, may follow the image.
    return b"".join([*kept, jpeg[end:].partition(_END)[0], _END])
