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
from uavdet_ros.tracking.tracker import DEFAULT_THRESHOLD, Tracker, Tracks, one_for_each_object

# Length along the line of sight over height, averaged over headings. Other classes count as cubes.
_DEPTHS = {**dict.fromkeys(PEOPLE, 0.3), **dict.fromkeys(VEHICLES, 2.3)}


class Targets(NamedTuple):
    """Parallel arrays. Positions are NaN where they are not known."""

    tracks: Tracks
    position: Floats  # (N, 3)
    covariance: Floats  # (N, 3, 3)
    velocity: Floats
    velocity_covariance: Floats
    geodetic: Floats  # (N, 3)
    # How they came about, which is what merging them into objects needs.
    view: View | None = None
    places: Places | None = None
    threshold: float = DEFAULT_THRESHOLD
    is_still: bool = False  # then the ids only number the boxes, and velocities are NaN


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
        motion = partial(self._view.seen_from, view) if self._view and view else None
        self._view = view
        width, height = view.lens.size if view else (0, 0)
        tracks = self._tracker.update(detections, stamp_ns, threshold, motion, (width, height))
        places = self._place(tracks.boxes, class_names, view)
        velocity, spread = self._velocities.update(
            tracks.ids, places, tracks.seen, self._tracker.step_s
        )
        origin = _geodetic(places, fix), view, places, threshold
        return Targets(tracks, places.position, places.covariance, velocity, spread, *origin)

    def still(
        self,
        detections: Detections,
        class_names: Sequence[str],
        threshold: float,
        view: View | None,
        fix: Fix | None = None,
    ) -> Targets:
        """Place a frame that no other follows on from. Each box at the threshold is a sighting."""
        boxes = one_for_each_object(detections, threshold)
        boxes = boxes[boxes.scores >= np.float32(threshold)]
        tracks = Tracks(boxes, np.arange(len(boxes)) + 1, np.ones(len(boxes), bool))
        places = self._place(boxes, class_names, view)
        velocity, spread = (
            np.full_like(places.position, np.nan),
            np.full_like(places.covariance, np.nan),
        )
        origin = _geodetic(places, fix), view, places, threshold
        return Targets(
            tracks, places.position, places.covariance, velocity, spread, *origin, is_still=True
        )

    def _place(self, boxes: Detections, class_names: Sequence[str], view: View | None) -> Places:
        if view is None:
            return Places.nowhere(len(boxes))
        depths = np.array([_DEPTHS.get(name.lower(), 1.0) for name in class_names])
        return view.place(boxes.xyxy, depths[boxes.classes], self.noise)


def _geodetic(places: Places, fix: Fix | None) -> Floats:
    return fix.geodetic(places.position) if fix else np.full_like(places.position, np.nan)
