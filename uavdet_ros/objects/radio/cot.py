"""Cursor-on-Target events, after MITRE's Event.xsd 2.0 and what ATAK's importers read."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from uavdet_ros.geolocation.fix import FixError
from uavdet_ros.objects.record import FoundObject
from uavdet_ros.perception.class_kinds import CYCLES, VEHICLES, VESSELS, is_person

STALE_S = 3600.0
_MOVING_STALE_S = 60.0
_UNKNOWN = "9999999"
_NAME_LENGTH = 32


def cot_type(class_name: str) -> str:
    """The affiliation is always unknown. A person is just on the ground: CoT's are troops."""
    name = class_name.lower()
    return "a-u-G-E-V" if name in VEHICLES + CYCLES else "a-u-S" if name in VESSELS else "a-u-G"


def stale_utc_s(found: FoundObject, seen_utc_s: float, utc_s: float) -> float:
    """A vehicle that was moving is soon elsewhere. Where a person was last seen still matters."""
    if found.course_deg is not None and not is_person(found.class_name):
        return seen_utc_s + _MOVING_STALE_S
    return utc_s + STALE_S


class Events(NamedTuple):
    uid_of: Callable[[int], str]  # by an object's id
    is_rehearsal: bool = False
    fix_error: Callable[[], FixError] = FixError  # on a map it adds to each object's own

    def marker(self, found: FoundObject, seen_utc_s: float, utc_s: float) -> bytes:
        """Return the event for an object that has a latitude and longitude."""
        seen_utc_s = min(seen_utc_s, utc_s)
        times = utc_s, seen_utc_s, stale_utc_s(found, seen_utc_s, utc_s)
        event = self._event(self.uid_of(found.id), cot_type(found.class_name), *times)
        covariance = None if found.altitude is None else found.covariance
        horizontal_m, vertical_m = self.fix_error()
        SubElement(
            event,
            "point",
            lat=f"{found.latitude:.6f}",
            lon=f"{found.longitude:.6f}",
            hae=_metres(found.altitude),
            ce=_metres(None if found.sigma_m is None else math.hypot(found.sigma_m, horizontal_m)),
            le=_metres(math.sqrt(abs(covariance[2][2]) + vertical_m**2) if covariance else None),
        )
        detail = SubElement(event, "detail")
        # XML cannot carry control characters, even escaped.
        name = "".join(c if c.isprintable() else "?" for c in found.class_name[:_NAME_LENGTH])
        SubElement(detail, "contact", callsign=f"{'TEST ' * self.is_rehearsal}{name} {found.id}")
        if found.course_deg is not None:
            course, speed = f"{round(found.course_deg) % 360}", _metres(found.speed_mps)
            SubElement(detail, "track", course=course, speed=speed)
        SubElement(detail, "remarks").text = f"{found.score:.0%}, seen {_time(seen_utc_s)[11:]}"
        return _serialised(event)

    def withdrawal(self, object_id: int, utc_s: float) -> bytes:
        """Return the task that deletes a marker. ATAK needs all three attributes of the link."""
        uid = self.uid_of(object_id)
        event = self._event(f"{uid}-x", "t-x-d-d", utc_s, utc_s, utc_s + STALE_S)
        SubElement(event, "point", lat="0", lon="0", hae="0", ce=_UNKNOWN, le=_UNKNOWN)
        detail = SubElement(event, "detail")
        SubElement(detail, "link", uid=uid, relation="none", type="none")
        SubElement(detail, "__forcedelete")
        return _serialised(event)

    def _event(self, uid: str, kind: str, *times_s: float) -> Element:
        how = "m-s" if self.is_rehearsal else "m-i"  # simulated, or measured from imagery
        times = dict(zip(("time", "start", "stale"), map(_time, times_s), strict=True))
        return Element("event", {"version": "2.0", "uid": uid, "type": kind, "how": how, **times})


def _time(utc_s: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(utc_s))


def _metres(value: float | None) -> str:
    return f"{value:.1f}" if value is not None and math.isfinite(value) else _UNKNOWN


def _serialised(event: Element) -> bytes:
    # Some receivers tell XML from TAK's binary form by the declaration.
    return b'<?xml version="1.0"?>' + tostring(event, encoding="unicode").encode()
