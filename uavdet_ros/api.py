"""The names that Python programs may rely on. docs/python.md describes them."""

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.errors import GpuLost, UavdetError
from uavdet_ros.media.sources import open_source
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Detector, Result, Settings
from uavdet_ros.perception.frame import Frame
from uavdet_ros.tracking.tracker import Tracker, Tracks

__all__ = [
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
    "open_detector",
    "open_source",
]
