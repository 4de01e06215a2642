"""Where the package's own files and the user's files are."""

from pathlib import Path

import platformdirs

from uavdet_ros.errors import UavdetError


def share_dir() -> Path:
    """The folder that holds models/, config/ and launch/, in a checkout or an installation."""
    package = Path(__file__).resolve().parent
    if (package.parent / "package.xml").is_file():
        return package.parent
    for prefix in package.parents:
        if (prefix / "share/uavdet_ros/package.xml").is_file():
            return prefix / "share/uavdet_ros"
    raise UavdetError(f"there is no share/uavdet_ros above {package}; install the package again")


def data_dir() -> Path:
    """The user's folder for files worth keeping. It may not exist yet."""
    return platformdirs.user_data_path("uavdet")


def cache_dir() -> Path:
    """The user's folder for files that can be made again. It may not exist yet."""
    return platformdirs.user_cache_path("uavdet")
