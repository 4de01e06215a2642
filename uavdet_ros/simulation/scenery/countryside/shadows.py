"""Sharp shadows on level ground.

Gazebo's own fade out beyond about 25 m for anything as small as a person, and a rock's dark side
is much of what makes it look like one.
"""

from collections.abc import Sequence

import numpy as np

from uavdet_ros.simulation.scenery.shapes import Mesh


def shadow(mesh: Mesh, sun_direction: Sequence[float], z: float) -> Mesh:
    """The mesh's outline as cast at height `z`, with the ground's `uv`.

    Its normals point down, so only the sky lights it.
    """
    slant = np.divide(sun_direction[:2], -sun_direction[2])
    xy = mesh.corners[..., :2] + (mesh.corners[..., 2:] - z).clip(0) * slant
    # The faces that the sun sees come out anticlockwise, and cover all the others.
    xy = xy[np.linalg.det(xy[:, 1:] - xy[:, :1]) > 2e-4]
    corners = np.insert(xy, 2, z, axis=2)
    return Mesh(corners, np.broadcast_to((0.0, 0.0, -1.0), corners.shape), xy)
