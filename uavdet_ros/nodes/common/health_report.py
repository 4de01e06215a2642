"""What a node says of itself on /diagnostics."""

from enum import IntEnum
from typing import NamedTuple

REPORT_S = 1.0
SILENT_S = 3.0


class Level(IntEnum):
    OK = 0
    WARN = 1
    ERROR = 2


class Problem(NamedTuple):
    level: Level
    text: str


class HealthReport(NamedTuple):
    problems: list[Problem]  # worst first
    values: dict[str, str]
