"""The fields that every format gives for an object."""

import re
from collections.abc import Mapping
from functools import lru_cache

from uavdet_ros.objects.record import FoundObject

Value = str | int | float | None
Fields = Mapping[str, Value]

FIELDS = (
    *("id", "class", "score", "sightings", "latitude", "longitude", "sigma_m", "speed_mps"),
    *("course_deg", "source", "frame", "time_s", "left", "top", "right", "bottom"),
)
# Control characters, and the bytes of a file name that is not UTF-8. XML can hold neither.
_NOT_TEXT = re.compile("[\0-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


@lru_cache(256)
def as_text(name: str) -> str:
    return _NOT_TEXT.sub("\ufffd", name)


def fields_of(found: FoundObject) -> Fields:
    """The source and all that follows it say where the best sighting is."""
    best, is_placed = found.best, found.latitude is not None
    values = (
        *(found.id, as_text(found.class_name), round(found.score, 3), found.sightings),
        *(_rounded(found.latitude, 7), _rounded(found.longitude, 7)),
        _rounded(found.sigma_m if is_placed else None, 2),
        _rounded(found.speed_mps, 1),
        _rounded(found.course_deg if is_placed else None, 0),
        *(as_text(best.source), best.frame_number, round(best.stamp_ns / 1e9, 3)),
        *map(round, best.xyxy),
    )
    return dict(zip(FIELDS, values, strict=True))


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
