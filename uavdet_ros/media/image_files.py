"""Finding image files, and their sizes."""

import re
from pathlib import Path

from PIL import Image

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)

_EXIF_ORIENTATION = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)


def natural_key(path: Path) -> list[str | int]:
    """A sort key that puts `frame2` before `frame10`."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def list_files(folder: Path, suffixes: frozenset[str], recursive: bool = False) -> list[Path]:
    """The folder's files with these suffixes in either case, in natural order, none hidden."""
    found = folder.rglob("*") if recursive else folder.glob("*")
    named = (p for p in found if p.suffix.lower() in suffixes and not p.name.startswith("."))
    return sorted((p for p in named if not p.is_dir()), key=natural_key)


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height after EXIF rotation, from the header alone. Raises OSError."""
    try:
        with Image.open(path) as image:
            width, height = image.size
            # Pillow decodes a whole PNG to look for EXIF that its header does not announce.
            turned = (
                "exif" in image.info and image.getexif().get(_EXIF_ORIENTATION) in _QUARTER_TURNS
            )
    except Image.DecompressionBombError as error:
        raise OSError(str(error)) from error
    return (height, width) if turned else (width, height)
