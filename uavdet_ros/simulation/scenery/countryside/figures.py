"""Jointed figures, for the poses that the catalogue's people cannot take. X is forward."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.simulation.scenery.countryside.forms import on_tile, tube
from uavdet_ros.simulation.scenery.countryside.materials import cloth_colour, pick
from uavdet_ros.simulation.scenery.shapes import Floats, Mesh
from uavdet_ros.simulation.scenery.textures import Texture, noise, to_bgr

Range = tuple[float, float]
Bone = tuple[Range, Range]  # degrees from hanging down: forwards, then outwards


class Posture(NamedTuple):
    lean: Range  # of the trunk, in degrees forwards
    thigh: Bone
    shin: Bone
    arm: Bone
    forearm: Bone
    swing: Range = (0, 0)  # added on one side and taken away on the other


_SLIGHT, _LEVEL = (0, 8), (-6, 6)
_STRAIGHT = (_LEVEL, _SLIGHT)
STANDING = Posture(_LEVEL, _STRAIGHT, _STRAIGHT, ((-15, 15), (6, 18)), ((0, 100), (-30, 10)))
WAVING = Posture(_LEVEL, _STRAIGHT, _STRAIGHT, ((0, 20), (30, 150)), ((0, 20), (70, 175)))
WALKING = Posture(
    (0, 14), ((2, 10), (0, 4)), ((-22, -4), (0, 2)), (_LEVEL, (6, 14)), ((10, 60), _LEVEL), (12, 30)
)
KNEES_UP = Posture(
    (0, 30), ((125, 138), (3, 25)), ((35, 48), _LEVEL), ((30, 60), (8, 25)), ((70, 110), (-45, 0))
)
LEGS_OUT = Posture(
    (-38, 0), ((90, 102), (0, 22)), ((78, 88), (0, 20)), ((-40, -15), (8, 22)), ((-30, 0), _SLIGHT)
)
CROSS_LEGGED = Posture(
    (0, 28), ((95, 108), (35, 50)), ((-85, -60), (-80, -65)), ((5, 35), (8, 20)), ((50, 90), _LEVEL)
)
CROUCHING = Posture(
    (15, 60), ((55, 95), (4, 22)), ((-88, -45), _LEVEL), ((0, 50), (6, 20)), ((20, 90), (-25, 5))
)
SPRAWLING = Posture(
    (0, 0), ((0, 4), (0, 26)), ((-3, 0), (-18, 20)), (_LEVEL, (8, 140)), (_LEVEL, (-20, 185))
)
RESTING = Posture(
    (0, 8), ((0, 40), (0, 10)), ((-35, 0), _LEVEL), (_LEVEL, (8, 30)), ((0, 45), (-70, 15))
)
CURLED = Posture(
    (0, 28), ((10, 85), (-8, 0)), ((-65, 0), _LEVEL), ((25, 100), (-15, 0)), ((60, 165), (-20, 0))
)

_SKIN = ((232, 190, 165), (214, 164, 130), (184, 132, 96), (134, 90, 62), (88, 60, 44))
_HAIR = ((26, 22, 20), (34, 28, 26), (70, 48, 32), (112, 76, 44), (190, 160, 104), (170, 168, 165))
_TRUNK, _ARM, _LEG, _HEAD, _SHOE, _PACK = range(6)  # the texture's tiles
_TILE_PX = 32


def figure(rng: np.random.Generator, posture: Posture, has_pack: bool) -> Mesh:
    """About 1.75 m tall when upright, with the hips at the origin."""
    girth = rng.uniform(0.92, 1.3)
    lean = Rotation.from_euler("y", rng.uniform(*posture.lean), degrees=True).as_matrix()

    def upright(x: float, heights: tuple[float, ...]) -> Floats:
        return np.array([(x, 0, z) for z in heights]) @ lean.T

    spine = upright(0, (-0.11, -0.06, 0.04, 0.17, 0.32, 0.44, 0.51, 0.55))
    widths = girth * np.array((0.01, 0.14, 0.17, 0.15, 0.168, 0.185, 0.15, 0.03))
    skull = upright(0.02, (0.5, 0.58, 0.62, 0.69, 0.76, 0.805, 0.82))
    parts = [
        on_tile(tube(spine, widths, 10, 0.68), _TRUNK),
        on_tile(tube(skull, (0.05, 0.048, 0.07, 0.086, 0.083, 0.05, 0.001), 8, 1.18), _HEAD),
    ]
    if has_pack:
        pack = upright(-0.18 * girth, (0.08, 0.1, 0.3, 0.48, 0.52))
        parts.append(on_tile(tube(pack, (0.01, 0.14, 0.16, 0.12, 0.01), 8, 0.7), _PACK))
    stride = rng.uniform(*posture.swing) * rng.choice((-1, 1))
    for side in (-1, 1):
        swing = side * stride
        thigh, shin = (_bone(rng, each, side, swing) for each in (posture.thigh, posture.shin))
        hip = np.array((0, 0.085 * side * girth, 0))
        radii = girth * np.array((0.04, 0.092, 0.082, 0.062, 0.06, 0.045, 0.04, 0.01))
        parts.append(on_tile(_limb(hip, 0.44 * thigh, 0.43 * shin, radii), _LEG))
        toes = np.cross(shin, (0, 1, 0)) + np.array((0, 0.2 * side, 0))
        foot = hip + 0.44 * thigh + 0.45 * shin + np.outer((-0.07, -0.04, 0.06, 0.17, 0.2), toes)
        parts.append(on_tile(tube(foot, (0.005, 0.045, 0.052, 0.036, 0.005), 6), _SHOE))
        arm, forearm = (_bone(rng, each, side, -swing) for each in (posture.arm, posture.forearm))
        shoulder = lean @ (0, 0.175 * side * girth, 0.46)
        radii = girth * np.array((0.02, 0.058, 0.052, 0.044, 0.042, 0.03, 0.036, 0.008))
        parts.append(on_tile(_limb(shoulder, 0.3 * arm, 0.38 * forearm, radii), _ARM))
    return Mesh.join(parts)


def outfit(rng: np.random.Generator, undressed: bool) -> Texture:
    """A figure's texture. Each tile's top is the far end of its part."""
    skin, hair = pick(rng, _SKIN), pick(rng, _HAIR)
    top, bottom = cloth_colour(rng, 0.5), cloth_colour(rng, 0.6 if undressed else 0.15)
    tiles = np.empty((16, _TILE_PX, _TILE_PX, 3))
    tiles[:] = skin
    sleeve, trouser = (0, 9) if undressed else (rng.choice((11, 23, 23)), rng.choice((12, 30, 30)))
    if not undressed:
        tiles[_TRUNK], tiles[_SHOE] = top, cloth_colour(rng, 0.1)
        if rng.random() < 0.35:  # stripes, a yoke or an open jacket
            where = (np.s_[::4], np.s_[:10], np.s_[:, 22:27])[rng.integers(3)]
            tiles[_TRUNK][where] = cloth_colour(rng, 0.3)
    elif rng.random() < 0.5:
        tiles[_TRUNK, 10:15] = bottom
    tiles[_TRUNK, 21:] = bottom
    tiles[_ARM, _TILE_PX - sleeve :] = top
    tiles[_LEG, _TILE_PX - trouser :] = bottom
    tiles[_HEAD, :13] = tiles[_HEAD, : rng.choice((20, 22, 30)), :18] = hair
    tiles[_HEAD, 15:17, [21, 22, 25, 26]] *= 0.55  # eyes
    if rng.random() < 0.3:
        tiles[_HEAD, :13] = cloth_colour(rng, 0.4)
    tiles[_PACK] = cloth_colour(rng, 0.5)
    rgb = tiles.reshape(4, 4, _TILE_PX, _TILE_PX, 3).swapaxes(1, 2).reshape(4 * _TILE_PX, -1, 3)
    folds = cv2.blur(noise(rng, len(rgb), 0.8), (5, 1))
    return to_bgr(rgb * np.exp(rng.uniform(0.06, 0.2) * folds)[..., None])


def _bone(rng: np.random.Generator, bone: Bone, side: int, swing: float) -> Floats:
    forwards, outwards = np.radians((rng.uniform(*bone[0]) + swing, rng.uniform(*bone[1])))
    reach = np.cos(outwards)
    return np.array((np.sin(forwards) * reach, side * np.sin(outwards), -np.cos(forwards) * reach))


def _limb(root: Floats, upper: Floats, lower: Floats, radii: Floats) -> Mesh:
    along_upper = np.outer((-0.12, 0.03, 0.5, 0.97, 1, 1, 1, 1), upper)
    along_lower = np.outer((0, 0, 0, 0.03, 0.3, 0.7, 0.9, 1.04), lower)
    return tube(root + along_upper + along_lower, radii, 7)
