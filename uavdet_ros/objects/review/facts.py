"""What the page says about one object, as labels and text."""

from datetime import datetime, timedelta

from uavdet_ros.objects.record import FoundObject
from uavdet_ros.objects.review.chart import ellipse

Rows = list[tuple[str, str]]
_FIRST_DATE_S = 10**9  # in 2001; smaller stamps count from the start of a video or a simulation


def coordinates(found: FoundObject) -> Rows:
    """Return the position in each notation. The first is the one that a key copies."""
    if found.latitude is not None and found.longitude is not None:
        spoken = f"{_minutes(found.latitude, 'NS')} {_minutes(found.longitude, 'EW')}"
        return [("Lat, lon", f"{found.latitude:.6f}, {found.longitude:.6f}"), ("Deg, min", spoken)]
    if found.position is not None:
        return [("Local x, y", f"{found.position[0]:.1f}, {found.position[1]:.1f}")]
    return []


def facts(found: FoundObject) -> Rows:
    rows = []
    if found.latitude is None:
        is_local = found.position is not None
        rows.append(("Position", "Metres in the flight's own frame" if is_local else "Unknown"))
    if found.east_north_covariance is not None and coordinates(found):
        rows.append(("Within", f"{ellipse(found)[0]:.1f} m (95%)"))
    times = "once" if found.sightings == 1 else f"{found.sightings:,} times"
    span_s = (found.last_ns - found.first_ns) / 1e9
    rows.append(("Seen", f"{times} in {_duration(span_s)}" if span_s > 0 else times))
    if found.speed_mps == 0:
        rows.append(("Motion", "Standing"))
    elif found.speed_mps is not None:
        has_course = found.course_deg is not None and found.latitude is not None
        course = f" towards {round(found.course_deg or 0) % 360:03}°" if has_course else ""
        rows.append(("Motion", f"{found.speed_mps:.1f} m/s{course}, shown where last seen"))
    if found.best.stamp_ns > 0:
        rows.append(("Time", _time(found.best.stamp_ns // 10**9)))
    return rows


def _time(seconds: int) -> str:
    """No zone is named, since a camera's clock has none."""
    elapsed = timedelta(seconds=seconds)
    return str(datetime(1970, 1, 1) + elapsed if seconds > _FIRST_DATE_S else elapsed)


def _minutes(degrees: float, hemispheres: str) -> str:
    whole, rest = divmod(round(abs(degrees) * 600_000), 600_000)
    return f"{whole}°{rest / 10_000:07.4f}'{hemispheres[degrees < 0]}"


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:,.0f} min"
