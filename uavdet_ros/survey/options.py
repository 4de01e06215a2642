"""What the user says about a survey, beside its sources and its detector."""

from dataclasses import dataclass
from pathlib import Path

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.ground import DEFAULT_SLOPE_SIGMA

_LIMITS = {
    "height": ("height_m", 1, 5000, "metres above the ground"),
    "tilt": ("tilt_deg", 0, 90, "degrees below the horizon"),
    "hfov": ("hfov_deg", 1, 150, "degrees from the image's left edge to its right"),
    "heading": ("heading_deg", 0, 360, "degrees clockwise from north"),
    "rate-hz": ("rate_hz", 2, 1000, "frames a second"),
    "slope": ("slope_sigma", 0, 1, "metres of rise or fall for each metre"),
}


@dataclass(frozen=True)
class Options:
    classes: tuple[str, ...] = ()
    score: float | None = None
    tiles: str = ""  # empty: auto for stills, and none for the rest
    rate_hz: float | None = None
    terrain: Path | None = None
    take_off: tuple[float, float] | None = None
    # These four serve only where the footage does not say.
    height_m: float | None = None
    tilt_deg: float | None = None
    hfov_deg: float | None = None
    heading_deg: float | None = None
    image_topic: str = ""
    pose_topic: str = ""
    fix_topic: str = ""
    range_topic: str = ""
    slope_sigma: float = DEFAULT_SLOPE_SIGMA

    def __post_init__(self) -> None:
        for option, (field, low, high, unit) in _LIMITS.items():
            if (value := getattr(self, field)) is not None and not low <= value <= high:
                raise UavdetError(f"--{option} is {value:g}; give {low} to {high} {unit}")


def parse_place(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            return latitude, longitude
    except ValueError:
        pass
    raise UavdetError(f"--take-off is {text!r:.60}; give LATITUDE,LONGITUDE such as 46.84,-91.99")
