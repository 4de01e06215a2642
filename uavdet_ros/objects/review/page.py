"""Writes the page: one file with its style, script, data and images inside."""

import base64
import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.files import atomic_path
from uavdet_ros.objects.exports.format import Export
from uavdet_ros.objects.record import FoundObject
from uavdet_ros.objects.review import images
from uavdet_ros.objects.review.chart import Chart, Coverage, ellipse
from uavdet_ros.objects.review.facts import coordinates, facts

_FOLDER = Path(__file__).parent
# Each uses only those before it.
_SCRIPTS = (
    "dom", "verdicts", "filters", "gallery", "viewport", "frame_view", "map_view", "details",
    "downloads", "main",
)  # fmt: skip


@dataclass(frozen=True)
class Notes:
    """What the page says about the run."""

    # Verdicts are kept under this and the objects' ids. It must stay the same when a survey is
    # resumed, and differ whenever the ids start again: a UUID saved with the inventory, say.
    identity: str
    sources: Sequence[str]
    model: str
    unplaced: Sequence[str] = ()  # each reason why something has no position, once
    partial: bool = False  # the run ended before its last frame
    remarks: Sequence[str] = ()  # anything else: the threshold, files that were skipped


def write_review(
    path: Path,
    objects: Sequence[FoundObject],
    flights: Sequence[Coverage],
    frame_of: images.FrameOf,
    notes: Notes,
    exports: Sequence[Export] = (),
) -> None:
    """Write the page in one step. Raises UavdetError if it cannot be written.

    `frame_of` returns the frame of a sighting, or None if there is none. It is called at most
    once for a frame. The exports' entries are in the order of `objects`.
    """
    ranked = sorted(objects, key=lambda found: (-found.score, found.id))
    classes = Counter(found.class_name for found in ranked).most_common()
    chart = Chart(ranked, flights)
    with ThreadPoolExecutor(1) as packer:  # zlib leaves the interpreter free
        packed = packer.map(_export, exports, repeat([found.id for found in objects]))
        survey = {
            "key": _digest(notes.identity),
            "paths": chart.paths(),
            "footprints": chart.footprints(),
            **_objects_and_frames(ranked, [name for name, _ in classes], chart, frame_of),
            "exports": [*packed],
        }
    on_map = sum(entry["xy"] is not None for entry in survey["objects"])
    style = (_FOLDER / "page.css").read_text("utf-8")
    script = '"use strict";\n' + "\n".join(
        (_FOLDER / f"{name}.js").read_text("utf-8") for name in _SCRIPTS
    )
    environment = Environment(
        loader=FileSystemLoader(_FOLDER), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template("page.html.j2").stream(
        survey=survey,
        notes=notes,
        title=_title(notes.sources),
        classes=classes,
        has_map=bool(on_map or survey["paths"]),
        has_north=chart.has_north,
        off_map=len(ranked) - on_map,
        style=style,
        script=script,
        digest=_digest,
    )
    try:
        with atomic_path(path) as partial:
            page.dump(str(partial), "utf-8", errors="replace")
    except OSError as error:
        raise UavdetError(f"cannot write {path}: {one_line(error)}") from None


def _objects_and_frames(
    ranked: Sequence[FoundObject], names: list[str], chart: Chart, frame_of: images.FrameOf
) -> dict[str, Any]:
    sightings = [found.best for found in ranked]
    frames, frame_indices = images.frames(sightings, frame_of)
    marks = [_digest(repr((s.source, s.frame_number, s.xyxy, s.score)))[:16] for s in sightings]
    copies = Counter(marks)
    entries = [
        {
            "id": found.id,
            "sighting": mark if copies[mark] == 1 else None,
            "name": found.class_name,
            "kind": names.index(found.class_name),
            "percent": round(100 * found.score),
            "xy": xy,
            "ellipse": ellipse(found),
            "coordinates": coordinates(found),
            "facts": facts(found),
            "frame": frame,
            "box": [round(edge, 1) for edge in found.best.xyxy],
            "cropBox": found.best.crop_xyxy,
            "crop": crop,
        }
        for found, mark, xy, frame, crop in zip(
            ranked, marks, chart.places(ranked), frame_indices, images.crops(sightings), strict=True
        )
    ]
    return {"objects": entries, "frames": frames}


def _export(export: Export, ids: Sequence[int]) -> dict[str, str]:
    kind, entries = export[0], [*zip(ids, export[1], strict=True)]
    pieces = {"head": kind.head, "entries": entries, "separator": kind.separator, "tail": kind.tail}
    packed = base64.b64encode(zlib.compress(json.dumps(pieces).encode())).decode()
    return {"label": kind.label, "file": f"confirmed{kind.suffix}", "pieces": packed}


def _title(sources: Sequence[str]) -> str:
    first = (Path(sources[0]).name or sources[0]) if sources else "Survey"
    return f"{first} and {len(sources) - 1:,} more" if len(sources) > 1 else first


def _digest(text: str) -> str:
    return base64.b64encode(
        hashlib.sha256(text.encode(errors="backslashreplace")).digest()
    ).decode()
