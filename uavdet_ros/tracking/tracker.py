"""The tracker: when tracks begin, are shown and end."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import WrongType
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.nms import suppress
from uavdet_ros.tracking import state
from uavdet_ros.tracking.common_motion import CommonMotion, PoseError, displace
from uavdet_ros.tracking.matching import match
from uavdet_ros.tracking.state import Motion, Table

DEFAULT_THRESHOLD = 0.25
MAX_BOXES = 10_000
MAX_TRACKS = 2 * MAX_BOXES
_MAX_PX = 1e6
_SAME_OBJECT_IOU = 0.7
_ECHO_IOU = 0.4
_CONFIRMING_EVIDENCE = 0.5  # in summed scores
_CREDIT_S = -0.5, 1.5  # the least and the most. A second at half the threshold costs 0.5
_GRACE_S = 0.1
_KEEP_S = 2.0
_KEEP_UNCONFIRMED_S = 0.3
_COAST_S = 0.3
_ANCHOR_S = 0.5  # tracks seen this recently tell the camera's motion
_BORDER = 0.02  # in sizes
_FIRST_STEP_S = 0.1
_MIN_STEP_S = 0.004
_MAX_STEP_S = 5.0


class Tracks(NamedTuple):
    boxes: Detections
    ids: NDArray[np.int64]
    seen: NDArray[np.bool_]  # False for a box that is only predicted


class Tracker:
    """Give it each frame's boxes in turn. Ids count up from 1 and are never used again."""

    def __init__(self) -> None:
        self._last_id = 0
        self.reset()

    def reset(self) -> None:
        self._tracks: Table = np.zeros(0, state.TRACK)
        self._camera, self._pose = CommonMotion(), PoseError()
        self._stamp_ns: int | None = None
        self.step_s = _FIRST_STEP_S
        self._extent = np.ones(2)  # the image's size if it is given, or else of all boxes so far

    def update(
        self,
        detections: Detections,
        stamp_ns: int,
        threshold: float = DEFAULT_THRESHOLD,
        motion: Motion | None = None,
        image_size: tuple[float, float] = (0, 0),
    ) -> Tracks:
        """Return the tracks to show for this frame.

        A box under `threshold` may continue a track, but not begin one. `motion` is the camera's
        since the last frame, if it is known. A stamp that goes back, or far on, ends all tracks.
        """
        if not isinstance(detections, Detections):
            raise WrongType(
                f"detections cannot be {type(detections).__name__}; give a Result's detections"
            )
        if not isinstance(stamp_ns, Real):
            raise WrongType(
                f"stamp_ns cannot be {type(stamp_ns).__name__}; give the time in nanoseconds"
            )
        if not isinstance(threshold, Real):
            raise WrongType(
                f"threshold cannot be {type(threshold).__name__}; give a number from 0 to 1"
            )
        first = self._advance(stamp_ns)
        detections = one_for_each_object(detections, threshold)
        boxes, weak = state.measure(detections), detections.scores < np.float32(threshold)
        self._extent = np.maximum(self._extent, detections.xyxy[:, 2:].max(axis=0, initial=0))
        self._extent = np.maximum(self._extent, np.nan_to_num(image_size, posinf=0))
        tracks = self._predicted(boxes.compress(~weak), motion)

        rows, columns = match(tracks, boxes, weak, motion is not None)
        tracks.put(rows, state.correct(tracks.take(rows), boxes.take(columns), self.step_s))
        earned_s = self.step_s * (boxes["score"][columns] / max(threshold, 1e-3) - 1)
        tracks["credit_s"][rows] = (tracks["credit_s"][rows] + earned_s).clip(*_CREDIT_S)
        new = ~weak
        new[columns] = False
        self._catch_fast_ones(tracks, boxes, new, motion is not None)
        keep_s = np.where(tracks["id"] > 0, _KEEP_S, _KEEP_UNCONFIRMED_S)
        kept = tracks.compress(tracks["unseen_s"] <= keep_s)
        tracks = state.joined(kept, state.begin(boxes.compress(new)))

        has_earned = (tracks["evidence"] >= _CONFIRMING_EVIDENCE) & (tracks["credit_s"] >= 0)
        confirmed = first | has_earned
        unnamed = np.flatnonzero(confirmed & (tracks["id"] == 0))
        tracks["id"][unnamed] = self._last_id + 1 + np.arange(len(unnamed))
        self._last_id += len(unnamed)
        if len(tracks) > MAX_TRACKS:
            tracks = tracks.take(np.sort(tracks["unseen_s"].argsort(kind="stable")[:MAX_TRACKS]))
        self._tracks = tracks
        return self._shown(threshold, detections.class_names)

    def _advance(self, stamp_ns: int) -> bool:
        """Work out the time step, and return whether the tracks start afresh."""
        # Frames that share a stamp are taken to be as far apart as the last two that did not.
        if self._stamp_ns is not None and stamp_ns != self._stamp_ns:
            step_s = (stamp_ns - self._stamp_ns) / 1e9
            self.step_s = max(step_s, _MIN_STEP_S)
            if not 0 < step_s <= _MAX_STEP_S:
                self.reset()
        first, self._stamp_ns = self._stamp_ns is None, stamp_ns
        return first

    def _predicted(self, strong: Table, motion: Motion | None) -> Table:
        tracks = self._tracks
        state.predict(tracks, self.step_s)
        if motion:
            middle = self._extent[None] / 2
            travel = np.nan_to_num(motion(middle) - middle)[0]
            tracks = state.carry(tracks, motion)
        recent = tracks.compress(tracks["unseen_s"] <= _ANCHOR_S + self.step_s)
        if motion:
            # A known motion leaves the errors of the pose and of its timing for the boxes to tell.
            self._camera = CommonMotion()
            flow, variance = self._pose.estimate(recent, strong, self.step_s, self._extent, travel)
        else:
            flow, variance = self._camera.estimate(recent, strong, self.step_s, self._extent.max())
        tracks["centre_var"] += variance
        return state.carry(tracks, lambda points: displace(points, flow))

    def _catch_fast_ones(
        self, tracks: Table, boxes: Table, new: NDArray[np.bool_], has_pose: bool
    ) -> None:
        """Let tracks begun in the last frame reach further, for the boxes that are left over."""
        young = np.flatnonzero((tracks["seen_s"] == 0) & (tracks["unseen_s"] == self.step_s))
        left = np.flatnonzero(new)
        if len(young) and len(left):
            fast = state.hasten(tracks.take(young))
            rows, columns = match(fast, boxes.take(left), np.zeros(len(left), bool), has_pose)
            caught = left[columns]
            tracks.put(young[rows], state.correct(fast.take(rows), boxes.take(caught), self.step_s))
            new[caught] = False

    def _shown(self, threshold: float, class_names: tuple[str, ...]) -> Tracks:
        """A missed track is shown for a moment where it should be, unless it may have left.

        One that has spent its credit keeps its id, but is shown only with a box at the threshold.
        """
        tracks = self._tracks
        is_strong = (tracks["unseen_s"] == 0) & (tracks["score"] >= np.float32(threshold))
        tracks = tracks.compress(
            (tracks["id"] > 0) & (is_strong | (tracks["credit_s"] > -_GRACE_S))
        )
        xyxy, unseen_s = state.corners(tracks), tracks["unseen_s"]
        margin = _BORDER * np.exp(tracks["log_size"])
        inside = ((xyxy[:, :2] > margin) & (xyxy[:, 2:] < self._extent - margin)).all(axis=1)
        coast_s = np.minimum(_COAST_S, tracks["seen_s"]) * inside
        shown = np.flatnonzero(unseen_s <= coast_s)
        shown = shown[np.argsort(-tracks["score"][shown], kind="stable")]
        boxes = Detections(xyxy.astype(np.float32), tracks["score"], tracks["class"], class_names)
        return Tracks(boxes[shown], tracks["id"][shown], unseen_s[shown] == 0)


def one_for_each_object(detections: Detections, threshold: float) -> Detections:
    """Detectors suppress within a class, so one vehicle often comes as a car and as a van."""
    x1, y1, x2, y2 = detections.xyxy.T
    in_reach = (np.minimum(x1, y1) > -_MAX_PX) & (np.maximum(x2, y2) < _MAX_PX)
    detections = detections[in_reach & (x2 > x1) & (y2 > y1)]
    detections = detections[np.argsort(-detections.scores, kind="stable")[:MAX_BOXES]]
    kept = detections.scores >= np.float32(threshold)
    if not kept.all():
        # A weak box on a better one of its class is an echo, and would keep a second track alive.
        kept[suppress(detections.xyxy, detections.classes, _ECHO_IOU)] = True
        detections = detections[kept]
    return detections[suppress(detections.xyxy, 0 * detections.classes, _SAME_OBJECT_IOU)]
