"""How each scenery that users can choose is made, lit and looked at."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uavdet_ros.simulation.earth import geotiff
from uavdet_ros.simulation.flight import Pose, Range, Sun, random_sun, search_view, town_view
from uavdet_ros.simulation.options import Flight
from uavdet_ros.simulation.scenery.countryside.hills import hills, make_hills
from uavdet_ros.simulation.scenery.countryside.layout import make_countryside
from uavdet_ros.simulation.scenery.layout import make_town
from uavdet_ros.simulation.scenery.relief import Relief
from uavdet_ros.simulation.scenery.scene import Scene


class Scenery(NamedTuple):
    make: Callable[[np.random.Generator, int], Scene]  # the number chooses among its landscapes
    route_scale: float
    sun_intensities: Range
    view: Callable[[Scene, Flight], Pose]
    views_per_place: int
    file_prefix: str  # the trainer holds out together the files that agree up to an underscore
    relief: Callable[[int], Relief] | None = None  # that of `make`, without the rest of its work

    def sun(self, rng: np.random.Generator) -> Sun:
        return random_sun(rng, self.sun_intensities)


BY_NAME = {
    "town": Scenery(
        make=lambda rng, _: make_town(rng),
        route_scale=1,
        sun_intensities=(0.9, 1.8),
        view=town_view,
        views_per_place=50,
        file_prefix="sim",
    ),
    "countryside": Scenery(
        make=make_countryside,
        route_scale=0.3,
        sun_intensities=(0.8, 2.6),
        view=search_view,
        views_per_place=20,
        file_prefix="seed{seed}-place{place:04}_",
    ),
}
BY_NAME["hills"] = BY_NAME["countryside"]._replace(
    make=make_hills, relief=hills, file_prefix="hills{seed}-place{place:04}_"
)


def terrain_of(flight: Flight) -> bytes | None:
    """The GeoTIFF of the ground under the flight's route, unless that is level."""
    relief = BY_NAME[flight.scenery].relief
    return geotiff(relief(flight.seed)) if relief else None
