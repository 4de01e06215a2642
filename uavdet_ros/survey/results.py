"""The survey's folder: three exports and the review page."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.media.outputs import check_output_file
from uavdet_ros.objects.exports.format import exports_of
from uavdet_ros.objects.exports.geojson import geojson_format
from uavdet_ros.objects.exports.kml import kml_format
from uavdet_ros.objects.exports.table import csv_format
from uavdet_ros.objects.record import FoundObject
from uavdet_ros.objects.review.chart import Coverage
from uavdet_ros.objects.review.images import FrameOf
from uavdet_ros.objects.review.page import Notes, write_review
from uavdet_ros.survey.journal import JOURNAL_FILE

REVIEW_FILE = "review.html"
RESULT_FILES = ("objects.geojson", "objects.csv", "objects.kml", REVIEW_FILE)


def check_folder(out: Path, inputs: Iterable[Path | None]) -> None:
    """Results are replaced only beside a journal, which shows that a survey wrote them."""
    inputs = list(inputs)
    for path in (out / name for name in (*RESULT_FILES, JOURNAL_FILE)):
        check_output_file(path, *inputs)
        if path.exists() and not (out / JOURNAL_FILE).exists():
            raise UavdetError(f"{path} already exists; remove it, or name another folder")


def digests(out: Path) -> dict[str, str]:
    paths = (out / name for name in RESULT_FILES)
    return {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in paths if p.is_file()}


def set_aside(out: Path, own: Mapping[str, str]) -> list[Path]:
    """Move the results whose digests are not these into a new subfolder, and return them.

    They may hold a user's notes, or be all that is left of a card that has since been wiped.
    """
    names = [name for name, digest in digests(out).items() if own.get(name) != digest]
    if not names:
        return []
    folder = next(path for n in count(1) if not (path := out / f"earlier-{n}").exists())
    folder.mkdir()
    return [(out / name).rename(folder / name) for name in names]


def write_results(
    out: Path,
    objects: Sequence[FoundObject],
    flights: Sequence[Coverage],
    frame_of: FrameOf,
    notes: Notes,
) -> None:
    formats = (
        geojson_format(notes.partial, [*notes.unplaced, *notes.remarks]),
        csv_format(objects, notes.partial),
        kml_format(notes.partial),
    )
    exports = exports_of(formats, objects)
    for each, entries in exports:
        path = out / f"objects{each.suffix}"
        try:
            each.write_entries(path, entries)
        except OSError as error:
            raise UavdetError(f"cannot write {path}: {one_line(error)}") from None
    write_review(out / REVIEW_FILE, objects, flights, frame_of, notes, exports)
