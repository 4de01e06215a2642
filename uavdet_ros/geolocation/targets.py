"""From each frame's boxes to tracks with places: what the targets node does, without ROS."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.velocity import Velocities
from uavdet_ros.geolocation.view import Noise, Places, View
from uavdet_ros.perception.detections import Detections
from uavdet_ros.tracking.state import Floats
from uavdet_ros.tracking.tracker import Tracker, Tracks

# Length along the line of sight over height, averaged over headings. Other classes count as cubes.
_DEPTHS = {
    **dict.fromkeys(("pedestrian", "people", "person"), 0.3),
    **dict.fromkeys(("car", "van", "truck", "bus"), 2.3),
}


class Targets(NamedTuple):
    """Parallel arrays. Positions are NaN where they are not known."""

    tracks: Tracks
    position: Floats  # (N, 3)
    covariance: Floats  # (N, 3, 3)
    velocity: Floats
    velocity_covariance: Floats
    geodetic: Floats  # (N, 3)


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
        tracks = self._tracker.update(detections, stamp_ns, threshold, motion)
        nowhere = np.full((len(tracks.ids), 3), np.nan)
        places = Places(nowhere, *np.zeros((2, len(nowhere), 3, 3)))
        if view:
            depths = np.array([_DEPTHS.get(name, 1.0) for name in class_names])
            places = view.place(tracks.boxes.xyxy, depths[tracks.boxes.classes], self.noise)
        moving = self._velocities.update(tracks.ids, places, tracks.seen, self._tracker.step_s)
        geodetic = fix.geodetic(places.position) if fix else nowhere
        return Targets(tracks, places.position, places.covariance, *moving, geodetic)
