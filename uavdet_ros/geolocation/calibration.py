"""The lens that goes with a frame: from CameraInfo messages, a calibration file or an angle."""

import math
from collections import deque
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import yaml

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.geolocation.lens import Lens, lens_of

_CHANGES_HELD = 100
_ZOOM_EXPIRES_NS = 1_000_000_000
_JUMP_NS = 500_000_000
_MAX_FILE_BYTES = 2**16


class Calibrations:
    """A camera's calibrations over time. Only a zoom lens has more than one."""

    def __init__(self, rectified: bool) -> None:
        self._rectified = rectified
        self._changes: deque[tuple[int, bytes, Any]] = deque(maxlen=_CHANGES_HELD)
        self._newest_ns = 0

    def __bool__(self) -> bool:
        return bool(self._changes)

    def add(self, stamp_ns: int, info: Any) -> None:
        """Take a sensor_msgs/CameraInfo."""
        if stamp_ns < self._newest_ns - _JUMP_NS:
            self._changes.clear()
        self._newest_ns, roi = stamp_ns, info.roi
        layout = (info.width, info.height, info.binning_x, info.binning_y)
        window = (roi.x_offset, roi.y_offset, roi.width, roi.height)
        key = np.concatenate([info.k, info.p, info.d, layout, window]).tobytes()
        if not self._changes or key != self._changes[-1][1]:
            self._changes.append((stamp_ns, key, info))

    def at(self, stamp_ns: int) -> Lens:
        age_ns = stamp_ns - self._newest_ns
        if len(self._changes) > 2 and self._newest_ns and age_ns > _ZOOM_EXPIRES_NS:
            raise UavdetError(
                f"the camera zooms, and its newest CameraInfo is {age_ns / 1e9:.1f} s older than "
                "the image; publish one with each image"
            )
        earlier = (info for since_ns, _, info in reversed(self._changes) if since_ns <= stamp_ns)
        return lens_of(next(earlier, self._changes[0][2]), self._rectified)


def pinhole(hfov_deg: float, size: tuple[int, int]) -> Lens:
    width, height = size
    focal_px = width / 2 / math.tan(math.radians(hfov_deg) / 2)
    matrix = [[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]]
    return Lens(np.array(matrix), size)


def read_calibration(path: Path, rectified: bool) -> Lens:
    """Read the YAML file that ROS's camera_calibration writes."""
    try:
        if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
            raise OSError("there is no such file, or it is over 64 KiB")
        stored = yaml.safe_load(path.read_bytes())

        if not isinstance(stored, dict):
            raise ValueError("it is not a YAML mapping")
        if not all(0 < stored[key] < 2**16 for key in ("image_width", "image_height")):
            raise ValueError("its image_width or image_height is impossible")

        def numbers(key: str) -> list[float]:
            values, rows, columns = (stored[key][part] for part in ("data", "rows", "cols"))
            if len(values) != rows * columns:
                raise ValueError(f"its {key} has {len(values)} numbers, not {rows * columns}")
            return [float(each) for each in values]

        info = SimpleNamespace(
            k=numbers("camera_matrix"),
            p=numbers("projection_matrix") if rectified else None,
            d=numbers("distortion_coefficients"),
            distortion_model=stored.get("distortion_model", "plumb_bob"),
            width=int(stored["image_width"]),
            height=int(stored["image_height"]),
            roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
            binning_x=0,
            binning_y=0,
        )
        return lens_of(info, rectified)
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError, UavdetError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else one_line(error)
        raise UavdetError(
            f"cannot use the calibration {path} ({cause}); give camera_calibration's YAML file"
        ) from error
