"""Telling a bag by its name, with none of the readers imported."""

from pathlib import Path

from uavdet_ros.media.image_files import list_files

_SUFFIXES = frozenset({".mcap", ".db3", ".bag", ".zstd", ".active"})


def bag_files(path: Path) -> list[Path]:
    """The files of the bag at `path`, in order. Empty if it is not named like a bag."""
    if path.is_dir():
        files = [file for file in list_files(path, _SUFFIXES) if file.is_file()]
        # rosbag2 leaves both forms of a compressed file when it plays one, or dies packing one.
        # Only a bag that was closed has metadata, and then it is the packed form that is whole.
        packed = [
            file for file in files if file.suffix == ".zstd" and file.with_suffix("") in files
        ]
        closed = (path / "metadata.yaml").exists()
        copies = {file.with_suffix("") if closed else file for file in packed}
        # ROS 1's rosbag keeps the original when it compresses, decompresses or reindexes a bag.
        copies |= {file.with_suffix(".orig.bag") for file in files if file.suffix == ".bag"}
        return [file for file in files if file not in copies]
    return [path] if path.suffix.lower() in _SUFFIXES and path.is_file() else []
