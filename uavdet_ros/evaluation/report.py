"""An evaluation as files: its JSON, and one HTML page that needs nothing beside it."""

import base64
import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template, TemplateError

from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.confusion import FrameMatches
from uavdet_ros.evaluation.summary import Evaluation, Summary
from uavdet_ros.evaluation.tables import figure
from uavdet_ros.files import atomic_path
from uavdet_ros.media.outputs import check_output_file
from uavdet_ros.media.source import Source, SourceFrame
from uavdet_ros.media.sources import ImageSource
from uavdet_ros.perception.frame import scaled_shape

_IMAGE_SIDE = 1600
_IMAGE_QUALITY = 80


@cache
def _template() -> Template:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["figure"] = figure
    return environment.get_template("report.html.j2")


class ResultFiles:
    """Where results go. Making one checks the paths, so that a slip shows before a long run."""

    def __init__(
        self,
        json_file: Path | None,
        report: Path | None,
        compare: Path | None,
        protocol: str,
        *inputs: Path | str | None,
    ) -> None:
        if compare and not report:
            raise UavdetError("runs are compared in the report; name a file for the report too")
        check_output_file(json_file, compare, report, *inputs)
        check_output_file(report, compare, *inputs)
        self._json_file, self._report = json_file, report
        self._earlier = [_read_earlier(compare, protocol)] if compare else []

    def write(self, evaluation: Evaluation, source: Source | None) -> None:
        if self._json_file:
            with atomic_path(self._json_file) as partial:
                partial.write_text(json.dumps(evaluation.summary) + "\n", encoding="utf-8")
        if self._report:
            runs = [evaluation.summary, *self._earlier]
            page = _template().render(runs=runs, frames=_worst_frames(evaluation, source))
            with atomic_path(self._report) as partial:
                partial.write_text(page, encoding="utf-8", errors="replace")


def _read_earlier(path: Path, protocol: str) -> Summary:
    """Another run's JSON, to set beside this one."""
    try:
        summary: Summary = json.loads(path.read_bytes())
        _template().render(runs=[summary], frames=[])
    except (ValueError, TypeError, ArithmeticError, TemplateError) as error:
        raise UavdetError(f"{path} is not an evaluation's JSON; give one that was saved") from error
    if summary["protocol"] != protocol:
        raise UavdetError(
            f"{path} was scored by the {summary['protocol']} protocol, not {protocol}; "
            "use the same for both"
        )
    return summary


def _worst_frames(evaluation: Evaluation, source: Source | None) -> list[dict[str, Any]]:
    names = [str(matches.truth.path) for matches in evaluation.worst]
    images = {each.name: _jpeg_url(each) for each in _frames_named(source, names)}
    return [
        _drawing(matches, images[name], evaluation.class_names)
        for matches, name in zip(evaluation.worst, names, strict=True)
        if name in images
    ]


def _frames_named(source: Source | None, names: list[str]) -> Iterable[SourceFrame]:
    if source is None or not names:
        return []
    if source.stills:
        source = ImageSource(source.name, [Path(name) for name in names])
    return islice((each for each in source if each.name in names), len(names))


def _jpeg_url(each: SourceFrame) -> str:
    width, height = each.frame.width, each.frame.height
    rows, columns = scaled_shape(width, height, min(1, _IMAGE_SIDE / max(width, height)))
    small = cv2.resize(each.frame.to_bgr(), (columns, rows), interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, _IMAGE_QUALITY])[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()


def _drawing(matches: FrameMatches, url: str, names: tuple[str, ...]) -> dict[str, Any]:
    truth, found = matches.truth, matches.found

    def boxes(kind: str, xyxy: Any, titles: Iterable[str]) -> Iterator[dict[str, Any]]:
        xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).astype(float).round(1)
        for box, title in zip(xywh.tolist(), titles, strict=True):
            yield {"kind": kind, "xywh": box, "title": title}

    def detected(kind: str, chosen: Any) -> Iterator[dict[str, Any]]:
        some = found[chosen]
        titles = (f"{names[k]} {s:.2f}" for k, s in zip(some.classes, some.scores, strict=True))
        return boxes(kind, some.xyxy, titles)

    missed = matches.missed
    return {
        "name": truth.path.name,
        "url": url,
        "width": truth.width,
        "height": truth.height,
        "missed": int(missed.sum()),
        "false": int(matches.false.sum()),
        "right": len(matches.right.truth),
        "boxes": [
            *boxes("ignored", truth.ignored_xyxy, ["ignored"] * len(truth.ignored_xyxy)),
            *detected("right", matches.right.detection),
            *boxes(
                "missed", truth.xyxy[missed], (f"missed {names[k]}" for k in truth.classes[missed])
            ),
            *detected("false", matches.false),
        ],
    }
