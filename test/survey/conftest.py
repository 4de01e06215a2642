import json

import numpy as np
import pymap3d
import pytest
from ground_scenes import HOME
from marked_ground import MARKS, red_model  # noqa: F401
from typer.main import get_command

from uavdet_ros.cli.main import app


class Results:
    def __init__(self, out, said):
        self.out, self.stdout, self.stderr = out, said.out, said.err
        self.collection = json.loads((out / "objects.geojson").read_bytes())
        self.features = self.collection["features"]
        self.properties = [each["properties"] for each in self.features]
        self.points = [
            each["geometry"]["coordinates"] for each in self.features if each["geometry"]
        ]

    def has_each_mark_once(self, within_m, marks=MARKS):
        longitude, latitude = np.reshape(self.points, (-1, 2)).T
        places = np.column_stack(pymap3d.geodetic2enu(latitude, longitude, HOME[2], *HOME)[:2])
        assert len(self.features) == len(places) == len(marks)
        return np.linalg.norm(places[:, None] - marks, axis=2).min(axis=0).max() < within_m


@pytest.fixture
def arguments(red_model, tmp_path):  # noqa: F811
    def make(*words, out="out"):
        model = "--model", red_model, "--backend", "onnxruntime"
        return ["survey", *map(str, (*words, *model, "--out", tmp_path / out))]

    return make


@pytest.fixture
def survey(arguments, tmp_path, capsys):
    def run(*words, out="out", status=None):
        capsys.readouterr()
        assert get_command(app).main(arguments(*words, out=out), standalone_mode=False) == status
        return Results(tmp_path / out, capsys.readouterr())

    return run
