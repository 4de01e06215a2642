"""Times all of a survey but its network, for an hour, among 1,000 tracks, and over terrain.

    ./run python benchmarks/scale.py [CASE...] [--rate-hz N] [--json FILE]

The flight goes up and down lanes that overlap by half. Its video is small, and its boxes are made
up: a tenth of the things are missed in each frame, and a tenth walk. Times are processor times.
"""

import resource
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import NamedTuple

import cv2
import numpy as np
from common import ROOT, argument_parser, progress, save, show
from scipy.spatial import cKDTree

from uavdet_ros.backends.choice import Choice, resolve
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.media.listing import list_sources
from uavdet_ros.media.video_writer import VideoWriter
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Result
from uavdet_ros.survey.journal import JOURNAL_FILE, Journal
from uavdet_ros.survey.options import Options
from uavdet_ros.survey.run import Survey

sys.path.append(str(ROOT / "test/helpers"))
from ground_scenes import HOME, geodetic, write_terrain
from tagged_footage import write_subtitles

SIZE, HEIGHT_M, SPEED_M_S = (640, 360), 40, 5.0
FOCAL_PX = SIZE[0] / 2  # a field of view of 90 degrees
VIEW_M = np.multiply(SIZE, HEIGHT_M / FOCAL_PX)
LANES_APART_M = VIEW_M[0] / 2
THING_M, WALK_M_S = 1.2, 1.4


class Case(NamedTuple):
    duration_s: int
    rate_hz: int
    in_view: int
    lane_m: float
    has_terrain: bool = False

    def camera(self, time_s: float) -> np.ndarray:
        """Return its place, east and north. It always faces north."""
        lane, along_m = divmod(time_s * SPEED_M_S, self.lane_m + LANES_APART_M)
        north_m = min(along_m, self.lane_m)
        east_m = lane * LANES_APART_M + along_m - north_m
        return np.array([east_m, self.lane_m - north_m if lane % 2 else north_m])


CASES = {
    "hour": Case(3600, 1, 10, 800),
    "1000-tracks": Case(6, 30, 1000, 800),
    "100-tracks": Case(10, 30, 100, 800),
    "terrain": Case(10, 30, 100, 800, has_terrain=True),
}


def ground_m(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    return 0.1 * east + 6 * np.sin(north / 70)


class MadeUpDetector:
    """Gives the boxes of each frame in turn."""

    def __init__(self, case: Case) -> None:
        self.seen: set[int] = set()
        self._results = self._boxes(case)

    def detect(self, *_: object) -> Result:
        return Result(next(self._results), False, 0, 0, 0)

    def _boxes(self, case: Case) -> Iterator[Detections]:
        random = np.random.default_rng(0)
        path = np.array([case.camera(second) for second in range(case.duration_s + 1)])
        low, high = path.min(axis=0) - VIEW_M, path.max(axis=0) + VIEW_M
        count = round(case.in_view * np.prod((high - low) / VIEW_M))
        homes, classes = random.uniform(low, high, (count, 2)), random.integers(5, size=count)
        walks, phases = random.random(count) < 0.1, random.uniform(0, 2 * np.pi, count)
        tree, circle_m = cKDTree(homes), 10.0
        for time_s in np.arange(case.duration_s * case.rate_hz) / case.rate_hz:
            camera = case.camera(time_s)
            near = np.array(tree.query_ball_point(camera, VIEW_M[0]), int)
            turn = np.exp(1j * (phases[near] + time_s * WALK_M_S / circle_m)) * walks[near]
            places = homes[near] + circle_m * np.column_stack([turn.real, turn.imag])
            scale = FOCAL_PX / (HEIGHT_M - ground_m(*places.T) * case.has_terrain)[:, None]
            centres = (places - camera) * (1, -1) * scale + np.divide(SIZE, 2)
            found = ((centres > 0) & (centres < SIZE)).all(axis=1) & (
                random.random(len(near)) > 0.1
            )
            xyxy = np.hstack([centres - THING_M / 2 * scale, centres + THING_M / 2 * scale])
            xyxy, scores = (
                xyxy + random.normal(0, 0.3, xyxy.shape),
                random.uniform(0.5, 0.9, len(near)),
            )
            self.seen.update(near[found].tolist())
            yield Detections(xyxy, scores, classes[near])[found]


class MadeUpSurvey(Survey):
    detector: MadeUpDetector

    def _workers(self, _tiles: object) -> list:
        return [partial(self._detect, self.detector)]


def write_flight(case: Case, folder: Path) -> Path:
    """Write a video, and subtitles with a cue for each frame."""
    path, count = folder / "flight.mp4", case.duration_s * case.rate_hz
    image = cv2.resize(np.random.default_rng(0).integers(256, size=(18, 32, 3), dtype="u1"), SIZE)
    with VideoWriter(path, case.rate_hz) as video:
        for _ in range(count):
            video.write(image)
    places = (geodetic((*case.camera(index / case.rate_hz), 0)) for index in range(count))
    cues = (
        f"[latitude: {latitude:.7f}] [longitude: {longitude:.7f}] [rel_alt: {HEIGHT_M} "
        "abs_alt: 500] [gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]"
        for latitude, longitude, _ in places
    )
    write_subtitles(path.with_suffix(".srt"), cues, 1 / case.rate_hz)
    return path


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def measure(case: Case) -> dict[str, float]:
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, terrain = Path(scratch), None
        listed = list_sources([write_flight(case, folder)])
        if case.has_terrain:
            terrain = Terrain(write_terrain(folder / "ground.tif", heights=ground_m))
        journal = stack.enter_context(closing(Journal(folder / JOURNAL_FILE)))
        options = Options(hfov_deg=90, take_off=HOME[:2])
        run = MadeUpSurvey(listed, resolve(Choice()), options, terrain, journal, folder, progress)
        stack.callback(run.close)
        run.detector = MadeUpDetector(case)
        steps = [(process_time(), peak_mb()) for doing, *_ in run.steps() if doing == "detecting"]
        objects = run.finish()
        ending_s = process_time() - steps[-1][0]
    quarters = np.array_split(steps, 4)
    first_ms, *_, last_ms = (1e3 * np.diff(each[:, 0]).mean() for each in quarters)
    return {
        "frames": len(steps),
        "things": len(run.detector.seen),
        "objects": len(objects),
        "first_quarter_ms": first_ms,
        "last_quarter_ms": last_ms,
        "ending_s": ending_s,
        "first_quarter_mb": quarters[0][-1, 1],
        "last_quarter_mb": quarters[-1][-1, 1],
        "peak_mb": peak_mb(),
    }


def main() -> None:
    parser = argument_parser(__doc__, frames="none, as the boxes are made up")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--rate-hz", type=int, help="in place of the case's own: 1 for the hour")
    options, table = parser.parse_args(), {}
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(CASES)}")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:  # for each one's own memory
        for name in options.cases or CASES:
            progress(name)
            case = CASES[name]._replace(rate_hz=options.rate_hz or CASES[name].rate_hz)
            table[name] = pool.apply(measure, (case,))
    show("survey", table)
    save(table, options.json)


if __name__ == "__main__":
    main()
