"""People and rocks drawn onto real ground: in any pose, from any side and at any size.

The people are the simulator's meshes. Rocks, logs and bushes are drawn by the same code, so that
the look of a drawing says nothing about what it is. A surface is a cloud of points in random
order, of which a small figure takes only the first few.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from uavdet_ros.simulation.scenery import catalogue
from uavdet_train.data.appearance import Pixels, log_uniform

Floats = NDArray[np.float32]

POINTS = 50_000
POINTS_PER_PIXEL = 3  # of the square of a drawing's long side
DRAWN_PX = (28, 128)  # the long side that figures are drawn at, before they are resized
LYING_SHARE = 0.35  # of the standing meshes
SUNK_SHARE = 0.12  # in water or tall grass, up to the waist or the shoulders
LUMPS = 40
_PEOPLE = [m for m in catalogue.MODELS.values() if m.class_name in ("pedestrian", "people")]


class Cloud(NamedTuple):
    """Points of a surface that stands on z = 0 and faces along x."""

    points: Floats
    normals: Floats
    colours: Floats  # RGB, 0 to 255


class Sprite(NamedTuple):
    colours: Floats  # (H, W, 3)
    cover: Floats  # (H, W), 0 to 1
    shadow: Floats  # (H, W), 0 to 1
    xyxy: NDArray[np.float64]  # around the figure, without its shadow


class View(NamedTuple):
    """What the figures of one crop have in common."""

    tilt: float  # of the camera below the horizon, in radians
    sun: Floats  # a unit vector towards it
    sunshine: float  # 0: overcast
    blur_px: float

    @classmethod
    def random(cls, rng: Generator, heat: bool) -> "View":
        height, bearing = rng.uniform(0.5, 1.4), rng.uniform(0, 2 * np.pi)
        sun = _turn(2, bearing) @ _turn(1, -height)[:, 0]
        tilt, sunshine = min(rng.uniform(0.3, 1.75), np.pi / 2), max(0, rng.uniform(-0.25, 0.85))
        return cls(tilt, sun, sunshine, rng.uniform(0.6, 1.7) if heat else rng.uniform(0.15, 0.8))


def _turn(axis: int, angle: float) -> Floats:
    return np.asarray(cv2.Rodrigues(np.eye(3)[axis] * angle)[0], np.float32)


@cache
def _person_cloud(name: str) -> Cloud:
    mesh = catalogue.mesh(name)
    corners, normals, uv = mesh.corners, mesh.normals, mesh.uv
    rng, texture = np.random.default_rng(0), catalogue.texture(name, None)
    sides = corners[:, 1:] - corners[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    faces = rng.choice(len(areas), POINTS, p=areas / areas.sum())
    weights = rng.dirichlet(np.ones(3), POINTS)[..., None]
    points, normals, uv = ((part[faces] * weights).sum(1) for part in (corners, normals, uv))
    column, row = (np.abs((0, 1) - uv).clip(0, 0.999) * texture.shape[1::-1]).astype(int).T
    return Cloud(*(p.astype(np.float32) for p in (points, normals, texture[row, column, ::-1])))


@cache
def _lump_cloud(number: int) -> Cloud:
    """A sphere cut by random planes, with mottled grey colours."""
    rng = np.random.default_rng(number)
    rays, faces = (rng.standard_normal((n, 3)) for n in (POINTS, 6 + number % 32))
    rays, faces = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (rays, faces))
    reach = rng.uniform(0.55, 1, len(faces)) / (rays @ faces.T).clip(1e-3)
    points = rays * reach.min(1, keepdims=True).clip(max=1.2)
    waves = rng.standard_normal((3, 12)) * np.geomspace(2, 30, 12)
    mottle = 1 + np.sin(points @ waves + np.arange(12)).sum(1) * rng.uniform(0.02, 0.12)
    parts = points, faces[reach.argmin(1)], mottle[:, None].repeat(3, 1)
    return Cloud(*(part.astype(np.float32) for part in parts))


def _some(cloud: Cloud, size_px: float) -> Cloud:
    count = int(POINTS_PER_PIXEL * np.clip(size_px, *DRAWN_PX) ** 2)
    return Cloud(*(part[:count].copy() for part in cloud))


def person(rng: Generator, size_px: float, view: View, swims: bool = False) -> Sprite:
    """Someone in random clothes who stands, walks, bends, wades, sits, lies or swims."""
    model = _PEOPLE[rng.integers(len(_PEOPLE))]
    points, normals, colours = _some(_person_cloud(model.name), size_px)
    height, standing = points[:, 2].max(), model.class_name == "pedestrian"
    waist, neck = np.multiply((0.52, 0.84) if standing else (0.3, 0.72), height)
    for low, high in ((0.06, waist), (waist, neck)):
        if rng.random() < 0.7:
            cloth = (points[:, 2] > low) & (points[:, 2] < high)
            dye = log_uniform(rng, 25, 240) * (1 - rng.random() * rng.random(3))
            colours[cloth] = 0.8 * dye + 0.2 * colours[cloth]
    if standing:
        leg = (waist - points[:, 2]).clip(0) * np.tanh(points[:, 1] * 60)
        points[:, :2] += leg[:, None] * (rng.uniform(-0.35, 0.35), rng.uniform(0, 0.2))
        if rng.random() < 0.25:
            above, hip = points[:, 2] > waist, np.array([0, 0, waist])
            bend = _turn(1, rng.uniform(0.2, 1.1)).T
            points[above], normals[above] = (
                (points[above] - hip) @ bend + hip,
                normals[above] @ bend,
            )
        points[:, :2] *= rng.uniform(0.95, 1.3)
        if rng.random() < LYING_SHARE:
            fall = (_turn(1, np.pi / 2) @ _turn(2, rng.uniform(0, 2 * np.pi))).T
            points, normals = points @ fall, normals @ fall
        elif swims or rng.random() < SUNK_SHARE:
            shown = points[:, 2] > rng.uniform(0.5, 0.75) * points[:, 2].max()
            points, normals, colours = points[shown], normals[shown], colours[shown]
    points[:, 2] -= points[:, 2].min()
    return _drawn(rng, Cloud(points, normals, colours), size_px, view)


def lump(rng: Generator, size_px: float, view: View) -> Sprite:
    """A rock, a stump, a log or a bush, half sunk in the ground."""
    points, normals, mottle = _some(_lump_cloud(int(rng.integers(LUMPS))), size_px)
    points *= np.exp(rng.uniform(-0.55, 0.55, 3)).astype(np.float32)
    points[:, 2] = (points[:, 2] + rng.uniform(0, 0.6) * points[:, 2].max()).clip(0)
    tint = 1 + rng.uniform(-0.1, 0.25) * np.array([1, 0, -1]) + rng.uniform(-0.06, 0.06, 3)
    colours = mottle * tint * rng.uniform(45, 230)
    if rng.random() < 0.25:
        leaves = rng.uniform(0.3, 1.5, (len(points), 1))
        points *= (0.85 + 0.15 * leaves).astype(np.float32)
        colours = mottle * leaves * (rng.uniform(0.6, 1.1), 1, 0.5) * rng.uniform(40, 120)
    return _drawn(rng, Cloud(points, normals, colours.astype(np.float32)), size_px, view)


def _drawn(rng: Generator, cloud: Cloud, size_px: float, view: View) -> Sprite:
    """Project a cloud at a random heading, so that its long side is `size_px`."""
    heading = _turn(2, rng.uniform(0, 2 * np.pi)).T
    points, normals = cloud.points @ heading, cloud.normals @ heading
    sin, cos = np.sin(view.tilt), np.cos(view.tilt)
    camera = np.array([[1, 0, 0], [0, -sin, -cos], [0, -cos, sin]], np.float32)  # right, down, back
    light = 1 + view.sunshine * ((normals @ view.sun).clip(0) * 1.4 - 0.9) + 0.15 * normals[:, 2]
    cast = camera[:2] @ (points - points[:, 2:] / view.sun[2] * view.sun).T
    *seen, nearness = camera @ points.T
    body = np.array(seen)
    drawn_px = np.clip(size_px, *DRAWN_PX)
    scale = drawn_px / np.ptp(body, axis=1).max()
    corner = np.minimum(body.min(1), cast.min(1))[:, None]
    body, cast = (((part - corner) * scale + 3).astype(int) for part in (body, cast))
    width, height = np.maximum(body.max(1), cast.max(1)) + 4

    # Of the points in one pixel the nearest is written last. Neighbours fill the gaps.
    front = np.flatnonzero(normals @ camera[2] > -0.2)
    front = front[nearness[front].argsort()]
    layers = np.zeros((height, width, 4), np.float32)
    layers[body[1, front], body[0, front], :3] = cloud.colours[front] * light[front, None]
    layers[body[1, front], body[0, front], 3] = 1
    layers = np.asarray(cv2.GaussianBlur(layers, (5, 5), 0.6))
    masks = np.zeros((height, width, 2), np.float32)
    masks[body[1], body[0], 0] = masks[cast[1], cast[0], 1] = 1
    masks = np.asarray(cv2.morphologyEx(masks, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)))

    size = np.maximum(1, np.round(np.array([width, height]) * size_px / drawn_px)).astype(int)
    how = cv2.INTER_AREA if size_px < drawn_px else cv2.INTER_LINEAR
    softness = view.blur_px * max(1, size_px / 60) ** rng.random()
    layers, masks = (
        np.asarray(
            cv2.GaussianBlur(cv2.resize(p, size.tolist(), interpolation=how), (0, 0), softness)
        )
        for p in (layers, masks)
    )
    xyxy = np.concatenate([body.min(1), body.max(1) + 1]) * np.tile(size / (width, height), 2)
    colours = layers[..., :3] / layers[..., 3:].clip(1e-6)
    cover, shadow = masks.astype(np.float32).transpose(2, 0, 1)
    return Sprite(colours, cover, shadow * view.sunshine, xyxy)


def paint(
    rng: Generator, rgb: Pixels, sprite: Sprite, corner: NDArray[np.int64], heat: bool
) -> None:
    """Blend a sprite in. With `heat` it has no shadow, and is warmer or colder than the ground."""
    left, top = np.maximum(corner, 0)
    right, bottom = np.minimum(corner + sprite.cover.shape[::-1], rgb.shape[1::-1])
    inside = np.s_[top - corner[1] : bottom - corner[1], left - corner[0] : right - corner[0]]
    ground = rgb[top:bottom, left:right].astype(np.float32)
    colours, cover, level = sprite.colours[inside], sprite.cover[inside][..., None], ground.mean()
    if heat:
        pattern = colours.mean(2, keepdims=True)
        pattern -= np.average(pattern, weights=cover + 1e-6)
        pattern /= np.average(pattern**2, weights=cover + 1e-6) ** 0.5 + 1
        end = 255 if rng.uniform(50, 230) > level else 0
        contrast = (end - level) * rng.uniform(0.35, 0.95)
        colours = level + contrast * (1 + pattern.clip(-2, 2) * rng.uniform(-0.35, 0.35))
    else:
        ground *= 1 - sprite.shadow[inside][..., None] * (1, 1, rng.uniform(0.75, 1))  # skylight
        colours = colours * np.clip(level / 110, 0.35, 1.2)
    rgb[top:bottom, left:right] = (ground + (colours.clip(0, 255) - ground) * cover).round()
