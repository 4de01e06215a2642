"""The ground as a GeoTIFF has it. Only a window around the aircraft is ever read."""

import math
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pymap3d  # type: ignore[import-untyped]
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.ground import MIN_GRAZING, Hits, LevelGround
from uavdet_ros.tracking.state import Floats

_WINDOW_SIDE = 1536  # samples
_READ_SIDE = 8192  # pixels of a file without overviews; more would stall the node
_RADII_M = (400.0, 1600.0, 6400.0)
_HEIGHTS_IN_VIEW = 8  # a window reaches this many times the camera's height, 7 degrees down
_ON_EARTH_M = (-500, 9000)  # anything else is a marker for no data
_FEET = re.compile("f(t|oot|eet)", re.IGNORECASE)
_STEPS, _RAYS_AT_A_TIME = 160, 1000
_SLOPE_BASE_M = 2.0
_PIXEL_SIGMA = 0.1  # of its width: the relief that one sample does not show


def import_rasterio() -> Any:
    try:
        import rasterio.warp
    except ImportError as error:
        raise UavdetError(
            "terrain needs rasterio; run `sudo apt install python3-rasterio` where ROS comes "
            "from apt, or else `pip install rasterio`"
        ) from error
    return rasterio


class Terrain:
    def __init__(self, path: Path) -> None:
        rasterio = import_rasterio()
        self.path = path.expanduser().absolute()
        if not self.path.is_file():
            raise UavdetError(f"there is no terrain file at {self.path}; give a GeoTIFF")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of a missing georeference, which is refused below
                self._file = rasterio.open(self.path, driver="GTiff")
        except (OSError, rasterio.errors.RasterioError) as error:
            raise self._fault(
                f"is not a GeoTIFF ({one_line(error)})", "convert it to one"
            ) from error
        file = self._file
        if not file.crs or file.transform.is_identity:
            raise self._fault("has no georeference", "export it with its coordinate system")
        if file.count > 2 or file.dtypes[0] == "uint8":
            raise self._fault("is an image, not heights", "give an elevation or surface model")
        vertical = re.search(r'VERT_CS\[.*?UNIT\["([^"]*)', file.crs.to_wkt())
        unit = file.units[0] or (vertical[1] if vertical else "")
        if not unit and _FEET.search(file.crs.linear_units):
            raise self._fault(
                "is laid out in feet, and does not say what its heights are in",
                "run `gdal_edit.py -units ft` or `-units m` on it",
            )
        self._metres = 0.3048 if _FEET.search(unit) else 1.0
        self._window: _Window | None = None
        self._spot: _Window | None = None

    def height_at(self, fix: Fix, position: Floats) -> float:
        """Return the file's height under a point of the world; NaN where it has none."""
        if self._spot is None or np.abs(self._spot.offset(fix, position)).max() > 20:
            self._spot = self._read(fix, position, 30.0)
        return self._spot.height_at(fix, position)

    def around(
        self, fix: Fix, camera: Floats, lift_m: float, level: LevelGround
    ) -> "Slopes | None":
        """Return the ground in view of a camera, or None if the file has none near it.

        `lift_m` turns the file's heights into the world's. `level` serves where the file ends.
        """
        window, height_m = self._window, camera[2] - level.z
        if window and math.isfinite(under := window.height_at(fix, camera)):
            height_m = camera[2] - under - lift_m
        radius_m = next((r for r in _RADII_M if r >= _HEIGHTS_IN_VIEW * height_m), _RADII_M[-1])
        if (
            window is None
            or not radius_m <= window.asked_m <= 4 * radius_m
            or np.abs(window.offset(fix, camera)).max() > window.radius_m / 4
        ):
            window = self._window = self._read(fix, camera, radius_m)
        if math.isfinite(z := window.height_at(fix, camera) + lift_m):
            level = level._replace(z=z, known_at=tuple(camera[:2]))
        return Slopes(window, fix, lift_m, level) if math.isfinite(window.lowest + lift_m) else None

    def close(self) -> None:
        self._file.close()

    def _read(self, fix: Fix, centre: Floats, radius_m: float) -> "_Window":
        from rasterio.enums import Resampling
        from rasterio.warp import transform

        file, asked_m = self._file, radius_m
        latitude, longitude, _ = fix.geodetic(centre[None])[0]
        east, north = np.array([0.0, 100, 0]), np.array([0.0, 0, 100])
        latitudes, longitudes, _ = pymap3d.enu2geodetic(
            east, north, 0 * east, latitude, longitude, 0
        )
        nothing = np.full((2, 2), np.nan, np.float32), np.eye(2), np.zeros(2)
        try:
            places = np.array(
                transform("EPSG:4326", file.crs, longitudes.tolist(), latitudes.tolist())
            )
        except Exception:  # GDAL's own types, for a place outside the projection's domain
            places = np.full((2, 3), np.inf)
        if not np.isfinite(places).all():
            return _Window(latitude, longitude, asked_m, radius_m, *nothing)
        # Over a few kilometres, any projection is near enough a linear map of east and north.
        pixels = np.reshape(tuple(~file.transform), (3, 3))[:2] @ np.vstack([places, np.ones(3)])
        middle, per_metre = pixels[:, 0], (pixels[:, 1:] - pixels[:, :1]) / 100
        reach = np.abs(per_metre).sum(axis=1)
        if not file.overviews(1):
            radius_m = min(radius_m, _READ_SIDE / 2 / reach.max())
        size = (file.width, file.height)
        first = np.clip(np.floor(middle - reach * radius_m) - 2, 0, size).astype(int)
        last = np.clip(np.ceil(middle + reach * radius_m) + 2, 0, size).astype(int)
        if (last - first).min() < 2:
            return _Window(latitude, longitude, asked_m, radius_m, *nothing)
        samples = np.minimum(last - first, _WINDOW_SIDE)
        try:
            values = file.read(
                1,
                window=((first[1], last[1]), (first[0], last[0])),
                out_shape=tuple(samples[::-1].tolist()),
                resampling=Resampling.nearest,
                masked=True,
            )
        except OSError as error:
            raise self._fault(f"is damaged ({one_line(error)})", "copy it again") from error
        heights = values.astype(np.float32).filled(np.nan)
        with np.errstate(invalid="ignore", over="ignore"):
            heights = (heights * file.scales[0] + file.offsets[0]) * self._metres
            heights[~((heights > _ON_EARTH_M[0]) & (heights < _ON_EARTH_M[1]))] = np.nan
        scale = samples / (last - first)
        grid = heights, per_metre * scale[:, None], (middle - first) * scale - 0.5
        return _Window(latitude, longitude, asked_m, radius_m, *grid)

    def _fault(self, cause: str, remedy: str) -> UavdetError:
        return UavdetError(f"the terrain {self.path} {cause}; {remedy}")


