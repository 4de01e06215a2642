"""One parameter's declaration, from which the node, the launch file and the manual all work."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.sources import without_credentials

KINDS = {  # ROS's name for each type, and a user's
    bool: ("bool", "true or false"),
    int: ("integer", "a whole number"),
    float: ("double", "a number"),
    str: ("string", "text"),
    list: ("string array", "a list of names, such as [a, b]"),
}
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_ADDRESS = re.compile(r"://|:[^\s/][^@]*@")  # a URL, or a login without its scheme
_LOGIN = re.compile(r"^(?!file:///|package://)[^/]*:.*@", re.DOTALL)


@dataclass(frozen=True)
class Declared:
    name: str
    kind: type  # one of KINDS
    default: Any  # None: unset until the node finds a value
    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    applies: str = "start"  # or "configure" or "at once": when a new value takes effect
    validate: Callable[[str], object] | None = None  # raises UavdetError for text that is wrong

    @property
    def expected(self) -> str:
        """What a valid value is, in words."""
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        words = KINDS[self.kind][1]
        return f"{words} from {self.limits[0]:g} to {self.limits[1]:g}" if self.limits else words

    def check(self, value: Any) -> Any:
        """Return the value as this parameter's type, or raise UavdetError."""
        if self.kind is list:
            # ROS gives an empty list whichever array type it likes.
            valid = isinstance(value, Iterable) and not isinstance(value, (str, dict))
            valid = valid and all(isinstance(item, str) for item in value)
        else:
            valid = type(value) is self.kind or (self.kind is float and type(value) is int)
        if valid and self.limits:
            valid = self.limits[0] <= value <= self.limits[1]
        if valid and self.choices:
            valid = value in self.choices
        if not valid:
            raise UavdetError(f"{self.name} is {shown(value)!r}; give {self.expected}")
        for text in value if self.kind is list else [value] if self.kind is str else []:
            if text and self.validate:
                self.validate(text)
            self._refuse_address(text)
        return self.kind(value)

    def _refuse_address(self, text: str) -> None:
        """A value ends up in logs and in the list of processes, and a URL may hold a password."""
        if self.name.endswith("_url") and _LOGIN.search(text):
            raise UavdetError(f"{self.name} holds a login, which it cannot use; leave that out")
        if self.name == "source" or self.name.endswith("_url"):
            return
        is_topic = self.name.endswith("_topic")
        if (is_topic or _ADDRESS.search(text)) and (shown(text) != text or "://" in text):
            wanted = "a ROS topic name" if is_topic else "no URL here"
            raise UavdetError(
                f"{self.name} is {shown(text)!r}; give {wanted}, and a camera's URL as source"
            )

    def parse(self, text: str) -> Any:
        """Read a value as typed on a command line. Text is never interpreted."""
        value: Any = text
        if self.kind is bool:
            value = text.lower() in _TRUE if text.lower() in _TRUE + _FALSE else text
        elif self.kind is list:
            items = (item.strip().strip("'\"") for item in text.strip("[] ").split(","))
            value = [item for item in items if item]
        elif self.kind is not str:
            with suppress(ValueError):
                value = self.kind(text)
        return self.check(value)

    @property
    def default_text(self) -> str:
        """The default as it would be typed."""
        if self.default is None:
            return ""
        if self.kind is list:
            return ",".join(self.default)
        return str(self.default).lower() if self.kind is bool else str(self.default)


def shown(value: Any) -> Any:
    """Return a value as it may be logged, without the secrets of any URL in it."""
    if isinstance(value, str):
        return without_credentials(value)
    return "..." if _ADDRESS.search(repr(value)) else value


def by_name(*declarations: Declared, **shared: Any) -> dict[str, Declared]:
    return {declared.name: replace(declared, **shared) for declared in declarations}


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` looks like a slip for."""
    return next(iter(get_close_matches(name, list(known), n=1, cutoff=0.8)), None)


def unknown_name(what: str, name: str, known: Iterable[str]) -> UavdetError:
    names = list(known)
    meant = nearest(name, names)
    remedy = f"did you mean {meant}?" if meant else f"choose from {', '.join(names)}"
    return UavdetError(f"there is no {what} {shown(name)!r}; {remedy}")
