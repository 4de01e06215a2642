"""A place's plan: a pond, a track around it, and people among rocks, dead wood and plants."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uavdet_ros.simulation.scenery.catalogue import Model
from uavdet_ros.simulation.scenery.countryside import clutter, ground, people
from uavdet_ros.simulation.scenery.countryside.clutter import Thing
from uavdet_ros.simulation.scenery.countryside.forms import on_tile
from uavdet_ros.simulation.scenery.countryside.ground import (
    EARTH,
    GRASS,
    GRAVEL,
    HEATHER,
    LITTER,
    SAND,
    SNOW,
    STRAW,
    Cover,
)
from uavdet_ros.simulation.scenery.countryside.materials import KINDS, materials
from uavdet_ros.simulation.scenery.countryside.shadows import shadow
from uavdet_ros.simulation.scenery.motion import Motion
from uavdet_ros.simulation.scenery.scene import Actor, Body, Scene
from uavdet_ros.simulation.scenery.shapes import Floats, Mesh, arc, downwards, patch, polar, quads

RADIUS_M = 44.0  # of the part with people in it

HORIZON_M = 3000.0
_TRACK_M, _FOOTPATH_M = 30.0, 32.2  # the circles that vehicles and walkers follow
CLEAR_M = (28.4, 32.7)
GROUND_Z, _SHADOW_Z, _TRACK_Z = -0.02, -0.012, -0.005
_PEOPLE, _WALKERS = 230, 12
_SHAPES = 70  # of each kind of thing; copies differ in size and heading
_PATCH_M = 30.0  # things are joined in squares, so that Gazebo draws only those in view
_VEHICLES = {"car": 0.65, "van": 0.2, "truck": 0.15}


class Landscape(NamedTuple):
    covers: tuple[Cover, ...]
    pond_m: float
    rocks: int
    dead_wood: int
    bushes: int
    trees: int
    undressed_share: float = 0.04


LANDSCAPES = {
    "meadow": Landscape((GRASS, GRASS, STRAW, EARTH), 6, 900, 200, 260, 24),
    "beach": Landscape((SAND, SAND, GRAVEL), 16, 1100, 260, 90, 4, 0.5),
    "forest edge": Landscape((GRASS, LITTER, STRAW, LITTER), 4, 550, 480, 330, 64),
    "heath": Landscape((HEATHER, STRAW, GRASS, SAND), 5, 800, 200, 480, 12),
    "field": Landscape((STRAW, EARTH, GRASS), 4, 800, 260, 260, 16),
    "lakeside": Landscape((GRASS, GRASS, GRAVEL), 13, 1100, 200, 200, 30, 0.2),
    "scree": Landscape((GRAVEL, EARTH, GRASS, STRAW), 6, 1400, 120, 200, 6),
    "clearing": Landscape((EARTH, LITTER, GRASS, STRAW), 4, 550, 650, 300, 36),
    "thaw": Landscape((STRAW, HEATHER, SNOW, SNOW), 5, 900, 300, 260, 24, 0),
}


def make_countryside(
    rng: np.random.Generator, number: int, largest_pond_m: float = np.inf
) -> Scene:
    """Consecutive numbers take the landscapes in turn."""
    landscape = list(LANDSCAPES.values())[number % len(LANDSCAPES)]
    place = _Place(rng, landscape._replace(pond_m=min(landscape.pond_m, largest_pond_m)))
    place.add_ground()
    place.add_traffic()
    place.scatter(clutter.tree, landscape.trees, clumps=4, spread_m=8)
    place.add_people()
    for make, count in (
        (clutter.bush, landscape.bushes),
        (clutter.log, 0.45 * landscape.dead_wood),
        (clutter.stump, 0.55 * landscape.dead_wood),
        (clutter.long_rock, 0.2 * landscape.rocks),
        (clutter.upright_rock, 0.15 * landscape.rocks),
        (clutter.rock, 0.65 * landscape.rocks),
        (clutter.pebble, landscape.rocks),
        (clutter.tussock, 3 * landscape.bushes),
        (clutter.bag, 40),
    ):
        place.scatter(make, round(count), clumps=14, spread_m=2.5)
    return place.scene


class _Place:
    def __init__(self, rng: np.random.Generator, landscape: Landscape) -> None:
        self._rng, self._landscape = rng, landscape
        sky = rng.uniform(0.5, 0.78) * np.array((rng.uniform(0.86, 1), 1, rng.uniform(1, 1.2)))
        self._sun = downwards(np.radians(rng.uniform(25, 68)), rng.uniform(0, 2 * np.pi))
        self.scene = Scene(rng, tuple(sky.round(3).tolist()), self._sun)
        self._bays = rng.uniform(0, 2 * np.pi, 7)
        self._kept = np.empty((0, 3))  # x, y and radius of what nothing else may touch

    def add_ground(self) -> None:
        rng, scene = self._rng, self.scene
        scene.surfaces.update(
            materials(rng),
            ground=ground.ground(rng, self._landscape.covers),
            track=ground.track(rng),
            shore=ground.shore(rng),
        )
        brightness = scene.surfaces["ground"].texture[::8, ::8].mean() * (-self._sun[2]) ** 0.5
        scene.sun_gain = float(np.clip(125 / brightness, 0.75, 1.9))
        scene.add("ground", arc(0, 200, GROUND_Z))
        scene.add("ground", arc(200, HORIZON_M, GROUND_Z))
        angles = np.linspace(0, 2 * np.pi, 361)
        verges = rng.normal(0, 0.07, (2, 360))[:, np.arange(361) % 360]
        scene.add("track", _band(angles, CLEAR_M[0] + verges[0], CLEAR_M[1] + verges[1]))
        bank = self._bank_m(angles)
        water = _band(angles, 0.01 * bank, bank)
        reach = np.linalg.norm(water.corners[..., :2], axis=2)
        turn = np.arctan2(water.corners[..., 1], water.corners[..., 0])
        # The texture is mirrored at the angle's jump, and so has no seam.
        along = np.abs(turn) * self._landscape.pond_m / 16
        uv = np.dstack([along, 0.01 + 0.98 * reach / self._bank_m(turn)])
        scene.add("shore", Mesh(water.corners, water.normals, uv))

    def add_traffic(self) -> None:
        rng, scene = self._rng, self.scene
        scene.add_lane(_VEHICLES, np.zeros(2), _TRACK_M, rng.uniform(3, 6), 60)
        for angle in (np.arange(_WALKERS) + rng.random(_WALKERS) * 0.9) * 2 * np.pi / _WALKERS:
            walker = people.person(rng, people.ACTIVITIES["walking"])
            motion = Motion.around(np.zeros(2), _FOOTPATH_M, angle, 1.3)
            self._add_person("pedestrian", walker, motion)
        for _ in range(4):
            xy = self._dry_spot(4.5)
            scene.add_still(_VEHICLES, xy, rng.uniform(0, 2 * np.pi))
            self._keep(xy, 4.5)

    def add_people(self) -> None:
        rng, xy = self._rng, None
        for _ in range(_PEOPLE):
            activity = people.random_activity(rng)
            body = people.person(rng, activity, self._landscape.undressed_share)
            radius = np.linalg.norm(body.mesh.corners[..., :2], axis=2).max()
            xy = self._dry_spot(radius, near=xy if rng.random() < 0.3 else None)
            yaw = rng.uniform(0, 2 * np.pi)
            self._add_person(activity.class_name, body, Motion(xy[0], xy[1], yaw))
            self._add_shadow(body.mesh.placed(xy, yaw), xy)
            self._keep(xy, radius)
            if activity.class_name == "people" and rng.random() < self._landscape.undressed_share:
                self._add_blanket(xy, yaw)
        for _ in range(round(50 * self._landscape.undressed_share)):
            self._add_blanket(self._dry_spot(1), rng.uniform(0, 2 * np.pi))

    def scatter(
        self, make: Callable[[np.random.Generator], Thing], count: int, clumps: int, spread_m: float
    ) -> None:
        """Some alone, some in clumps, some along the bank and some beyond the people."""
        rng = self._rng
        things = [make(rng) for _ in range(min(count, _SHAPES))]
        centres = [self._anywhere() for _ in range(clumps)]
        for _ in range(count):
            thing, size = things[rng.integers(len(things))], rng.uniform(0.8, 1.2)
            how, angle = rng.random(), rng.uniform(0, 2 * np.pi)
            if how < 0.3:
                xy = centres[rng.integers(clumps)] + rng.normal(0, spread_m, 2)
            elif how < 0.3 + self._landscape.pond_m / 110:
                xy = polar(self._bank_m(angle) * rng.normal(0.95, 0.09), angle)
            elif how < 0.85:
                xy = self._anywhere()
            else:
                xy = polar(RADIUS_M + rng.exponential(18), angle)
            may_be_wet = "leaves" not in thing.parts
            if self._is_free(xy, size * thing.radius_m) and (may_be_wet or self._is_dry(xy, 0)):
                yaw = rng.uniform(0, 2 * np.pi)
                for surface, mesh in thing.parts.items():
                    self._add(surface, mesh.scaled(np.full(3, size)), xy, yaw)
                if make is clutter.tree:
                    self._keep(xy, 0.6 * size * thing.radius_m)

    def _add(self, surface: str, mesh: Mesh, xy: Floats, yaw: float, z: float = GROUND_Z) -> None:
        placed = mesh.placed(xy, yaw, z)
        self.scene.add(f"{surface}.{_square(xy)}", placed)
        self._add_shadow(placed, xy)

    def _add_shadow(self, placed: Mesh, xy: Floats) -> None:
        self.scene.add(f"ground.{_square(xy)}", shadow(placed, self._sun, _SHADOW_Z))

    def _add_person(self, class_name: str, body: Body, motion: Motion) -> None:
        model = Model(f"person{len(self.scene.actors)}", class_name, "")
        self.scene.actors.append(Actor(model, None, motion, body))

    def _add_blanket(self, xy: Floats, yaw: float) -> None:
        sheet = patch(0, 1, 0, 1, 0).placed((-0.5, -0.5)).scaled(np.array((1.9, 0.95, 1)))
        self._add("cloth", on_tile(sheet, self._rng.integers(KINDS)), xy, yaw, 0)

    def _bank_m(self, angle: Floats | float) -> Floats:
        waves = np.array((2, 3, 4, 7, 11, 17, 29))
        bends = np.sin(np.multiply.outer(angle, waves) + self._bays) @ (0.22 / waves)
        return self._landscape.pond_m * (1 + bends)

    def _anywhere(self) -> Floats:
        return polar(RADIUS_M * self._rng.random() ** 0.5, self._rng.uniform(0, 2 * np.pi))

    def _dry_spot(self, radius: float, near: Floats | None = None) -> Floats:
        xy = self._anywhere() if near is None else near + polar(1.8, self._rng.uniform(0, 7))
        while not (self._is_free(xy, radius) and self._is_dry(xy, radius)):
            xy = self._anywhere()
        return xy

    def _is_dry(self, xy: Floats, radius: float) -> bool:
        return bool(np.hypot(*xy) - radius > 0.9 * self._bank_m(np.arctan2(xy[1], xy[0])))

    def _is_free(self, xy: Floats, radius: float) -> bool:
        on_track = CLEAR_M[0] - radius < np.hypot(*xy) < CLEAR_M[1] + radius
        gaps = np.hypot(*(self._kept[:, :2] - xy).T) - self._kept[:, 2]
        return not on_track and bool((gaps > radius).all())

    def _keep(self, xy: Floats, radius: float) -> None:
        self._kept = np.vstack([self._kept, (*xy, radius)])


def _square(xy: Floats) -> str:
    column, row = np.round(xy / _PATCH_M).clip(-1, 1).astype(int) + 1
    return f"{column}{row}"


def _band(angles: Floats, inner: Floats, outer: Floats) -> Mesh:
    """Level ground between two distances from the centre, which vary with the angle."""
    near, far = polar(inner, angles), polar(outer, angles)
    flat = np.stack([near[:-1], far[:-1], far[1:], near[1:]], axis=1)
    return quads(np.insert(flat, 2, _TRACK_Z, axis=2))