class _Window:
    """Heights around a place. `per_metre` takes east and north from it to columns and rows."""

    def __init__(
        self,
        latitude: float,
        longitude: float,
        asked_m: float,
        radius_m: float,
        heights: NDArray[np.float32],
        per_metre: Floats,
        middle: Floats,
    ) -> None:
        self._place, self._middle = (latitude, longitude), middle
        self.asked_m, self.radius_m = asked_m, radius_m
        self.heights, self.per_metre = heights, per_metre
        self.sample_m = 1 / math.sqrt(abs(np.linalg.det(per_metre)))
        self.lowest, self.highest = (
            float(f.reduce(heights, axis=None)) for f in (np.fmin, np.fmax)
        )

    def offset(self, fix: Fix, position: Floats) -> Floats:
        return fix.offset_from(*self._place) + fix.east_north(position[:2] - fix.position[:2])

    def pixel(self, fix: Fix, position: Floats) -> Floats:
        pixel: Floats = self._middle + self.per_metre @ self.offset(fix, position)
        return pixel

    def sample(self, pixels: Floats) -> Floats:
        """Interpolate at (..., 2) columns and rows."""
        places = np.nan_to_num(np.moveaxis(pixels, -1, 0)[::-1], nan=-9)
        return np.asarray(map_coordinates(self.heights, places, np.float64, order=1, cval=np.nan))

    def height_at(self, fix: Fix, position: Floats) -> float:
        return float(self.sample(self.pixel(fix, position)[None])[0])


