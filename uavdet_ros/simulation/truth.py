"""From the boxes that Gazebo sees to a truth that is fair to a detector."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from uavdet_ros.simulation.flight import FOCAL_PX, HEIGHT_PX, WIDTH_PX, Pose
from uavdet_ros.simulation.scenery.scene import Actor
from uavdet_ros.simulation.scenery.shapes import Floats
from uavdet_ros.simulation.world import LABELS

MIN_VISIBLE = 0.5  # of the area of the box that the whole object would have
MIN_SIDE_PX = 8  # the longer side


class Sighting(NamedTuple):
    identity: int
    class_name: str
    xyxy: Floats  # around the visible pixels
    position: Floats  # in the world, of the middle of its footprint
    rotation: Rotation
    ignored: bool  # too hidden or too small to count for or against a detector


Truth = list[Sighting]


def find_truth(
    actors: Sequence[Actor], stamp_ns: int, camera: Pose, boxes: Iterable[Sequence[float]]
) -> Truth:
    """`boxes` are Gazebo's: a label, then the first and the last pixel's x and y."""
    time_s, found = stamp_ns / 1e9, []
    for label, *pixels in boxes:
        xyxy = np.add(pixels, (0.0, 0.0, 1.0, 1.0))
        sharing = range(int(label) - 1, len(actors), LABELS)
        wholes = {each: whole_box(actors[each], time_s, camera) for each in sharing}
        identity = min(wholes, key=lambda each: np.abs(wholes[each] - xyxy).sum())
        size, whole = xyxy[2:] - xyxy[:2], wholes[identity]
        visible = size.prod() / (whole[2:] - whole[:2]).prod()
        ignored = bool(visible < MIN_VISIBLE or size.max() < MIN_SIDE_PX)
        model, motion = actors[identity].model, actors[identity].motion
        pose = motion.position_at(time_s), motion.rotation_at(time_s)
        found.append(Sighting(identity, model.class_name, xyxy, *pose, ignored))
    return sorted(found, key=lambda each: each.identity)


def whole_box(actor: Actor, time_s: float, camera: Pose) -> Floats:
    """The actor's box if nothing hid it and the image had no edge."""
    motion = actor.motion
    points = motion.rotation_at(time_s).apply(actor.mesh().hull)
    seen = (points + motion.position_at(time_s) - camera.position) @ camera.rotation.as_matrix()
    # What is behind the camera lands far outside the image.
    pixels = FOCAL_PX * seen[:, :2] / seen[:, 2:].clip(0.01) + (WIDTH_PX / 2, HEIGHT_PX / 2)
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])
