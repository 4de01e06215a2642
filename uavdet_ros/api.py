"""The names that Python programs may rely on. docs/python.md describes them."""

from __future__ import annotations

import os
from dataclasses import fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from uavdet_ros.backends import choice as choosing
from uavdet_ros.backends.choice import Choice, Log
from uavdet_ros.errors import GpuLost, UavdetError, WrongType
from uavdet_ros.media.image_files import is_still, read_image
from uavdet_ros.media.source import SourceFrame, log_warning
from uavdet_ros.media.sources import open_source, without_credentials
from uavdet_ros.perception import detector as core
from uavdet_ros.perception import drawing
from uavdet_ros.perception.detections import Box, Detections
from uavdet_ros.perception.detector import Result, Settings
from uavdet_ros.perception.frame import BadFrame, Frame
from uavdet_ros.tracking.tracker import Tracker, Tracks

__all__ = [
    "Box",
    "Choice",
    "Detections",
    "Detector",
    "Frame",
    "GpuLost",
    "Result",
    "Settings",
    "Tracker",
    "Tracks",
    "UavdetError",
    "draw_detections",
    "open_detector",
    "open_source",
]

AnyImage = Frame | SourceFrame | np.ndarray | Image.Image | str | os.PathLike


class Detector:
    """Finds objects in images of any size. Use it from one thread at a time."""

    def __init__(self, detector: core.Detector) -> None:
        self._detector: core.Detector | None = detector
        self.info, self.backend = detector.info, detector.backend
        self.input_size, self.class_names = detector.input_size, detector.info.class_names

    def detect(
        self,
        frame: AnyImage,
        settings: Settings = core.DEFAULT_SETTINGS,
        *,
        layout: str | None = None,
    ) -> Result:
        """An array's channels are in OpenCV's order, BGR, unless `layout` says otherwise."""
        if self._detector is None:
            raise UavdetError("the detector is closed; open another with open_detector")
        _require(settings, Settings, "settings", "Settings(score_threshold=0.5) or the like")
        pixels = _as_frame(frame, layout, self._detector.decode_size)
        result = self._detector.detect(pixels, settings)
        return result._replace(detections=replace(result.detections, class_names=self.class_names))

    def close(self) -> None:
        detector, self._detector = self._detector, None
        if detector:
            detector.close()

    def __enter__(self) -> Detector:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_detector(choice: Choice | None = None, log: Log = log_warning, **options: Any) -> Detector:
    """The keywords are the fields of Choice, and override those of `choice`."""
    choice = Choice() if choice is None else choice
    _require(choice, Choice, "choice", "keywords, such as variant='uavdet-s' or model='my.onnx'")
    if not callable(log):
        raise WrongType(f"log cannot be {type(log).__name__}; give a function, such as print")
    known = [field.name for field in fields(Choice)]
    for name, value in options.items():
        if name not in known:
            raise WrongType(
                f"open_detector has no keyword {name!r}; choose from {', '.join(known)}. "
                "Thresholds and classes go in Settings"
            )
        if name == "input_size":
            _require(value, Integral, name, "the long side, as a whole number of pixels")
            options[name] = int(value)
        else:
            options[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
            _require(options[name], str, name, "text")
    return Detector(choosing.open_detector(replace(choice, **options), log))


def draw_detections(image: AnyImage, detections: Detections, *, layout: str | None = None) -> Any:
    """Return an 8-bit copy with the boxes and a legend.

    It is a BGR array, or RGB if `layout` is rgb or rgba. A Pillow image gives a Pillow image.
    """
    _require(detections, Detections, "detections", "a Result's detections, or the Tracks' boxes")
    bgr = _as_frame(image, layout).to_bgr()
    numbers = [str(index) for index in range(detections.classes.max(initial=0) + 1)]
    drawing.draw_detections(bgr, detections, detections.class_names or numbers)
    if isinstance(image, Image.Image):
        return Image.fromarray(bgr[..., ::-1])
    return np.ascontiguousarray(bgr[..., ::-1]) if layout in ("rgb", "rgba") else bgr


def _require(value: object, kind: type, name: str, remedy: str) -> None:
    if not isinstance(value, kind):
        raise WrongType(f"{name} cannot be {type(value).__name__}; give {remedy}")


def _as_frame(image: AnyImage, layout: str | None, decode_size: int | None = None) -> Frame:
    if isinstance(image, np.ndarray):
        return _array_frame(image, layout)
    if layout is not None:
        raise WrongType(f"layout is only for arrays; leave it out for {type(image).__name__}")
    if isinstance(image, (Frame, SourceFrame)):
        return image if isinstance(image, Frame) else image.frame
    if isinstance(image, Image.Image):
        upright = ImageOps.exif_transpose(image)
        is_deep = upright.mode.startswith(("I", "F"))  # converting would clip it to 8 bits
        pixels = np.asarray(upright if is_deep else upright.convert("RGB"))
        return Frame(pixels, "mono" if is_deep else "rgb")
    if isinstance(image, (str, os.PathLike)):
        return _file_frame(Path(image).expanduser(), os.fspath(image), decode_size)
    hint = "; cv2.imread returns None for a file that it cannot read" if image is None else ""
    raise WrongType(
        f"an image cannot be {type(image).__name__}; give one NumPy array, path, Pillow image "
        f"or Frame{hint}"
    )


def _array_frame(pixels: np.ndarray, layout: str | None) -> Frame:
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    usual = {(): "mono", (3,): "bgr", (4,): "bgra"}.get(pixels.shape[2:])
    if pixels.ndim < 2 or not (usual or layout):
        raise UavdetError(
            f"an array of shape {pixels.shape} is not an image; give one of (height, width) or "
            "(height, width, channels), with 3 or 4 channels"
        )
    return Frame(pixels, layout or usual or "")


def _file_frame(path: Path, text: str, decode_size: int | None) -> Frame:
    name = without_credentials(text)
    if "://" in text or not is_still(path):
        raise UavdetError(f"{name} is not an image file; read other sources with open_source")
    try:
        return read_image(path, decode_size)
    except (OSError, BadFrame) as error:
        raise UavdetError(f"cannot read {name}: {getattr(error, 'strerror', error)}") from None
