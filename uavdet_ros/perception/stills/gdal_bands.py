"""The bands of a TIFF that OpenCV cannot read, through rasterio, which is optional."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.stills.formats import Unreadable, unsupported

_BGR = ("blue", "green", "red")


def read_bands(content: bytes, layout: str) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return grey or BGR pixels, and their alpha or mask if they have one."""
    try:
        import rasterio
    except ImportError:
        raise Unreadable(
            f"a {layout} TIFF needs rasterio; run `sudo apt install python3-rasterio` where ROS "
            "comes from apt, or else `pip install rasterio`"
        ) from None
    try:
        with warnings.catch_warnings(), rasterio.MemoryFile(content) as file:
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with file.open(driver="GTiff") as image:
                return _read(image)
    except Unreadable:
        raise
    except Exception:  # GDAL's errors come in many types, some of them private
        raise Unreadable(
            f"the {layout} TIFF image is damaged, or GDAL cannot decode it; check its source"
        ) from None


def _read(image: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
    if image.dtypes[0].startswith("complex"):
        raise unsupported("complex-valued TIFF")
    roles = [role.name for role in image.colorinterp]
    bands = image.read(_colour_bands(roles, image.descriptions))
    pixels = bands[0] if len(bands) == 1 else np.dstack(bands)
    bits = int(image.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))
    if roles[0] == "palette":
        colours = image.colormap(1)
        pixels = np.array([colours[index][2::-1] for index in range(len(colours))], np.uint8)[
            pixels
        ]
    elif bits < 8:
        pixels = pixels * np.uint8(255 // (2**bits - 1))
    if "alpha" in roles:
        return pixels, image.read(roles.index("alpha") + 1)
    masked = "per_dataset" in [flag.name for flag in image.mask_flag_enums[0]]
    return pixels, image.read_masks(1) if masked else None


def _colour_bands(roles: list[str], descriptions: tuple[str | None, ...]) -> list[int]:
    """Return the numbers of the blue, green and red bands, or of the only one."""
    for names in ([(text or "").strip().lower() for text in descriptions], roles):
        if set(_BGR) <= set(names):
            return [names.index(colour) + 1 for colour in _BGR]
    numbers = [number for number, role in enumerate(roles, 1) if role != "alpha"]
    if len(numbers) in (1, 3):
        return numbers[::-1]
    raise Unreadable(
        f"the TIFF image has {len(numbers)} bands, and does not say which are red, green and blue; "
        "pick one or three with `gdal_translate -b`"
    )
