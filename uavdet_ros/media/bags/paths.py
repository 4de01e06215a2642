"""Telling a bag by its name, with none of the readers imported."""

from pathlib import Path

from uavdet_ros.media.image_files import list_files

_SUFFIXES = frozenset({".mcap", ".db3", ".bag", ".zstd", ".active"})


def bag_files(path: Path) -> list[Path]:
    """The files of the bag at `path`, in order. Empty if it is not named like a bag."""
    if path.is_dir():
        return [file for file in list_files(path, _SUFFIXES) if file.is_file()]
    return [path] if path.suffix.lower() in _SUFFIXES and path.is_file() else []
