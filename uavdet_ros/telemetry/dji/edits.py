"""Signs that a still was cropped, flipped or turned, so that its tags no longer fit its pixels."""

import io
import re
from contextlib import suppress

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

_SHAPE_TOLERANCE = 0.015
_LIGHTROOM_CROP = re.compile(r"""crs:HasCrop(\s*=\s*["']|>)True""")
_GRID = (48, 36)
_LEAST_DETAIL = 2.0  # grey levels; calm water has too little to compare
_LEAST_CORRELATION = 0.5


def was_edited(image: Image.Image, tagged_size: tuple[float, float], xmp: str) -> bool:
    """`tagged_size` is the size that the EXIF states, or NaN. Resizing changes no shape."""
    if min(tagged_size) > 0:
        shape, tagged_shape = (max(each) / min(each) for each in (image.size, tagged_size))
        if abs(shape / tagged_shape - 1) > max(_SHAPE_TOLERANCE, 1 / min(image.size)):
            return True
    if _LIGHTROOM_CROP.search(xmp):
        return True
    # Cameras write no JFIF header and most editors do, so a camera's own file is not decoded.
    return "jfif" in image.info and image.width >= image.height and _differs_from_thumbnail(image)


def _differs_from_thumbnail(image: Image.Image) -> bool:
    """Many programs keep the camera's thumbnail when they change the image."""
    exif = image.info.get("exif", b"")
    if (start := exif.find(b"\xff\xd8\xff")) < 0:
        return False
    with suppress(OSError, ValueError):  # damage to either is no sign of an edit
        thumbnail = Image.open(io.BytesIO(exif[start:]), formats=["JPEG"])
        image.draft("L", _GRID)
        detail = _detail(image)
        # A thumbnail of another shape than its image is either squeezed or has black bars.
        shape = ImageOps.contain(image, thumbnail.size).size
        views = thumbnail, ImageOps.fit(thumbnail, shape)
        return all(
            min(each.std(), detail.std()) > _LEAST_DETAIL
            and np.corrcoef(each, detail)[0, 1] < _LEAST_CORRELATION
            for each in map(_detail, views)
        )
    return False


def _detail(image: Image.Image) -> NDArray[np.float32]:
    """The image without its rim, and without the shading that a small crop would keep."""
    small = cv2.resize(np.asarray(image.convert("L")), _GRID, interpolation=cv2.INTER_AREA)
    inner = small[2:-2, 2:-2].astype(np.float32)
    return np.ravel(inner - cv2.GaussianBlur(inner, (0, 0), 2)).astype(np.float32)
