"""Where each kind of footage gets its frames' placements from."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

import numpy as np
import pymap3d  # type: ignore[import-untyped]

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.terrain import Terrain
from uavdet_ros.media.bag_source import BagSource
from uavdet_ros.perception.frame import Frame
from uavdet_ros.survey import odometry
from uavdet_ros.survey.bag_poses import BagPoses
from uavdet_ros.survey.footage import Footage, Images, Recording, Shot, Task
from uavdet_ros.survey.journal import Entry
from uavdet_ros.survey.options import Options
from uavdet_ros.survey.placing import Placement, Placer
from uavdet_ros.telemetry.dji.reading import Reading
from uavdet_ros.telemetry.dji.stills import read_still
from uavdet_ros.telemetry.dji.subtitles import Subtitles, subtitles_beside

_MOTION_HZ = 10.0
_PROBE_SIZE = (1920, 1080)
_PROBES = 50
_SAME_LENGTH_S = 2.5
_TURN_BY_TILT_DEG = 5.0  # in an oblique view, each degree by which --tilt is wrong turns it by two
_NO_HEADING = (
    "it has no heading, and the ground's motion does not show one; check --height, --tilt and "
    "--hfov, or give --heading if the camera kept to one"
)
_NO_PATH = "the ground cannot be tracked through its images, and it has no satellite position"


class Poses:
    """Go through `prepare`, then ask for each shot's placement in turn."""

    def __init__(
        self,
        footage: Footage,
        options: Options,
        terrain: Terrain | None,
        remark: Callable[[str], None],
    ) -> None:
        self._footage, self._options, self._remark = footage, options, remark
        self._placer = Placer(options, terrain)
        self._read: Callable[[float, tuple[int, int]], Reading] = lambda *_: Reading()
        self._span_s = 0.0, 0.0
        self._bag: BagPoses | None = None
        self._odometry: odometry.Odometry | None = None
        self._hint = ""
        if isinstance(footage, Recording) and footage.is_bag:
            source = footage.open(remark)
            assert isinstance(source, BagSource)
            bag = BagPoses(source.bag, source.topic, options, terrain, remark)
            if bag.has_poses:
                self._bag = bag
            else:
                self._read, self._span_s = bag.readings()
        elif isinstance(footage, Recording):
            self._open_subtitles(footage)

    @property
    def needs_motion(self) -> bool:
        """Whether the images can show a heading or a path that the footage lacks."""
        if self._bag or self._footage.is_stills:
            return False
        readings = [self._read(at_s, _PROBE_SIZE) for at_s in np.linspace(*self._span_s, _PROBES)]
        if any(each.place for each in readings):
            has_heading = any(each.heading_deg is not None for each in readings)
            if has_heading or self._options.heading_deg is not None:
                return False
        return any(self._placer.level_view(each, _PROBE_SIZE) for each in readings)

    def prepare(self) -> Generator[Shot, None, None]:
        """Follow the ground through the images first: a later leg shows the heading of a hover."""
        before = None

        def compute(frame: Frame) -> bytes:
            nonlocal before
            after = odometry.grey_of(frame)
            pairs, before = odometry.follow(before, after), after
            return pairs.tobytes()

        task = Task(f"motion {self._footage.identity}", lambda: [compute], _MOTION_HZ)
        with closing(self._footage.shots(task)) as shots:
            yield from shots
        self._odometry = odometry.Odometry(self._samples(self._footage.shots(task)))

    def place(self, shot: Shot) -> tuple[Placement, int]:
        """Return the placement, and the shot's time."""
        entry, footage = shot.entry, self._footage
        if self._bag:
            return self._bag.place(entry.number, entry.stamp_ns, entry.size)
        if isinstance(footage, Images) and footage.is_stills:
            reading = read_still(footage.files[shot.done - 1])
            self._placer.start_again_if_far(reading.place)
            return self._placer.place(reading, entry.size), reading.time_ns or 0
        reading = self._read(entry.stamp_ns / 1e9, entry.size)
        placement = self._place_in_video(entry, reading)
        if placement.missing and not reading.place:
            placement = placement._replace(missing=placement.missing + self._hint)
        return placement, entry.stamp_ns

    def _place_in_video(self, entry: Entry, reading: Reading) -> Placement:
        time_s, placer = entry.stamp_ns / 1e9, self._placer
        if self._odometry is None or not placer.level_view(reading, entry.size):
            return placer.place(reading, entry.size)
        if (bearing := self._odometry.at(time_s)) is None:
            return Placement(missing=_NO_HEADING if reading.place else _NO_PATH)
        sigma_deg = math.hypot(reading.attitude_sigma_deg, bearing.sigma_deg)
        if reading.tilt_deg is None and self._odometry.has_north:
            obliqueness = math.cos(math.radians(self._options.tilt_deg or 0))
            sigma_deg = math.hypot(sigma_deg, _TURN_BY_TILT_DEG * obliqueness)
        reading = reading._replace(heading_deg=bearing.heading_deg, attitude_sigma_deg=sigma_deg)
        return placer.place(reading, entry.size, None if self._odometry.has_north else bearing.xy)

    def _open_subtitles(self, video: Recording) -> None:
        if (path := subtitles_beside(video.path)) is None:
            self._hint = "; put the aircraft's .srt file beside the video, under the same name"
            return
        try:
            subtitles = Subtitles(path)
        except (UavdetError, OSError) as error:
            self._remark(str(error))
            return
        longer_s = subtitles.span_s[1] - video.length_s if video.length_s else 0.0
        lengths = (
            f"{video.name} lasts {video.length_s:.0f} s and {path.name} {subtitles.span_s[1]:.0f} s"
        )
        if longer_s > _SAME_LENGTH_S:  # each second that was cut from its start is metres of error
            self._hint = (
                f", since {lengths}; give the uncut video, or cut the subtitles in the same way"
            )
            return
        self._hint = " in its subtitles for these frames"
        for problem in subtitles.problems:
            self._remark(problem)
        self._read, self._span_s = subtitles.at, subtitles.span_s
        if longer_s < -_SAME_LENGTH_S:
            self._remark(f"{lengths}; the positions hold only if they start together")

    def _samples(self, shots: Iterator[Shot]) -> Iterator[odometry.Sample]:
        origin = None
        for entry in (shot.entry for shot in shots):
            time_s, earth = entry.stamp_ns / 1e9, complex(math.nan)
            reading = self._read(time_s, entry.size)
            if reading.place:
                origin = origin or reading.place
                earth = complex(*pymap3d.geodetic2enu(*reading.place, 0, *origin, 0)[:2])
            pairs = np.frombuffer(entry.data, np.float32).reshape(-1, 4)
            view = self._placer.level_view(reading, entry.size)
            yield odometry.Sample(time_s, pairs, view, earth, reading.place_sigma_m)
