"""The vehicles and people in assets/meshes, which tools/sim_meshes.py makes."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.scenery.shapes import Mesh
from uavdet_ros.simulation.scenery.textures import Rgb, Texture

ATLAS_PX = 512
SWATCH_PX = 16  # a vehicle's paint is the square of this size in its texture's first corner


class Model(NamedTuple):
    name: str
    class_name: str  # VisDrone's: a pedestrian stands or walks, and people do anything else
    library: str
    paint: str = ""  # the original's material that takes the vehicle's colour


_VEHICLES = (
    ("seat_leon", "car", "chapa_roja"),
    ("peugeot-308", "car", "color-exterior"),
    ("renault-scenic", "car", "color-beige-green"),
    ("suv", "car", "firstcolor"),
    ("chevrolet", "car", "firstcolor"),
    ("smart-car", "car", "second-color"),
    ("van", "van", "firstcolor"),
    ("truck", "truck", "red-cabin"),
    ("bus", "bus", "firstcolor"),
    ("cityBus", "bus", "accentColor"),
)
_STANDING = (
    *("female01", "female02", "female03", "male01", "male02", "male03", "holdingMale01"),
    *("holdingFemale01", "holdingFemale02", "holdingFemale03", "boyStanding", "girlStanding"),
)
_SITTING = ("sitMale03", "sitFemale01", "girlSittingGround")

MODELS = {
    **{name: Model(name, kind, "scopia", paint) for name, kind, paint in _VEHICLES},
    **{name: Model(name, "pedestrian", "reallusion") for name in _STANDING},
    **{name: Model(name, "people", "reallusion") for name in _SITTING},
}


def folder() -> Path:
    return share_dir() / "assets/meshes"


@cache
def mesh(name: str) -> Mesh:
    with np.load(folder() / f"{name}.npz") as stored:
        parts = stored["points"][stored["faces"]], stored["normals"], stored["uv"]
    return Mesh(*(part.astype(float) for part in parts))


def texture(name: str, paint: Rgb | None) -> Texture:
    image = cv2.imdecode(np.fromfile(folder() / f"{name}.jpg", np.uint8), cv2.IMREAD_COLOR)
    assert image is not None
    if paint:
        image[:SWATCH_PX, :SWATCH_PX] = paint[::-1]
    return image.astype(np.uint8)
