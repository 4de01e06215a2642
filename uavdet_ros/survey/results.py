"""The survey's folder: three exports and the review page."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.outputs import check_output_file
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
    for each in formats:
        each.write(out / f"objects{each.suffix}", objects)
    write_review(out / REVIEW_FILE, objects, flights, frame_of, notes, formats)
