"""What the benchmarks share: real frames, an environment that stays on this machine, and output."""

import argparse
import json
import os
import subprocess
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
from rich.console import Console
from rich.table import Table

from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.media.sources import open_source
from uavdet_ros.perception.frame import Frame

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
CACHE = ROOT / ".run/cache/benchmarks"
VISDRONE = ROOT.parent / "shared/data/visdrone/val"
FULL_HD = (1920, 1080)
PICTURES = 20


def argument_parser(
    description: str, frames: str = f"those of {VISDRONE}"
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument(
        "--frames",
        metavar="SOURCE",
        help=f"crowded drone pictures: a folder, video or bag (default: {frames})",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here too")
    return parser


def real_frames(
    source: str | None, size: tuple[int, int] = FULL_HD, most: int = PICTURES
) -> list[Frame]:
    """Return a source's first frames, or VisDrone's most crowded, scaled to (width, height)."""
    sources = [source]
    if source is None:
        if not VISDRONE.is_dir():
            sys.exit(
                f"there are no real frames in {VISDRONE}; give --frames a folder, video or bag of "
                "crowded drone pictures, such as VisDrone2019-DET-val/images"
            )
        labels = sorted((VISDRONE / "annotations").glob("*.txt"))
        labels.sort(key=lambda path: -len(path.read_bytes().splitlines()))
        sources = [str(VISDRONE / "images" / f"{path.stem}.jpg") for path in labels]
    try:
        found = islice(
            (each for name in sources for each in open_source(name)), min(most, PICTURES)
        )
        return [Frame(cv2.resize(each.frame.to_bgr(), size)) for each in found]
    except UavdetError as error:
        sys.exit(str(error))


def stay_on_this_machine() -> None:
    """Keep ROS on loopback and the peers offline, in this process and in all that it starts."""
    script = ["bash", "-c", 'source "$0" && exec env -0', ROOT / "tools/loopback.sh"]
    listing = os.fsdecode(subprocess.check_output(script)).split("\0")[:-1]
    settings = CACHE / "ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    os.environ.clear()
    os.environ.update(item.split("=", 1) for item in listing)
    os.environ.update(
        ROS_DOMAIN_ID=str(os.getpid() % 100 + 1),
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_CONFIG_DIR=str(settings),
    )


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def show(title: str, rows: dict[str, dict[str, Any]]) -> None:
    """Print a table with a column for each key that the rows have."""
    columns = list(dict.fromkeys(key for row in rows.values() for key in row))
    table = Table(title, *columns, box=None)
    for name, row in rows.items():
        cells = (row.get(column, "") for column in columns)
        table.add_row(name, *(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells))
    Console(width=180).print(table, "")


def save(figures: dict[str, Any], path: Path | None) -> None:
    if path:
        with atomic_path(path) as partial:
            partial.write_text(json.dumps(figures, indent=2) + "\n")
