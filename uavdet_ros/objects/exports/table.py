"""Objects as CSV."""

import csv
import io
import re
from collections.abc import Iterable
from functools import lru_cache

from uavdet_ros.objects.exports.fields import FIELDS, Fields, Value
from uavdet_ros.objects.exports.format import Format
from uavdet_ros.objects.record import FoundObject

# A spreadsheet that splits rows at semicolons begins a cell at each one, whatever the quotes.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def csv_format(objects: Iterable[FoundObject], partial: bool = False) -> Format:
    def entry(fields: Fields) -> str:
        return _row([*fields.values(), str(partial).lower()])

    # Excel needs the byte order mark to read UTF-8, and some scripts trip over it.
    is_ascii = all((each.class_name + each.best.source).isascii() for each in objects)
    head = ("" if is_ascii else "\ufeff") + _row([*FIELDS, "partial"])
    return Format("CSV", ".csv", head, entry, "", "")


def _row(values: Iterable[Value]) -> str:
    row = io.StringIO()
    csv.writer(row).writerow([_defused(v) if isinstance(v, str) else v for v in values])
    return row.getvalue()


@lru_cache(256)
def _defused(text: str) -> str:
    return _FORMULA.sub(r"\1'", text)
