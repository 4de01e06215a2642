"""Where the camera went, and the ground that it saw, for the review page's map."""

import math

import numpy as np

from uavdet_ros.geolocation.view import View
from uavdet_ros.objects.review.chart import Coverage
from uavdet_ros.survey.placing import Placement
from uavdet_ros.tracking.state import Floats

_STEP_NS = 500_000_000
_FLATTEST = math.radians(10)  # ground further off is in the image, but too small to be searched
# Inside the corners, where a strong distortion cannot be undone.
_OUTLINE = 0.5 + 0.48 * np.array(
    [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]
)


class Trace:
    """Takes the placements of one video, bag or folder of stills."""

    def __init__(self) -> None:
        self._path: dict[bool, list[Floats]] = {True: [], False: []}  # by whether it is geodetic
        self._footprints: dict[bool, list[Floats]] = {True: [], False: []}
        self._step: int | None = None

    def add(self, placement: Placement, stamp_ns: int | None) -> None:
        """A still has no stamp, and is always kept."""
        view, fix = placement.view, placement.fix
        step = None if stamp_ns is None else stamp_ns // _STEP_NS
        if view is None or (step is not None and step == self._step):
            return
        self._step = step
        points = np.vstack([view.pose.position, _footprint(view)])
        points = (fix.geodetic(points) if fix else points)[:, :2]
        self._path[fix is not None].append(points[0])
        self._footprints[fix is not None].append(points[1:])

    def coverage(self) -> list[Coverage]:
        return [
            Coverage(np.array(path), self._footprints[geodetic], geodetic)
            for geodetic, path in self._path.items()
            if path
        ]


def _footprint(view: View) -> Floats:
    rays = view.rays(_OUTLINE * view.lens.size)
    rays = rays[np.isfinite(rays[:, 2])]
    flat = -rays[:, 2] < math.sin(_FLATTEST)
    if flat.all():
        return np.zeros((0, 3))
    rays[flat, 2] = -math.tan(_FLATTEST) * np.hypot(*rays[flat, :2].T)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    distances_m = view.ground.meet(view.pose.position, rays).distance_m
    points: Floats = view.pose.position + rays * distances_m[:, None]
    return points
