"""From each frame's boxes to tracks with places: what the targets node does, without ROS."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.velocity import Velocities
from uavdet_ros.geolocation.view import Noise, Places, View
from uavdet_ros.perception.class_kinds import PEOPLE, VEHICLES
from uavdet_ros.perception.detections import Detections
from uavdet_ros.tracking.state import Floats
from uavdet_ros.tracking.tracker import Tracker, Tracks, one_for_each_object

# Length along the line of sight over height, averaged over headings. Other classes count as cubes.
_DEPTHS = {**dict.fromkeys(PEOPLE, 0.3), **dict.fromkeys(VEHICLES, 2.3)}


class Placed(NamedTuple):
    """A frame's tracks on the ground, which is all that merging them into objects needs."""

    tracks: Tracks
    places: Places
    view: View | None
    threshold: float
    is_still: bool = False  # then the ids only number the boxes


class Targets(NamedTuple):
    """Parallel arrays. Positions are NaN where they are not known."""

    tracks: Tracks
    position: Floats  # (N, 3)
    covariance: Floats  # (N, 3, 3)
    velocity: Floats
    velocity_covariance: Floats
    geodetic: Floats  # (N, 3)
    placed: Placed


class Locator:
    """Give it each frame's boxes in turn."""

    def __init__(self, noise: Noise) -> None:
        self.noise = noise
        self._tracker = Tracker()
        self._velocities = Velocities()
        self._view: View | None = None

    def update(
        self,
        detections: Detections,
        class_names: Sequence[str],
        stamp_ns: int,
        threshold: float,
        view: View | None,
        fix: Fix | None = None,
    ) -> Targets:
        placed = self.follow(detections, class_names, stamp_ns, threshold, view)
        tracks, places = placed.tracks, placed.places
        velocity, spread = self._velocities.update(
            tracks.ids, places, tracks.seen, self._tracker.step_s
        )
        position = places.position
        geodetic = fix.geodetic(position) if fix else np.full_like(position, np.nan)
        return Targets(tracks, position, places.covariance, velocity, spread, geodetic, placed)

    def follow(
        self,
        detections: Detections,
        class_names: Sequence[str],
        stamp_ns: int,
        threshold: float,
        view: View | None,
    ) -> Placed:
        """In place of `update`, where only the objects are wanted."""
        motion = partial(self._view.seen_from, view) if self._view and view else None
        self._view = view
        width, height = view.lens.size if view else (0, 0)
        tracks = self._tracker.update(detections, stamp_ns, threshold, motion, (width, height))
        return Placed(tracks, self._place(tracks.boxes, class_names, view), view, threshold)

    def still(
        self,
        detections: Detections,
        class_names: Sequence[str],
        threshold: float,
        view: View | None,
    ) -> Placed:
        """Place a frame that no other follows on from. Each box at the threshold is a sighting."""
        boxes = one_for_each_object(detections, threshold)
        boxes = boxes[boxes.scores >= np.float32(threshold)]
        tracks = Tracks(boxes, np.arange(len(boxes)) + 1, np.ones(len(boxes), bool))
        return Placed(tracks, self._place(boxes, class_names, view), view, threshold, is_still=True)

    def _place(self, boxes: Detections, class_names: Sequence[str], view: View | None) -> Places:
        if view is None:
            return Places.nowhere(len(boxes))
        depths = np.array([_DEPTHS.get(name.lower(), 1.0) for name in class_names])
        return view.place(boxes.xyxy, depths[boxes.classes], self.noise)
