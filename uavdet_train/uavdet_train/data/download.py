"""Fetching VisDrone2019-DET, which the AISKYEYE team offers for non-commercial research."""

import urllib.request
import zipfile
from pathlib import Path

from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_train.clock import Clock

MIRROR = "https://github.com/ultralytics/assets/releases/download/v0.0.0/"
ARCHIVES = ("VisDrone2019-DET-train.zip", "VisDrone2019-DET-val.zip")


def download_visdrone(folder: Path, mirror: str = MIRROR, clock: Clock | None = None) -> None:
    """Fetch the archives that `folder` lacks. The readers take them as they are."""
    report = (clock := clock or Clock()).report
    for name in ARCHIVES:
        if (folder / name).exists():
            continue
        clock.begin(f"downloading {name}")
        try:
            with atomic_path(folder / name) as partial:
                urllib.request.urlretrieve(
                    mirror + name,
                    partial,
                    lambda blocks, size, _: report(f"{blocks * size >> 20} MB"),
                )
                zipfile.ZipFile(partial).close()
        except (OSError, zipfile.BadZipFile) as error:
            raise UavdetError(
                f"cannot fetch {mirror}{name} ({error}); try again, or put the file in {folder}"
            ) from error
