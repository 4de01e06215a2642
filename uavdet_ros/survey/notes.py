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

    def take(self, source: str, placement: Placement, is_still: bool) -> None:
        """A cause is said once for each video or bag, and once for all the stills."""
        for doubt in placement.doubts:
            if _is_news(self._doubts, source, doubt, is_still):
                self._say(f"{source}: {doubt}")
        if (cause := placement.missing) and _is_news(self._missing, source, cause, is_still):
            self._say(f"no position in {source}: {cause}")

    @property
    def unplaced(self) -> list[str]:
        return [*map(str, self._missing.values())]

    @property
    def remarks(self) -> list[str]:
        return [*self._remarks, *map(str, self._doubts.values())]


def _is_news(causes: dict[str, _Cause], source: str, text: str, is_still: bool) -> bool:
    """Count a frame under its cause."""
    kind = re.sub("[0-9.]+", "", text)  # a pose that is 2 s old, and then 3 s, is one cause
    cause = causes.setdefault(kind, _Cause(text))
    is_news = not cause.sources if is_still else source not in cause.sources
    cause.sources[source] = None
    cause.frames += 1
    return is_news
