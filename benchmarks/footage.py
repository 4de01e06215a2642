"""Times `uavdet detect` and `uavdet survey` against the network alone, on video and on stills.

    ./run python benchmarks/footage.py [KIND...] [--times N] [--frames SOURCE] [--json FILE]

docs/performance.md gives the method and the figures.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import cv2
import numpy as np
from common import FULL_HD, ROOT, argument_parser, progress, real_frames, save, show

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.media.video_writer import VideoWriter
from uavdet_ros.perception.frame import Frame

sys.path.append(str(ROOT / "test/helpers"))
from tagged_footage import DJI, write_still

OVERLAP, QUALITY = 0.75, 80  # of stills
RATE_HZ, HEIGHT_M, SPEED_M_S = 30, 40, 5.0
GROUND_WIDTH_M = 2 * HEIGHT_M  # with a field of view of 90 degrees
_METRES_A_DEGREE = 111_200


def ground_below(frames: list[Frame], flown_m: float) -> np.ndarray:
    """Return what a camera sees that flies north over the frames, laid end to end."""
    height, width = frames[0].pixels.shape[:2]
    passed, rows = divmod(round(flown_m * width / GROUND_WIDTH_M), height)
    behind, ahead = (frames[(passed + n) % len(frames)].pixels for n in (0, 1))
    return np.vstack([ahead[height - rows :], behind[: height - rows]])


def write_flight(frames: list[Frame], count: int, folder: Path) -> Path:
    """Write a video, and log its flight as DJI's subtitles do."""
    path, blocks = folder / "flight.mp4", []
    with VideoWriter(path, RATE_HZ) as video:
        for index in range(count):
            video.write(ground_below(frames, index / RATE_HZ * SPEED_M_S))
    for second in range(count // RATE_HZ + 1):
        start, end = (
            f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02},000" for s in (second, second + 1)
        )
        latitude = 47 + second * SPEED_M_S / _METRES_A_DEGREE
        blocks.append(
            f"{second + 1}\n{start} --> {end}\n[latitude: {latitude:.7f}] [longitude: 8.0000000] "
            f"[rel_alt: {HEIGHT_M} abs_alt: 500] [gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]\n"
        )
    path.with_suffix(".srt").write_text("\n".join(blocks))
    return path


def write_stills(frames: list[Frame], count: int, folder: Path) -> Path:
    files = [
        cv2.imencode(".jpg", each.pixels, (cv2.IMWRITE_JPEG_QUALITY, QUALITY))[1] for each in frames
    ]
    for index, content in enumerate(islice(cycle(files), count)):
        (folder / f"{index:06}.jpg").write_bytes(content)
    return folder


def write_tagged_stills(frames: list[Frame], count: int, folder: Path) -> Path:
    """Write a mapping flight's overlapping stills, with DJI's tags."""
    height, width = frames[0].pixels.shape[:2]
    step_m = (1 - OVERLAP) * GROUND_WIDTH_M * height / width
    tags = {**DJI, "RelativeAltitude": HEIGHT_M, "GimbalYawDegree": 0, "FlightYawDegree": 0}
    for index in range(count):
        rgb = cv2.cvtColor(ground_below(frames, index * step_m), cv2.COLOR_BGR2RGB)
        place = 47 + index * step_m / _METRES_A_DEGREE, 8.0
        path = folder / f"{index:06}.jpg"
        write_still(path, rgb, place, tags, quality=QUALITY, FocalLengthIn35mmFilm=None)
    return folder


class Kind(NamedTuple):
    write: Callable[[list[Frame], int, Path], Path]
    size: tuple[int, int]
    counts: tuple[int, int]  # of frames, in a short run and a long one
    tiles: str = "none"


KINDS = {
    "video": Kind(write_flight, FULL_HD, (10, 450)),
    "jpegs": Kind(write_stills, FULL_HD, (10, 250)),
    "tagged-jpegs": Kind(write_tagged_stills, FULL_HD, (10, 250)),
    "4k-video": Kind(write_flight, (3840, 2160), (5, 120)),
    "48mp-stills": Kind(write_stills, (8000, 6000), (1, 4), "auto"),
}


def network_ms(frames: list[Frame], tiles: str) -> float:
    with closing(open_detector(Choice(tiles=tiles), progress)) as detector:
        detector.detect(frames[0])
        times_ms, deadline = [], perf_counter() + 1.5
        while perf_counter() < deadline:
            times_ms.append(detector.detect(frames[len(times_ms) % len(frames)]).network_ms)
    return fmean(times_ms)


def run(command: str, tiles: str, source: Path) -> tuple[float, float, float]:
    """Return the command's seconds, its processor seconds, and its peak memory in MB."""
    with TemporaryDirectory() as out:
        own = {"detect": ["--json", f"{out}/boxes.jsonl"], "survey": ["--out", out, "--hfov", "90"]}
        words = ["uavdet", command, source, "--tiles", tiles, *own[command]]
        started = perf_counter()
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            said = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(said.decode())
        busy_s = usage.ru_utime + usage.ru_stime
        return perf_counter() - started, busy_s, usage.ru_maxrss * 1024 / 1e6


def measure(kind: Kind, times: int, source: str | None) -> dict[str, dict[str, float]]:
    """What a short run takes, which is mostly starting, is taken off the long one."""
    few, many = kind.counts[0], kind.counts[1] * times
    frames, rows = real_frames(source, kind.size, kind.counts[1]), {}
    with TemporaryDirectory() as short, TemporaryDirectory() as long:
        sources = kind.write(frames, few, Path(short)), kind.write(frames, many, Path(long))
        for command in ("detect", "survey"):
            alone_ms = network_ms(frames, kind.tiles)
            runs = map(partial(run, command, kind.tiles), sources)
            (short_s, short_busy_s, _), (long_s, long_busy_s, peak_mb) = runs
            frame_ms = (long_s - short_s) / (many - few) * 1e3
            rows[command] = {
                "frame_ms": frame_ms,
                "network_ms": alone_ms,
                "percent": 100 * alone_ms / frame_ms,
                "processor_ms": (long_busy_s - short_busy_s) / (many - few) * 1e3,
                "short_run_s": short_s,
                "peak_mb": peak_mb,
            }
    return rows


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(KINDS)}")
    parser.add_argument("--times", type=int, default=1, help="as much footage; 240 is an hour")
    options, table = parser.parse_args(), {}
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"there is no kind {unknown.pop()}; choose from {', '.join(KINDS)}")
    for name in options.kinds or KINDS:
        progress(name)
        for command, row in measure(KINDS[name], options.times, options.frames).items():
            table[f"{command} {name}"] = row
    show("footage", table)
    save(table, options.json)


if __name__ == "__main__":
    main()
