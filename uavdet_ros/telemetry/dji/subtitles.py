"""The subtitle file that a DJI aircraft writes beside a video. Each model has its own dialect."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from uavdet_ros.errors import UavdetError
from uavdet_ros.telemetry.dji.reading import (
    BODY_HEADING_SIGMA_DEG,
    LIMITS,
    Optics,
    Place,
    Reading,
    place_problem,
)
from uavdet_ros.tracking.state import Floats

_TIME = r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{3})"
_TIMES = re.compile(rf"{_TIME}\s*-->\s*{_TIME}")
_NUMBER = re.compile(r"([-+]?[0-9]+(?:\.([0-9]*))?)\s*(m|ft|°|\ufffd|)")
_NAMED = re.compile(
    r"\b(latitude|longt?itude|rel_alt|abs_alt|altitude|gb_yaw|gb_pitch|gb_roll|focal_len|"
    r"dzoom_ratio|barometer|hb)\s*:\s*([^\s\]]*(?: (?:m|ft)\b)?)"
)
_SPACED = re.compile(r", (h|dzoom) (\S+(?: (?:m|ft)\b)?)")
_LISTED = re.compile(r"\b(gps|rtk|home|g\.pry|f\.pry) ?\(([^)]*)\)")
_COLUMN_OF = {
    **dict.fromkeys(("rel_alt", "barometer", "hb", "h"), "height"),
    **dict.fromkeys(("abs_alt", "altitude"), "altitude"),
    **dict.fromkeys(("dzoom_ratio", "dzoom"), "zoom"),
    **{f"gb_{axis}": axis for axis in ("yaw", "pitch", "roll")},
    "focal_len": "focal",
}
_WHOLE_NUMBER_UNITS = {"focal": (100, 0.1), "zoom": (10_000, 1e-4)}  # from this value, this unit
_COLUMNS = ("time", "latitude", "longitude", "body_yaw", *LIMITS)
_ANGLES = ("longitude", "yaw", "body_yaw", "roll")
_METRES_A_DEGREE = 111_320
_REACH_S = 1.5  # a reading says nothing of a frame that is further from it
_ROUNDED_M, _SMOOTHING_S = 1.0, 2.0
_TURN_SHARE = 0.3  # of the turn between two readings, which may have come at any moment
_MAX_BYTES = 2**29


def subtitles_beside(video: Path) -> Path | None:
    wanted = f"{video.stem}.srt".casefold()
    found = sorted(each for each in video.parent.iterdir() if each.name.casefold() == wanted)
    return next((each for each in found if each.stem == video.stem), found[0] if found else None)


class Subtitles:
    """`problems` names what could not be understood. A file with nothing of use is refused."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._problems: dict[str, int] = {}  # the first line of each
        self._line = self._decimals = 0
        self._take_off: Place | None = None
        values = array("d")
        if not path.is_file() or path.stat().st_size > _MAX_BYTES:
            raise UavdetError(f"{path} is not a subtitle file of under {_MAX_BYTES >> 20} MiB")
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            for self._line, time_s, text in _cues(lines):
                if values and time_s < values[-len(_COLUMNS)]:
                    raise UavdetError(
                        f"the times in {path} go back at line {self._line}; give each video its "
                        "own subtitle file"
                    )
                found = {"time": time_s, **self._read(" ".join(text.lower().split()))}
                values.extend([found.get(name, math.nan) for name in _COLUMNS])
        if not values:
            raise UavdetError(f"{path} has no timed subtitles; give the aircraft's file, in UTF-8")
        table = dict(zip(_COLUMNS, np.reshape(values, (-1, len(_COLUMNS))).T, strict=True))
        if not any(np.nan_to_num(table[axis]).any() for axis in ("yaw", "pitch", "roll")):
            table["yaw"][:] = table["pitch"][:] = math.nan  # all 0 stands for unknown
        times_s = table.pop("time")
        self.span_s = float(times_s[0]), float(times_s[-1])
        self._series = {
            name: (times_s[known], _unwrapped(column[known]) if name in _ANGLES else column[known])
            for name, column in table.items()
            if (known := np.isfinite(column)).any()
        }
        self.problems = tuple(
            f"{path.name}, line {line}: {problem}" for problem, line in self._problems.items()
        )
        if not self._series:
            cause = f" ({'; '.join(self.problems)})" if self.problems else ""
            raise UavdetError(f"{path} has no position, height or angles that DJI writes{cause}")
        self._rounding_m = 10.0**-self._decimals * _METRES_A_DEGREE / math.sqrt(12)
        if "latitude" in self._series:
            self._smooth_the_track()
            self._take_off = self._take_off or self._place_on_the_ground()

    def at(self, time_s: float, size: tuple[int, int]) -> Reading:
        """Return the reading for a frame of this size, this far into the video."""
        found = {name: self._at(name, time_s) for name in self._series}
        value = {name: each[0] for name, each in found.items() if each}
        turns = [each[1] for name in ("yaw", "body_yaw", "pitch") if (each := found.get(name))]
        sigmas_deg = [_TURN_SHARE * turn for turn in turns]
        sigmas_deg += [BODY_HEADING_SIGMA_DEG] * ("yaw" not in value and "body_yaw" in value)
        zoom, place = value.get("zoom", 1.0), None
        if "latitude" in value:
            place = value["latitude"], (value["longitude"] + 180) % 360 - 180
        # Models differ in whether their focal length includes a digital zoom.
        has_lens = "focal" in value and zoom < 1.01
        return Reading(
            place=place,
            place_sigma_m=self._rounding_m,
            height_m=value.get("height"),
            altitude_m=value.get("altitude"),
            take_off=self._take_off,
            heading_deg=value.get("yaw", value.get("body_yaw")),
            tilt_deg=-value["pitch"] if "pitch" in value else None,
            roll_deg=value.get("roll", 0.0),
            attitude_sigma_deg=math.hypot(*sigmas_deg),
            optics=Optics.of_film(value["focal"], size) if has_lens else None,
            zoom=zoom,
        )

    def _at(self, name: str, time_s: float) -> tuple[float, float] | None:
        """Return the value, and how far it changes between the two readings around this time."""
        times_s, values = self._series[name]
        after = min(int(times_s.searchsorted(time_s)), len(times_s) - 1)
        around = np.s_[max(after - 1, 0) : after + 1]
        times_s, values = times_s[around], values[around]
        apart_s = np.abs(times_s - time_s)
        if apart_s.min() > _REACH_S:
            return None
        if apart_s.max() > 2 * _REACH_S:
            return float(values[apart_s.argmin()]), 0.0
        return float(np.interp(time_s, times_s, values)), float(abs(values[-1] - values[0]))

    def _smooth_the_track(self) -> None:
        """Positions repeat until the next fix, and some are rounded to 10 m: both make steps."""
        reach_s = _SMOOTHING_S if self._rounding_m > _ROUNDED_M else _SMOOTHING_S / 10
        for name in ("latitude", "longitude"):
            times_s, values = self._series[name]
            each = np.arange(len(times_s))
            # The same number on both sides, so that the ends are not drawn inwards.
            count = np.minimum(
                each - times_s.searchsorted(times_s - reach_s),
                times_s.searchsorted(times_s + reach_s, "right") - 1 - each,
            )
            sums = np.append(0, np.cumsum(values - values[0]))
            means = (sums[each + count + 1] - sums[each - count]) / (2 * count + 1)
            self._series[name] = times_s, values[0] + means

    def _place_on_the_ground(self) -> Place | None:
        """A video that starts before take-off shows where that was."""
        first = self.at(self._series["latitude"][0][0], (1, 1))
        return first.place if first.height_m is not None and abs(first.height_m) <= 2 else None

    def _read(self, text: str) -> dict[str, float]:
        found: dict[str, float] = {}
        named = dict(_NAMED.findall(text) or _SPACED.findall(text))
        for name, word in named.items():
            if column := _COLUMN_OF.get(name):
                found[column] = self._value(column, name, word)
        place = None
        if "latitude" in named:
            place = self._place(named["latitude"], named.get("longitude", named.get("longtitude")))
        listed = {name: words.split(",") for name, words in _LISTED.findall(text)}
        if words := listed.get("rtk", listed.get("gps")):
            order = self._order(words)
            place = self._place(*words[:2][::order]) if order else None
            if place and len(home := listed.get("home", ())) in (2, 3):
                latitude, longitude = (_number(word) for word in home[:2][::order])
                if not (self._take_off or place_problem(latitude, longitude)):
                    self._take_off = latitude, longitude
        for name in listed.keys() & {"g.pry", "f.pry"}:
            if len(words := listed[name]) != 3:
                self._note(f"{name.upper()} does not have three angles")
            elif name == "f.pry":
                found["body_yaw"] = self._value("yaw", name, words[2])
            else:
                for axis, word in zip(("pitch", "roll", "yaw"), words, strict=True):
                    found[axis] = self._value(axis, name, word)
        if place:
            found["latitude"], found["longitude"] = place
        return found

    def _value(self, column: str, name: str, word: str) -> float:
        number = _NUMBER.fullmatch(word.strip(" ,"))
        value = float(number[1]) * (0.3048 if number[3] == "ft" else 1) if number else math.nan
        least, unit = _WHOLE_NUMBER_UNITS.get(column, (math.inf, 1))
        if number and number[2] is None and value >= least:
            value *= unit
        if LIMITS[column][0] <= value <= LIMITS[column][1]:
            return value
        self._note(f"the value of {name!r} cannot be understood")
        return math.nan

    def _order(self, words: list[str]) -> int | None:
        """Return 1 if the latitude comes first, as on a Matrice, or -1 if it comes second."""
        if len(words) == 3:
            first, second = (abs(_number(word)) for word in words[:2])
            if math.isnan(first + second):
                return 1  # which is named when it is read
            if max(first, second) > 90:
                return 1 if second > first else -1
            # The third is a number of satellites, or on a Matrice a distance.
            if words[2].strip().isdecimal():
                return -1
            if words[2].strip().endswith("m"):
                return 1
        self._note("it does not show which number in GPS(...) is the latitude")
        return None

    def _place(self, *words: str | None) -> Place | None:
        latitude, longitude = (_number(word or "") for word in words)
        if math.isnan(latitude + longitude):
            self._note("the position cannot be understood")
        elif problem := place_problem(latitude, longitude):
            self._note(problem)
        else:
            self._decimals = max(self._decimals, len(str(words[0]).strip().partition(".")[2]))
            return latitude, longitude
        return None

    def _note(self, problem: str) -> None:
        self._problems.setdefault(problem, self._line)


def _cues(lines: Iterable[str]) -> Iterator[tuple[int, float, str]]:
    """Yield each subtitle's line number, start and text."""
    start: tuple[int, float] | None = None
    text: list[str] = []
    for number, line in enumerate(lines, 1):
        if "-->" not in line:
            text.append(line)
            continue
        if start:
            yield *start, "".join(text)
        start, text = None, []
        if times := _TIMES.search(line):
            hours, minutes, seconds, milliseconds = map(int, times.groups()[:4])
            start = number, 3600 * hours + 60 * minutes + seconds + milliseconds / 1000
    if start:
        whole = "".join(text)
        # A file that the battery cut short may end in the middle of a number.
        yield *start, whole[: max(map(whole.rfind, ("]", ")", ", ", "\n"))) + 1]


def _number(word: str) -> float:
    number = _NUMBER.fullmatch(word.strip(" ,"))
    return float(number[1]) if number else math.nan


def _unwrapped(degrees: Floats) -> Floats:
    return np.degrees(np.unwrap(np.radians(degrees)))
