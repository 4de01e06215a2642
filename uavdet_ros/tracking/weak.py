"""The boxes under the detector's threshold, which carry a track through its poor frames."""

from dataclasses import replace

from uavdet_ros.perception.detector import Detector, Settings


def threshold_of(detector: Detector, settings: Settings) -> float:
    given = settings.score_threshold
    return detector.info.score_threshold if given is None else given


def with_weak_boxes(settings: Settings, threshold: float) -> Settings:
    return replace(settings, score_threshold=threshold / 2)
