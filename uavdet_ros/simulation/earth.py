"""Where on Earth the simulation is: its satellite fixes, and the GeoTIFF of its hills."""

import numpy as np
import pymap3d  # type: ignore[import-untyped]
from numpy.typing import ArrayLike

from uavdet_ros.geolocation.terrain import import_rasterio
from uavdet_ros.simulation.scenery.relief import Relief
from uavdet_ros.simulation.scenery.shapes import Floats

# Of the world's origin. It is near the edge of its UTM zone, whose grid is 2 degrees off north.
LATITUDE, LONGITUDE, ABOVE_SEA_M = 48.0, 11.8, 540.0
SEA_ABOVE_ELLIPSOID_M = 46.0

_PROJECTION = "EPSG:25832"  # ETRS89 / UTM zone 32N
_REACH_M, _PIXEL_M = 320, 1.0


def geodetic(position: ArrayLike) -> Floats:
    """The latitude, longitude and height above the WGS 84 ellipsoid of places in the world."""
    origin = LATITUDE, LONGITUDE, ABOVE_SEA_M + SEA_ABOVE_ELLIPSOID_M
    return np.stack(pymap3d.enu2geodetic(*np.transpose(position), *origin), axis=-1)


def geotiff(relief: Relief) -> bytes:
    """The ground as a survey would give it: on a projection's grid, in metres above sea level."""
    rasterio = import_rasterio()
    # Over so short a way, the projection is linear to a few millimetres.
    latitudes, longitudes, _ = geodetic([(0, 0, 0), (100, 0, 0), (0, 100, 0)]).T
    origin, *axes = np.transpose(
        rasterio.warp.transform("EPSG:4326", _PROJECTION, longitudes, latitudes)
    )
    west, north = origin.round() + np.array((-_REACH_M, _REACH_M))
    centres = np.arange(_PIXEL_M / 2, 2 * _REACH_M, _PIXEL_M)
    projected = np.stack(np.meshgrid(west + centres, north - centres), axis=-1)
    xy = (projected - origin) @ np.linalg.inv((np.array(axes) - origin) / 100)
    heights = (ABOVE_SEA_M + relief.height(xy)).astype(np.float32)
    with rasterio.MemoryFile() as file:
        with file.open(
            driver="GTiff",
            width=len(centres),
            height=len(centres),
            count=1,
            dtype=heights.dtype,
            crs=_PROJECTION,
            transform=rasterio.Affine(_PIXEL_M, 0, west, 0, -_PIXEL_M, north),
            tiled=True,
            compress="deflate",
            predictor=3,
        ) as raster:
            raster.write(heights, 1)
        return bytes(file.read())