class Slopes(NamedTuple):
    """The `Ground` of one frame."""

    window: _Window
    fix: Fix
    lift_m: float
    level: LevelGround  # through the ground under the camera, if the file has that

    @property
    def z(self) -> float:
        return self.level.z

    def meet(self, origin: Floats, rays: Floats) -> Hits:
        window, beyond = self.window, self.level.meet(origin, rays)
        start, height = window.pixel(self.fix, origin), origin[2] - self.lift_m
        axes = self.fix.east_north(np.eye(2)) @ window.per_metre.T  # pixels for a metre of x and y
        heading, climb = np.nan_to_num(rays[:, :2] @ axes), rays[:, 2]
        near, far = np.zeros((2, len(rays)))
        for first in range(0, len(rays), _RAYS_AT_A_TIME):
            part = np.s_[first : first + _RAYS_AT_A_TIME]
            near[part], far[part] = self._bracket(start, heading[part], height, climb[part])

        def clearance(distance_m: Floats) -> Floats:
            ground = window.sample(start + heading * distance_m[..., None])
            return height + climb * distance_m - ground

        with np.errstate(invalid="ignore", divide="ignore"):
            above, below = clearance(np.stack([near, far]))
            for _ in range(3):  # false position
                share = np.where(above > below, above / (above - below), 0.5).clip(0, 1)
                distance_m = near + (far - near) * share
                left = clearance(distance_m)
                near, above = np.where(left > 0, (distance_m, left), (near, above))
                far, below = np.where(left > 0, (far, below), (distance_m, left))
            base_m = max(_SLOPE_BASE_M, window.sample_m)
            around = base_m * np.stack([-axes, axes])[:, :, None]
            behind, ahead = window.sample(start + heading * distance_m[:, None] + around)
            slopes = np.nan_to_num((ahead - behind).T / (2 * base_m))
            met = np.isfinite(left) & (origin[2] > self.z)
        normal = np.column_stack([-slopes, np.ones(len(rays))])
        # A ray that clips a crest finds the ground behind it falling away.
        normal[~((normal * rays).sum(axis=1) < -MIN_GRAZING), :2] = 0
        sigma_m = math.hypot(_PIXEL_SIGMA * window.sample_m, self.level.sigma_m)
        return Hits(
            np.where(met, distance_m, beyond.distance_m),
            np.where(met[:, None], normal, beyond.normal),
            np.where(met, sigma_m, beyond.sigma_m),
        )

    def _bracket(self, start: Floats, heading: Floats, height: float, climb: Floats) -> Any:
        """Return a distance before each ray first goes under the ground, and one after; or NaN."""
        window = self.window
        with np.errstate(divide="ignore", invalid="ignore"):
            to_ends = (np.array([[window.highest + 1], [window.lowest - 1]]) - height) / climb
            across_m = 2 * window.radius_m / np.sqrt(1 - np.minimum(climb**2, 1))
            near = np.nan_to_num(np.maximum(to_ends.min(axis=0), 0))
            far = np.nan_to_num(np.clip(to_ends.max(axis=0), 0, across_m))
        # No step need be shorter than half a sample. Near steps are finer, as a pixel covers less.
        longest = (np.hypot(*heading.T) * np.abs(far - near)).max()
        shares = np.linspace(0, 1, int(np.clip(2 * longest, 4, _STEPS)), dtype=np.float32) ** 1.3
        rays = np.column_stack([near, far - near, climb, heading]).astype(np.float32).T[..., None]
        distances = rays[0] + rays[1] * shares
        columns, rows = (float(start[i]) + rays[3 + i] * distances for i in range(2))
        ground = cv2.remap(window.heights, columns, rows, cv2.INTER_LINEAR, borderValue=math.nan)
        with np.errstate(invalid="ignore"):
            step = (float(height) + rays[2] * distances <= ground).argmax(axis=1)
        each = np.arange(len(step))
        return np.where(step > 0, (distances[each, step - 1], distances[each, step]), np.nan)
