"""How sure an object is, from all its sightings and misses, and whether it is listed."""

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.objects.tally import STANDS
from uavdet_ros.tracking.state import Floats, Table

# A rock that passes for a car does so again and again, so looks soon stop adding confidence.
_MOST_LOOKS = 4.0
# What a miss counts for against a sighting. Trees and walls hide things that are known to stand.
_MISS, _MISS_OF_STANDING = 0.5, 0.15
# The confidence that lists an object, and the share of that which keeps it listed.
_LISTED, _KEPT = 1.3, 0.8  # the first in detector's thresholds
_PERSON_LISTED, _PERSON_KEPT = 0.5, 0.5
_HIGHEST_BAR = 0.6


def confidence(tallies: Table) -> Floats:
    """One sighting in a still keeps its score."""
    looks = np.maximum(tallies["looks"], 1e-9)
    typical = (tallies["scores"] / looks + tallies["peak_score"]) / 2
    misses = np.where(tallies["motion"] == STANDS, _MISS_OF_STANDING, _MISS)
    found = looks / (looks + misses * tallies["missed_looks"])
    return np.asarray(1 - (1 - typical.clip(0, 1) * found) ** np.sqrt(looks.clip(0, _MOST_LOOKS)))


def count(
    tallies: Table, are_people: NDArray[np.bool_], were_listed: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return which are listed."""
    bar = np.minimum(
        tallies["threshold"] * np.where(are_people, _PERSON_LISTED, _LISTED), _HIGHEST_BAR
    )
    bar *= np.where(were_listed, np.where(are_people, _PERSON_KEPT, _KEPT), 1)
    return np.asarray(
        (tallies["sightings"] > 0) & (tallies["in_still"] | (confidence(tallies) >= bar))
    )
