"""Small real data sets for the trainer's tests."""

import shutil

import pytest
from common_fixtures import SHARED_DATA

from uavdet_ros.datasets.readers import read_labelled


@pytest.fixture(scope="session")
def sample_folder(flight_set, tmp_path_factory):
    """Six VisDrone training images, or else six frames of the bundled flight."""
    if not SHARED_DATA.is_dir():
        return flight_set
    source, folder = SHARED_DATA / "visdrone/train-sample", tmp_path_factory.mktemp("sample")
    for part in ("images", "annotations"):
        (folder / part).mkdir()
        for file in sorted((source / part).iterdir())[::16]:
            shutil.copyfile(file, folder / part / file.name)
    return folder


@pytest.fixture(scope="session")
def sample(sample_folder):
    return read_labelled(sample_folder)
