"""People of any build, clothing and pose: some from the catalogue, and some jointed figures."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from uavdet_ros.simulation.scenery import catalogue
from uavdet_ros.simulation.scenery.countryside import figures
from uavdet_ros.simulation.scenery.countryside.materials import cloth_colour
from uavdet_ros.simulation.scenery.scene import Body
from uavdet_ros.simulation.scenery.shapes import Mesh
from uavdet_ros.simulation.scenery.textures import Texture

_UPRIGHT, _ON_BACK, _FACE_DOWN, _ON_SIDE = (0, 0), (0, -90), (0, 90), (90, 0)
_TEXTURE_PX = 256


class Activity(NamedTuple):
    share: float
    class_name: str
    roll_pitch_deg: tuple[float, float]
    postures: tuple[figures.Posture, ...]
    models: str  # the class of the catalogue's people who can do it too


ACTIVITIES = {
    "standing": Activity(
        0.2, "pedestrian", _UPRIGHT, (*[figures.STANDING] * 3, figures.WAVING), "pedestrian"
    ),
    "walking": Activity(0.1, "pedestrian", _UPRIGHT, (figures.WALKING,), ""),
    "sitting": Activity(
        0.26,
        "people",
        _UPRIGHT,
        (figures.KNEES_UP, figures.LEGS_OUT, figures.CROSS_LEGGED),
        "people",
    ),
    "crouching": Activity(0.06, "people", _UPRIGHT, (figures.CROUCHING,), ""),
    "on the back": Activity(
        0.16, "people", _ON_BACK, (figures.SPRAWLING, figures.RESTING), "pedestrian"
    ),
    "face down": Activity(0.11, "people", _FACE_DOWN, (figures.SPRAWLING,), "pedestrian"),
    "on one side": Activity(0.11, "people", _ON_SIDE, (figures.CURLED,), "pedestrian"),
}


def random_activity(rng: np.random.Generator) -> Activity:
    choices = list(ACTIVITIES.values())
    return choices[rng.choice(len(choices), p=[each.share for each in choices])]


def person(rng: np.random.Generator, activity: Activity, undressed_share: float = 0.0) -> Body:
    """On the ground, with the middle of the footprint at the origin."""
    names = [each.name for each in catalogue.MODELS.values() if each.class_name == activity.models]
    if names and rng.random() < 0.5:
        name = names[rng.integers(len(names))]
        mesh, texture = catalogue.mesh(name), _dyed(rng, name)
    else:
        posture = activity.postures[rng.integers(len(activity.postures))]
        has_pack = activity.roll_pitch_deg != _ON_BACK and rng.random() < 0.2
        mesh = figures.figure(rng, posture, has_pack)
        texture = figures.outfit(rng, rng.random() < undressed_share)
    roll, pitch = activity.roll_pitch_deg
    turn = Rotation.from_euler("xy", (roll * rng.choice((-1, 1)), pitch), degrees=True).as_matrix()
    size = rng.uniform(0.65, 0.85) if rng.random() < 0.08 else rng.uniform(0.92, 1.06)
    corners = mesh.corners @ turn.T * size
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    # Someone lying sinks in a little, or would rest on one elbow or heel.
    floor = np.percentile(corners[..., 2], 5) if roll or pitch else low[2]
    middle = np.append((low + high)[:2] / 2, floor)
    return Body(Mesh(corners - middle, mesh.normals @ turn.T, mesh.uv), texture)


def _dyed(rng: np.random.Generator, name: str) -> Texture:
    """The model's texture with other colours of clothes, which keep their folds and patterns."""
    original, garments = _wardrobe(name)
    image = original.copy()
    for garment, bright_share in zip(garments, (0.2, 0.55), strict=True):
        if rng.random() < 0.8:
            tone = original[garment].mean(axis=1, keepdims=True) + 20
            shade = (tone / np.median(tone)) ** rng.uniform(0.3, 0.8)
            image[garment] = (shade * cloth_colour(rng, bright_share)[::-1]).clip(0, 255)
    return image


@cache
def _wardrobe(name: str) -> tuple[Texture, list[NDArray[np.bool_]]]:
    """The model's texture, and which of its pixels are the lower and the upper garment."""
    size, mesh = (_TEXTURE_PX, _TEXTURE_PX), catalogue.mesh(name)
    image = cv2.resize(catalogue.texture(name, None), size, interpolation=cv2.INTER_AREA)
    x, _, z = mesh.corners.mean(axis=1).T
    if catalogue.MODELS[name].class_name == "pedestrian":
        is_leg, is_head = z < 0.52 * z.max(), z > 0.84 * z.max()
    else:
        is_head = z > 0.72 * z.max()
        is_leg = (z < 0.15) | ((x > 0.05) & (z < 0.4))
    parts = np.zeros(size, np.uint8)
    outlines = ((mesh.uv * (1, -1) + (0, 1)) * _TEXTURE_PX).astype(np.int32)
    for outline, part in zip(outlines, np.select([is_head, is_leg], [3, 1], 2), strict=True):
        cv2.fillConvexPoly(parts, outline, (int(part),))
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    parts[cv2.inRange(hsv, np.array((4, 55, 125)), np.array((18, 160, 255))) > 0] = 0  # skin
    return image.astype(np.uint8), [parts == 1, parts == 2]
