"""What the user is told on the way, each thing once, and reads again beside the results."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from uavdet_ros.survey.placing import Placement

_NAMES_SHOWN = 5


@dataclass
class _Cause:
    text: str
    sources: dict[str, None] = field(default_factory=dict)
    frames: int = 0

    def __str__(self) -> str:
        names = ", ".join([*self.sources][:_NAMES_SHOWN])
        more = len(self.sources) - _NAMES_SHOWN
        frames = "" if self.frames == len(self.sources) else f" ({self.frames:,} frames)"
        return f"{names}{f' and {more:,} more' * (more > 0)}{frames}: {self.text}"


class Notebook:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._remarks: dict[str, None] = {}
        self._missing: dict[str, _Cause] = {}
        self._doubts: dict[str, _Cause] = {}

    def remark(self, text: str) -> None:
        if text not in self._remarks:
            self._remarks[text] = None
            self._say(text)

    def take(self, source: str, placement: Placement) -> None:
        for doubt in placement.doubts:
            self._count(self._doubts, source, doubt, f"{source}: {doubt}")
        if cause := placement.missing:
            self._count(self._missing, source, cause, f"no position in {source}: {cause}")

    @property
    def unplaced(self) -> list[str]:
        return [*map(str, self._missing.values())]

    @property
    def remarks(self) -> list[str]:
        return [*self._remarks, *map(str, self._doubts.values())]

    def _count(self, causes: dict[str, _Cause], source: str, text: str, line: str) -> None:
        kind = re.sub("[0-9.]+", "", text)  # a pose that is 2 s old, and then 3 s, is one cause
        if kind not in causes:
            causes[kind] = _Cause(text)
            self._say(line)
        causes[kind].sources[source] = None
        causes[kind].frames += 1
