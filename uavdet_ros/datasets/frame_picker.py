"""Choosing the frames of a recording that are worth labelling."""

import math
from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.frame import Frame

Grey = NDArray[np.uint8]

_SHAPE = (144, 256)  # a person 10 pixels wide in 1080p still changes a pixel of this
_NEW_SHIFT = 0.2  # of the image's width or height
_NEW_SHARE = 0.1  # of the pixels that two views have in common
_STILL_SHARE = 0.02
_MOVED_PIXELS = 3
_TOLERANCE = (6, 20)  # grey levels: half the image's standard deviation, within these
_SAME_VIEW_GAP_S = 3.0
# Waves and noise make every frame a new view, so on average only one is picked each second.
_BURST, _PICKS_PER_S = 20, 1.0
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class _Change(IntEnum):
    NONE = 0
    OBJECTS = 1
    VIEW = 2


class FramePicker:
    """Picks a frame that shows new ground, and every few seconds one in which things have moved.

    It looks at pixels, not boxes: the frames that a model gets wrong are the ones that it needs.
    """

    def __init__(self) -> None:
        self._picked: list[Grey] = []
        self._outlines = np.zeros((0, 16 * 9), np.float32)
        self._since_s = 0.0
        self._credit = float(_BURST)

    def picks(self, frame: Frame, step_s: float) -> bool:
        """`step_s` is the time since the frame before."""
        self._since_s += step_s
        self._credit = min(self._credit + step_s * _PICKS_PER_S, _BURST)
        if self._credit < 1:
            return False
        rgb = np.empty((*_SHAPE, 3), np.uint8)
        frame.resize_into(rgb)
        grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
        outline = cv2.resize(grey, (16, 9), interpolation=cv2.INTER_AREA).reshape(1, -1)
        if self._picked:
            needed = _Change.VIEW if self._since_s < _SAME_VIEW_GAP_S else _Change.OBJECTS
            if _change(self._picked[-1], grey) < needed:
                return False
            # The aircraft may have come back, or a file may have been copied.
            most_alike = int(np.abs(self._outlines - outline).sum(axis=1).argmin())
            if _change(self._picked[most_alike], grey) < needed:
                return False
        self._picked.append(grey)
        self._outlines = np.vstack([self._outlines, outline])
        self._since_s, self._credit = 0.0, self._credit - 1
        return True


def _change(before: Grey, after: Grey) -> _Change:
    tolerance = float(np.clip(after.std() / 2, *_TOLERANCE))
    changed = _changed(before, after, tolerance)
    if changed.sum() < _MOVED_PIXELS:
        return _Change.NONE
    height, width = _SHAPE
    window = cv2.createHanningWindow((width, height), cv2.CV_32F)
    (x, y), _ = cv2.phaseCorrelate(before.astype(np.float32), after.astype(np.float32), window)
    if not math.hypot(x / width, y / height) < _NEW_SHIFT:
        # With no texture to go by, the shift is arbitrary.
        return _Change.VIEW if changed.mean() > _STILL_SHARE else _Change.OBJECTS
    x, y = round(x), round(y)
    changed = _changed(_overlap(before, -x, -y), _overlap(after, x, y), tolerance)
    if changed.mean() > _NEW_SHARE:
        return _Change.VIEW
    return _Change.OBJECTS if changed.sum() >= _MOVED_PIXELS else _Change.NONE


def _overlap(image: Grey, x: int, y: int) -> Grey:
    """The part of the image that was in view before its content moved by (x, y)."""
    return image[max(y, 0) : _SHAPE[0] + min(y, 0), max(x, 0) : _SHAPE[1] + min(x, 0)]


def _changed(a: Grey, b: Grey, tolerance: float) -> NDArray[np.bool_]:
    """The pixels that are unlike all their neighbours in the other image, so jitter is none."""
    excess = [
        difference
        for one, other in ((a, b), (b, a))
        for difference in (
            cv2.subtract(one, cv2.dilate(other, _NEIGHBOURS)),
            cv2.subtract(cv2.erode(other, _NEIGHBOURS), one),
        )
    ]
    return np.asarray(np.max(excess, axis=0) > tolerance)
