"""Flights over known things, with a detector that misses some and poses that are wrong."""

import numpy as np
import pymap3d
from ground_scenes import CAR, HOME, SIZE, boxes_of, camera
from scipy.spatial.transform import Rotation

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.ground import LevelGround
from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.view import Noise, Pose
from uavdet_ros.objects.inventory import Inventory
from uavdet_ros.perception.detections import Detections

NAMES = ["car", "van", "pedestrian", "people"]
NOISE = Noise(0.5, 1.0, 0.5)
FIX = Fix(np.zeros(3), *HOME)


def car_park(rows, columns, random=None, filled=1.0, corner=(0, 0)):
    """Bays 2.5 m apart along y, in rows 7 m apart."""
    places = np.array([(7 * x, 2.5 * y, 0) for x in range(rows) for y in range(columns)], float)
    places[:, :2] += corner
    if random is None:
        return places
    places[:, :2] += random.normal(0, (0.2, 0.1), (len(places), 2))
    return places[random.random(len(places)) < filled]


def on_the_ground(objects):
    """East and north of HOME."""
    places = [pymap3d.geodetic2enu(o.latitude, o.longitude, HOME[2], *HOME)[:2] for o in objects]
    return np.reshape(places, (-1, 2))


class Flight:
    """`offset` is the error that a pass's positions share. `jitter` scales each frame's own."""

    def __init__(self, seed=0, jitter=0.7, found=1.0, inventory=None):
        self.random, self.jitter, self.found = np.random.default_rng(seed), jitter, found
        self.inventory, self.locator = inventory or Inventory(), Locator(NOISE)
        self.time_s, self.frames, self.offset, self.fix = 0.0, 0, np.zeros(2), FIX
        self.shape, self.score, self.classes, self.frame = CAR, 0.8, (0,), None
        self.has_pose = True

    def still(self, view, places):
        boxes, believed = self._look(view, places)
        targets = self.locator.still(boxes, NAMES, 0.25, believed)
        self._give(targets, f"{self.frames}.jpg", 2.0)

    def film(self, view, places, step_s):
        boxes, believed = self._look(view, places)
        targets = self.locator.follow(boxes, NAMES, self._stamp_ns, 0.25, believed)
        self._give(targets, "video", step_s)

    def fly(self, start, end, places, rate_hz=5, speed=5, tilt=90):
        """A straight pass, 40 m up. `places` may be a function of time."""
        way = np.subtract(end, start)
        yaw = np.degrees(np.arctan2(way[1], way[0]))
        for share in np.arange(0, 1, speed / rate_hz / np.hypot(*way)):
            view = camera(tilt, (*(start + share * way), 40), yaw)
            self.film(view, places(self.time_s) if callable(places) else places, 1 / rate_hz)

    def search(self, corner, lanes, places, rate_hz=None):
        """Lanes of 80 m that overlap by half, over unknown ground: stills, if there is no rate."""
        step_m, ground = 5 / rate_hz if rate_hz else 8, LevelGround(0, slope_sigma=0.1)
        for lane in range(lanes):
            ys = np.arange(0, 80, step_m)[:: (-1) ** lane]
            way = [(0, y) for y in ys] + [(x, ys[-1]) for x in np.arange(step_m, 25, step_m)]
            self.offset = self.random.normal(0, self.jitter, 2)
            for x, y in np.add(way, corner) + np.array((25 * lane, 0)):
                view = camera(90, (x, y, 40), 90)._replace(ground=ground)
                self.film(view, places, 1 / rate_hz) if rate_hz else self.still(view, places)
        self.inventory.finish()

    @property
    def _stamp_ns(self):
        return round(self.time_s * 1e9)

    def _give(self, targets, source, step_s):
        self.inventory.update(
            targets, NAMES, self._stamp_ns, self.fix, source, self.frames, self.frame
        )
        self.time_s, self.frames = self.time_s + step_s, self.frames + 1

    def _look(self, view, places):
        random, places = self.random, np.reshape(places, (-1, 3))
        places = places[np.abs(places - view.pose.position).max(axis=1) < 150]
        whole = boxes_of(view, places, self.shape).xyxy
        xyxy = (whole + random.normal(0, 0.7, whole.shape)).clip(0, SIZE * 2)
        shown = np.prod(xyxy[:, 2:] - xyxy[:, :2], 1) / np.prod(whole[:, 2:] - whole[:, :2], 1)
        xyxy = xyxy[(shown > 0.5) & (random.random(len(xyxy)) < self.found)]
        scores, classes = np.full(len(xyxy), self.score), random.choice(self.classes, len(xyxy))
        error = self.jitter * random.normal(size=6)
        turn = Rotation.from_rotvec(error[:3] * np.radians(NOISE.attitude_sigma_deg)).as_matrix()
        position = view.pose.position + error[3:] * NOISE.position_sigma_m + (*self.offset, 0)
        believed = view._replace(pose=Pose(turn @ view.pose.rotation, position))
        return Detections(xyxy, scores, classes), believed if self.has_pose else None
