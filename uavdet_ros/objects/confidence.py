"""How sure an object is, from all its sightings and misses, and whether it is listed."""

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.objects.tally import STANDS
from uavdet_ros.tracking.state import Floats, Table

# A rock that passes for a car does so again and again, so looks soon stop adding confidence.
_MOST_LOOKS = 4.0
_PEAK = 0.25  # the best score's share, beside the mean one's
# What a miss counts for against a sighting. Trees and walls hide things that are known to stand.
_MISS, _MISS_OF_STANDING = 0.5, 0.15
_LEAST_FOUND = 0.4  # what misses can leave of its score: it may have been there, and gone
# The confidence that lists an object, in the detector's thresholds, and the share that keeps it so.
_LISTED, _KEPT = 1.4, 0.9
_PERSON_LISTED, _PERSON_KEPT = 0.9, 0.4
_HIGHEST_BAR = 0.6
_LEAST_SIGHTINGS = 3  # in video, of anything but a person


def confidence(tallies: Table) -> Floats:
    """One sighting in a still keeps its score. Scores at the threshold do not add up."""
    looks = np.maximum(tallies["looks"], 1e-9)
    mean = tallies["scores"] / looks
    typical = (mean + _PEAK * (tallies["peak_score"] - mean)).clip(0, 1)
    misses = np.where(tallies["motion"] == STANDS, _MISS_OF_STANDING, _MISS)
    found = np.maximum(looks / (looks + misses * tallies["missed_looks"]), _LEAST_FOUND)
    firmness = (mean / np.maximum(tallies["threshold"], 1e-3) - 1).clip(0, 1)
    counted = np.minimum(looks, 1 + firmness * (np.minimum(looks, _MOST_LOOKS) - 1).clip(0))
    return np.asarray(1 - (1 - typical * found) ** np.sqrt(counted))


def count(
    tallies: Table, are_people: NDArray[np.bool_], were_listed: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return which are listed."""
    bar = tallies["threshold"] * np.where(are_people, _PERSON_LISTED, _LISTED)
    bar = np.minimum(bar, _HIGHEST_BAR)
    bar *= np.where(were_listed, np.where(are_people, _PERSON_KEPT, _KEPT), 1)
    often = tallies["sightings"] >= np.where(are_people, 1, _LEAST_SIGHTINGS)
    return np.asarray(tallies["in_still"] | (often & (confidence(tallies) >= bar)))
