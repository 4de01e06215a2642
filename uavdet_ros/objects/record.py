"""What is known of one real thing. Records are plain values: they compare, hash and copy."""

from dataclasses import dataclass, field
from typing import NamedTuple

Box = tuple[float, float, float, float]
Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Sighting:
    """One box in one frame."""

    source: str
    frame_number: int
    stamp_ns: int
    xyxy: Box
    score: float
    crop: bytes | None = field(default=None, repr=False)  # a JPEG of the box and its surroundings
    crop_xyxy: Box | None = None  # the part of the frame that the crop shows


@dataclass(frozen=True)
class FoundObject:
    """A standing object is where all its sightings put it, and a moving one where it was last."""

    id: int  # from 1; kept through saving and loading, and never given to another object
    class_name: str
    score: float  # 0 to 1, from all its sightings and the times that it was missed
    sightings: int
    first_ns: int
    last_ns: int
    best: Sighting
    # In the latest frame's world frame. None if it is unplaced, or nothing ties it to that frame.
    position: Vector | None = None
    covariance: tuple[Vector, Vector, Vector] | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude: float | None = None  # None also if the fix has none
    # Along the world frame's x and y if there is no latitude. None if it is unplaced.
    east_north_covariance: tuple[tuple[float, float], tuple[float, float]] | None = None
    sigma_m: float | None = None  # the standard deviation along the ellipse's long axis
    speed_mps: float | None = None  # 0 if it stands; None if that is not known, as in stills
    course_deg: float | None = None  # clockwise from north; None unless it moves


class Changes(NamedTuple):
    changed: list[FoundObject]  # new ones too
    # Each id that is no longer listed, with the id that it was merged into, or None if it has lost
    # too much confidence. In that case it may come back.
    removed: dict[int, int | None]
