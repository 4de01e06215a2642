"""From what a file says of a frame, and what the user adds, to the view that places its boxes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pymap3d  # type: ignore[import-untyped]

from uavdet_ros.geolocation.calibration import pinhole
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.ground import Ground, LevelGround
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.geolocation.view import Pose, View
from uavdet_ros.survey.options import Options
from uavdet_ros.telemetry.dji.reading import Place, Reading, optical_rotation
from uavdet_ros.telemetry.views import DATUM_SIGMA_M
from uavdet_ros.tracking.state import Floats

_RECEIVER_SIGMA_M = 1.0
_GIVEN_SIGMA_DEG = 2.0  # of an angle that is remembered, not recorded
_GIVEN_HEIGHT_SIGMA = 0.05  # of the height
_LOWEST_M = 1.0
_ANOTHER_SITE_M = 5000.0
_DATUM_SLACK_M = 5.0
_FURTHEST_TAKE_OFF_M = 50_000.0


class Placement(NamedTuple):
    view: View | None = None
    fix: Fix | None = None
    missing: str | None = None  # why the frame's objects get no latitude and longitude
    doubts: tuple[str, ...] = ()  # what had to be assumed, or could not be understood


class Placer:
    """Serves one video or one folder of stills. Its world's origin is under the first position."""

    def __init__(self, options: Options, terrain: Terrain | None) -> None:
        self._options, self._terrain = options, terrain
        self._origin: Place | None = None

    def level_view(self, reading: Reading, size: tuple[int, int]) -> View | None:
        """Return the view from over the origin, facing north, which needs no place or heading."""
        reading, lens = self._completed(reading), self._lens(reading, size)
        height_m = self._height_m(reading)
        if lens is None or reading.tilt_deg is None or height_m is None or height_m < _LOWEST_M:
            return None
        rotation = optical_rotation(0, reading.tilt_deg, reading.roll_deg)
        return View(lens, Pose(rotation, np.array([0, 0, height_m])), LevelGround(0))

    def place(
        self, reading: Reading, size: tuple[int, int], local_xy: Floats | None = None
    ) -> Placement:
        """`local_xy` stands in for a satellite position, in a world that has no place on Earth."""
        if reading.refusal:
            return Placement(missing=reading.refusal, doubts=reading.problems)
        doubts = [*reading.problems, *self._unused_options(reading)]
        reading, lens = self._completed(reading), self._lens(reading, size)
        if (away_m := _apart_m(reading.place, reading.take_off)) > _FURTHEST_TAKE_OFF_M:
            doubts.append(
                f"the take-off point is {away_m / 1000:.0f} km away, so it is not used; "
                "give --take-off as LATITUDE,LONGITUDE"
            )
            reading = reading._replace(take_off=None)
        lacks = self._lacks(reading, lens, has_path=local_xy is not None)
        if lacks or lens is None or reading.heading_deg is None or reading.tilt_deg is None:
            return Placement(missing=lacks, doubts=tuple(doubts))
        camera = np.array([0.0, 0.0, self._height_m(reading) or 0.0])
        camera[:2] = self._east_north(reading.place) if reading.place else local_xy
        fix = Fix(camera, *reading.place, math.nan) if reading.place else None
        ground = self._ground(reading, camera, fix, doubts.append)
        rotation = optical_rotation(reading.heading_deg, reading.tilt_deg, reading.roll_deg)
        sigma_m = math.hypot(_RECEIVER_SIGMA_M, reading.place_sigma_m) if fix else 0.0
        view = View(lens, Pose(rotation, camera), ground, sigma_m, reading.attitude_sigma_deg)
        if not view.height_m >= _LOWEST_M:
            cause = "the camera is not above the known ground; in hills, give --terrain"
            return Placement(None, fix, cause, tuple(doubts))
        missing = None if fix else "the map is in its own metres; it has no satellite position"
        return Placement(view, fix, missing, tuple(doubts))

    def _completed(self, reading: Reading) -> Reading:
        for name in ("tilt_deg", "heading_deg"):
            if (
                getattr(reading, name) is None
                and (given := getattr(self._options, name)) is not None
            ):
                sigma_deg = math.hypot(reading.attitude_sigma_deg, _GIVEN_SIGMA_DEG)
                reading = reading._replace(attitude_sigma_deg=sigma_deg, **{name: given})
        return reading._replace(take_off=self._options.take_off or reading.take_off)

    def _unused_options(self, reading: Reading) -> list[str]:
        options = self._options
        pairs = {
            "height": (options.height_m, reading.height_m),
            "tilt": (options.tilt_deg, reading.tilt_deg),
            "hfov": (options.hfov_deg, reading.optics),
            "heading": (options.heading_deg, reading.heading_deg),
        }
        both = (name for name, pair in pairs.items() if None not in pair)
        return [f"its own value is used in place of --{name}" for name in both]

    def _lens(self, reading: Reading, size: tuple[int, int]) -> Lens | None:
        if isinstance(reading.optics, Lens):
            return reading.optics
        if reading.optics:
            return reading.optics.lens(size)
        if self._options.hfov_deg is None:
            return None
        half = math.atan(math.tan(math.radians(self._options.hfov_deg) / 2) / reading.zoom)
        return pinhole(2 * math.degrees(half), size)

    def _height_m(self, reading: Reading) -> float | None:
        """Above the take-off point, or else above the ground under the camera."""
        if reading.height_m is not None:
            return reading.height_m
        if self._options.height_m is not None:
            return self._options.height_m
        if reading.place and reading.altitude_m is not None and self._terrain:
            here = Fix(np.zeros(3), *reading.place, math.nan)
            height_m = reading.altitude_m - self._terrain.height_at(here, here.position)
            return height_m if math.isfinite(height_m) else None
        return None

    def _lacks(self, reading: Reading, lens: Lens | None, has_path: bool) -> str | None:
        lacking = {
            "--height": ("height above the ground", self._height_m(reading)),
            "--tilt": ("camera tilt", reading.tilt_deg),
            "--hfov": ("field of view", lens),
        }
        lacks = {option: name for option, (name, value) in lacking.items() if value is None}
        if not (reading.place or has_path):
            return "it has no satellite position"
        if lacks:
            return f"it has no {_listed([*lacks.values()], 'or')}; give {_listed([*lacks], 'and')}"
        if reading.heading_deg is None:
            return "it has no heading; give --heading if the camera kept to one"
        return None

    def _east_north(self, place: Place) -> Floats:
        self._origin = self._origin or place
        return np.array(pymap3d.geodetic2enu(*place, 0, *self._origin, 0)[:2])

    def start_again_if_far(self, place: Place | None) -> None:
        """One folder may hold the stills of several sites."""
        if _apart_m(place, self._origin) > _ANOTHER_SITE_M:
            self._origin = place

    def _ground(
        self, reading: Reading, camera: Floats, fix: Fix | None, doubt: Callable[[str], None]
    ) -> Ground:
        """The camera's z is its `_height_m`, so the ground that this refers to is at 0."""
        is_given = reading.height_m is None and self._options.height_m is not None
        known_at, sigma_m = camera[:2], 0.0
        if reading.height_m is not None:  # an unknown take-off point is taken to be at the start
            known_at = (
                self._east_north(reading.take_off) if fix and reading.take_off else np.zeros(2)
            )
        elif is_given:
            sigma_m = _GIVEN_HEIGHT_SIGMA * camera[2]
        else:
            sigma_m = DATUM_SIGMA_M
            doubt("it has only an altitude, which is taken to be on the terrain's datum")
        x, y = known_at
        level = LevelGround(0.0, (x, y), self._options.slope_sigma, sigma_m)
        if self._terrain is None or fix is None:
            return level
        if reading.height_m is None or reading.take_off:
            tie_m = self._terrain.height_at(fix, np.array([x, y, 0]))
            if slopes := self._terrain.around(fix, camera, -tie_m, level):
                return slopes
        if reading.height_m is not None and reading.altitude_m is not None:
            tie_m = reading.altitude_m - reading.height_m
            slopes = self._terrain.around(fix, camera, -tie_m, level)
            low, high = (slopes.window.lowest, slopes.window.highest) if slopes else (0, 0)
            if slopes and low - _DATUM_SLACK_M < tie_m < high + _DATUM_SLACK_M:
                doubt(
                    "its absolute altitude is taken to be on the terrain's datum, which may be "
                    "tens of metres out; give a --take-off point on the terrain to tie the two"
                )
                # The take-off point lies somewhere on this ground, which limits the error.
                sigma_m = math.hypot(tie_m - (low + high) / 2, (high - low) / math.sqrt(12))
                sigma_m = min(sigma_m, DATUM_SIGMA_M)
                return slopes._replace(level=slopes.level._replace(sigma_m=sigma_m))
        doubt(
            "nothing ties its height to the terrain, so the ground is taken to be level; "
            "give a terrain that covers the flight, and a --take-off point on it"
        )
        return level


def _apart_m(one: Place | None, other: Place | None) -> float:
    """Return 0 if either is unknown."""
    return math.hypot(*pymap3d.geodetic2enu(*one, 0, *other, 0)) if one and other else 0.0


def _listed(words: list[str], last: str) -> str:
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), words[-1])))
