import numpy as np
import pytest
from labelled_sets import write_files

from uavdet_ros.datasets.readers import read_labelled


@pytest.fixture(scope="session")
def flight_predictions(flight_set, tmp_path_factory):
    """Predictions for `flight_set`, with misses, duplicates, loose boxes and wrong classes."""
    random, files = np.random.RandomState(0), {}
    for image in read_labelled(flight_set).images:
        near = random.randint(0, len(image.xyxy), 90)
        xywh = np.hstack([image.xyxy[:, :2], image.xyxy[:, 2:] - image.xyxy[:, :2]])[near]
        xywh += random.normal(0, 0.08, (90, 4)) * np.tile(xywh[:, 2:], 2)
        kinds = np.where(random.rand(90) < 0.2, random.randint(0, 10, 90), image.classes[near])
        rows = np.column_stack([xywh, np.sort(random.rand(90))[::-1], kinds + 1]).tolist()
        files[f"{image.path.stem}.txt"] = "\n".join(",".join(map(str, row)) for row in rows)
    return write_files(tmp_path_factory.mktemp("predictions"), files)
