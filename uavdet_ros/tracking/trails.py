"""Each track's id and recent path, drawn on its frame."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.drawing import class_colour

_TRAIL_NS = 2_000_000_000
_MAX_POINTS = 60
_MIN_COMMON = 5  # fewer tracks than this cannot tell the camera's motion from their own
_MAX_PX = 1e6
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Trails:
    """Paths move with the tracks' common motion, so a parked car has none."""

    def __init__(self) -> None:
        self._frames: deque[tuple[int, NDArray[np.bytes_], NDArray[np.float32]]]
        self._frames = deque(maxlen=_MAX_POINTS)

    def draw(
        self, bgr: NDArray[np.uint8], boxes: Detections, ids: NDArray[np.bytes_], stamp_ns: int
    ) -> None:
        xyxy = boxes.xyxy.clip(-_MAX_PX, _MAX_PX)
        paths = self._paths(ids, (xyxy[:, :2] + xyxy[:, 2:]) / 2, stamp_ns)
        paths = paths.clip(-_MAX_PX, _MAX_PX).round().astype(np.int32)
        zoom = max(1, round(max(bgr.shape[:2]) / 1600))
        for index in np.unique(boxes.classes):
            own = list(paths[boxes.classes == index])
            cv2.polylines(bgr, own, False, class_colour(index), zoom)
        corners = xyxy[:, :2].astype(int).tolist()
        for text, (x, y), index in zip(ids.tolist(), corners, boxes.classes, strict=True):
            label, at = text.decode(errors="replace"), (x, max(y - 3 * zoom, 9 * zoom))
            cv2.putText(bgr, label, at, _FONT, 0.35 * zoom, (0, 0, 0), 3 * zoom)
            cv2.putText(bgr, label, at, _FONT, 0.35 * zoom, class_colour(index), zoom)

    def _paths(
        self, ids: NDArray[np.bytes_], centres: NDArray[np.float32], stamp_ns: int
    ) -> NDArray[np.float32]:
        """Return (N, points, 2), newest first. Where a track was absent, a point is repeated."""
        frames = self._frames
        while frames and not frames[-1][0] <= stamp_ns <= frames[0][0] + _TRAIL_NS:
            frames.popleft()
        points = [centres]
        for age, (_, its_ids, its_centres) in enumerate(reversed(frames)):
            _, now, then = np.intersect1d(ids, its_ids, return_indices=True)
            if age == 0 and len(now) >= _MIN_COMMON:
                self._carry(its_centres[then], centres[now])
            points.append(points[-1].copy())
            points[-1][now] = its_centres[then]
        frames.append((stamp_ns, ids, centres.copy()))
        return np.stack(points, axis=1)

    def _carry(self, before: NDArray[np.float32], after: NDArray[np.float32]) -> None:
        motion, _ = cv2.estimateAffine2D(before, after, method=cv2.LMEDS)
        if motion is not None and np.isfinite(motion).all():
            for _, _, centres in self._frames:
                centres[:] = centres @ motion[:, :2].T + motion[:, 2]
