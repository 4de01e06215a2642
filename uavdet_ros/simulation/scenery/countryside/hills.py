"""The countryside on a hillside, with knolls and hollows on both sides of its track."""

import numpy as np

from uavdet_ros.simulation.scenery.countryside.layout import (
    CLEAR_M,
    GROUND_Z,
    HORIZON_M,
    make_countryside,
)
from uavdet_ros.simulation.scenery.relief import Relief
from uavdet_ros.simulation.scenery.scene import Actor, Scene
from uavdet_ros.simulation.scenery.shapes import Floats, Mesh, polar

_POND_M, _LEVEL_M = 4.0, 7.0  # the pond's radius, and that of the level ground that holds it
_VERGE_M = 2.0  # beside the track; more than the diagonal of the grid's squares
_FINE_M, _COARSE_LINES = 60, 50  # the grid has a line each metre so far, and then spreads
_HILLS_M = (150.0, 300.0)  # between these distances they sink into a plain
_WAVES = 7


def make_hills(rng: np.random.Generator, number: int) -> Scene:
    scene = make_countryside(rng, number, largest_pond_m=_POND_M)
    scene.relief = relief = hills(number)
    scene.scenery["ground"] = [relief.sheet(GROUND_Z)]
    scene.scenery = {
        name: [relief.draped(Mesh.join(parts))] for name, parts in scene.scenery.items()
    }
    scene.actors = [_stood_on(relief, actor) for actor in scene.actors]
    return scene


def hills(number: int) -> Relief:
    """The ground is level at the origin, at z = 0, and one inclined plane along the track.

    Gazebo moves things unaided only on circles, and a circle lies in a plane.
    """
    rng = np.random.default_rng(number)
    far = _FINE_M * (HORIZON_M / _FINE_M) ** np.linspace(0, 1, _COARSE_LINES + 1)[1:] ** 1.5
    lines: Floats = np.concatenate([-far[::-1], np.arange(-_FINE_M, _FINE_M + 1.0), far])
    xy = np.stack(np.meshgrid(lines, lines, indexing="ij"), axis=-1)
    reach = np.linalg.norm(xy, axis=-1)

    hillside = xy @ polar(rng.uniform(0.14, 0.18), rng.uniform(0, 2 * np.pi))
    hillside += rng.choice((-1, 1)) * rng.uniform(1.5, 2.5)
    lengths = np.geomspace(45, 220, _WAVES)
    waves = polar(2 * np.pi / lengths, rng.uniform(0, 2 * np.pi, _WAVES))
    knolls = np.sin(xy @ waves.T + rng.uniform(0, 2 * np.pi, _WAVES)) @ (0.38 * lengths**0.4)

    inner, outer = CLEAR_M[0] - _VERGE_M, CLEAR_M[1] + _VERGE_M
    off_track = _rising(np.maximum(inner - reach, reach - outer), 0, 22)
    hilly = _rising(reach, _LEVEL_M, inner) * (1 - _rising(reach, *_HILLS_M))
    return Relief(lines, hilly * (hillside + off_track * knolls))


def _rising(values: Floats, start: float, end: float) -> Floats:
    """From 0 to 1, with no kink."""
    share = ((values - start) / (end - start)).clip(0, 1)
    return share**2 * (3 - 2 * share)


def _stood_on(relief: Relief, actor: Actor) -> Actor:
    motion = actor.motion
    xy = np.array((motion.x, motion.y))
    z, slope = float(relief.height(xy)), relief.slope(xy)
    if motion.speed_m_s:  # its whole circle tips about the middle of the track's plane
        return actor._replace(motion=motion.tipped(slope, np.zeros(2), z - slope @ xy))
    stands = actor.model.class_name == "pedestrian"
    return actor._replace(motion=motion.tipped(0 * slope if stands else slope, xy, z))
