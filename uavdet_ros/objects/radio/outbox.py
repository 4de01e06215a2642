"""Which object is sent next. It has no thread, socket or clock.

Nothing is acknowledged, so news is repeated, and every object is then sent again in turn.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from uavdet_ros.objects.radio.cot import STALE_S, Events, stale_utc_s
from uavdet_ros.objects.record import FoundObject
from uavdet_ros.perception.class_kinds import is_person

_REPEATS_S = (2.0, 8.0)  # the first is also the least time between two messages on one object
_REFRESH_PERSON_S, _REFRESH_S = 30.0, 60.0
_JUST_FOUND_S = 1.0
_MOVED_M = 2.0
_SCORE_STEP = 0.2
_METRES_A_DEGREE = 111_320.0


class _Lane(Enum):
    NEW_PERSON = auto()
    PERSON_NEWS = auto()
    PERSON_REFRESH = auto()
    NEW = auto()
    NEWS = auto()
    REFRESH = auto()


# New people always go first. The rest take turns, so that a moving crowd cannot silence them.
_TURNS = (
    *(_Lane.PERSON_NEWS, _Lane.NEW, _Lane.PERSON_NEWS, _Lane.PERSON_REFRESH),
    *(_Lane.NEW, _Lane.PERSON_NEWS, _Lane.NEWS, _Lane.REFRESH),
)


@dataclass
class _Entry:
    found: FoundObject
    seen_s: float
    offered_s: float
    sent: FoundObject | None = None
    sent_s: float = -math.inf
    copies: int = 0  # of the latest news
    withdrawn_s: float | None = None
    may_be_known: bool = False  # from before a restart
    lane: _Lane | None = None


class Outbox:
    """`now_s` is a steady clock, so that setting the date neither floods nor stalls the link."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._entries: dict[int, _Entry] = {}
        # The least goes first: minus the score if it is new, or else the time that it is due.
        self._lanes: dict[_Lane, dict[int, float]] = {lane: {} for lane in _Lane}
        self._turn = 0

    @property
    def unsent(self) -> int:
        return len(self._lanes[_Lane.NEW_PERSON]) + len(self._lanes[_Lane.NEW])

    def offer(self, found: FoundObject, age_s: float, now_s: float, restored: bool = False) -> None:
        """Take an object's latest record, which was seen `age_s` ago."""
        if found.latitude is None or found.longitude is None:
            return
        offered_s = -math.inf if restored else now_s
        entry = self._entries.setdefault(found.id, _Entry(found, now_s, offered_s))
        if entry.withdrawn_s is not None or (entry.sent and _is_news(entry.sent, found)):
            entry.copies = 0
        if entry.sent and is_person(found.class_name) and not is_person(entry.sent.class_name):
            entry.sent, entry.offered_s, entry.may_be_known = None, now_s, True
        entry.found, entry.seen_s, entry.withdrawn_s = found, now_s - max(age_s, 0), None
        entry.may_be_known |= restored
        self._queue(entry)

    def withdraw(self, ids: Iterable[int], now_s: float) -> None:
        for entry in filter(None, map(self._entries.get, ids)):
            if entry.sent or entry.may_be_known:
                entry.sent, entry.withdrawn_s, entry.copies = entry.found, now_s, 0
                self._queue(entry)
            else:
                self._forget(entry)

    def repeat_all(self) -> None:
        """The link has failed, so whatever was sent may not have arrived."""
        for entry in self._entries.values():
            if entry.copies > 1 and entry.lane:
                entry.copies = 0
                self._queue(entry)

    def take(self, now_s: float, utc_s: float) -> bytes | None:
        """Return the event to send now, if any is due."""
        while entry := self._next(now_s):
            found, seen_utc_s = entry.found, utc_s + entry.seen_s - now_s
            if entry.withdrawn_s is not None:
                if now_s - entry.withdrawn_s > STALE_S:
                    self._forget(entry)
                    continue
                event = self._events.withdrawal(found.id, utc_s)
            elif stale_utc_s(found, seen_utc_s, utc_s) > utc_s:
                event = self._events.marker(found, seen_utc_s, utc_s)
            else:
                if entry.sent and entry.sent.course_deg is None:
                    self.withdraw([found.id], now_s)  # it drove off, and its marker still stands
                else:
                    self._unqueue(entry)
                continue
            entry.sent, entry.sent_s, entry.copies = found, now_s, entry.copies + 1
            self._queue(entry)
            return event
        return None

    def _next(self, now_s: float) -> _Entry | None:
        if people := self._lanes[_Lane.NEW_PERSON]:
            # One who has just appeared does not wait behind a crowd that is still being sent.
            def order(key: int) -> tuple[float, float]:
                return -max(self._entries[key].offered_s, now_s - _JUST_FOUND_S), people[key]

            return self._entries[min(people, key=order)]
        for _ in _TURNS:
            lane, self._turn = _TURNS[self._turn], (self._turn + 1) % len(_TURNS)
            if waiting := self._lanes[lane]:
                first = min(waiting, key=waiting.__getitem__)
                if lane is _Lane.NEW or waiting[first] <= now_s:
                    return self._entries[first]
        return None

    def _queue(self, entry: _Entry) -> None:
        self._unqueue(entry)
        person = is_person(entry.found.class_name)
        if entry.sent is None:
            entry.lane, order = _Lane.NEW_PERSON if person else _Lane.NEW, -entry.found.score
        elif entry.copies <= len(_REPEATS_S):
            entry.lane = _Lane.PERSON_NEWS if person else _Lane.NEWS
            order = entry.sent_s + _REPEATS_S[max(entry.copies - 1, 0)]
        elif person and entry.withdrawn_s is None:
            entry.lane, order = _Lane.PERSON_REFRESH, entry.sent_s + _REFRESH_PERSON_S
        else:
            entry.lane, order = _Lane.REFRESH, entry.sent_s + _REFRESH_S
        self._lanes[entry.lane][entry.found.id] = order

    def _unqueue(self, entry: _Entry) -> None:
        if entry.lane:
            del self._lanes[entry.lane][entry.found.id]
        entry.lane = None

    def _forget(self, entry: _Entry) -> None:
        self._unqueue(entry)
        del self._entries[entry.found.id]


def _is_news(sent: FoundObject, found: FoundObject) -> bool:
    north = (found.latitude or 0) - (sent.latitude or 0)
    east = ((found.longitude or 0) - (sent.longitude or 0) + 180) % 360 - 180
    moved_m = _METRES_A_DEGREE * math.hypot(
        north, east * math.cos(math.radians(sent.latitude or 0))
    )
    return (
        found.class_name != sent.class_name
        or (found.course_deg is None) != (sent.course_deg is None)
        or abs(found.score - sent.score) >= _SCORE_STEP
        or moved_m > max(_MOVED_M, found.sigma_m or 0)
        or 2 * (found.sigma_m or 0) < (sent.sigma_m or 0)
    )
