"""The sums that stand for any number of sightings of one object, and how two of them add up."""

import numpy as np

from uavdet_ros.geolocation.gaussians import outer, trace
from uavdet_ros.tracking.state import Floats, Table, joined

UNKNOWN, STANDS, MOVES = range(3)
CLEARLY_BETTER = 1.15  # by this factor, a sighting's merit must exceed the best one's

TALLY = np.dtype(
    [
        ("sightings", "i8"),
        ("class", "i8"),
        ("class_lead", "f8"),  # the scores for its class, less those against
        ("first_ns", "i8"),
        ("last_ns", "i8"),
        ("first_frame", "i8"),  # among all the frames of all sources
        ("last_frame", "i8"),
        # A look is a still, or a second of video, whose frames are too alike to count singly.
        ("looks", "f8"),
        ("scores", "f8"),  # summed over the looks
        ("peak_score", "f8"),
        ("missed_looks", "f8"),
        ("threshold", "f8"),  # the detector's
        ("in_still", "?"),
        ("merit", "f8"),  # of the best sighting
        ("best", "i8"),  # the key under which that is kept
        # Where the poses put it. The weight is 0 if it is unplaced.
        ("weight", "f8"),
        ("position", "f8", 3),
        ("covariance", "f8", (3, 3)),  # the sightings' mean one
        # How far one deviation of the ground's height moves a sighting: its mean, and mean square.
        ("pull", "f8", 3),
        ("pull_square", "f8", (3, 3)),
        ("scatter", "f8", (2, 2)),  # of the visits' positions
        ("altitude", "f8"),
        ("has_altitude", "?"),
        # Where it is among its neighbours: the poses' errors are taken out.
        ("mark", "f8", 2),
        ("mark_covariance", "f8", (2, 2)),
        # The ground's error is left in: its pull in x and y, and how much less that is a metre on.
        ("mark_pull", "f8", 3),
        (
            "footprint",
            "f8",
            (4, 2),
        ),  # the corners of its latest still, among the marks; or one point
        ("size_m", "f8"),
        ("range_m", "f8"),
        ("motion", "i8"),
        ("has_moved", "?"),
        ("velocity", "f8", 2),
        ("velocity_covariance", "f8", (2, 2)),
    ]
)
_MEANS = ("position", "covariance", "pull", "pull_square", "scatter", "size_m", "range_m")
_MARK_MEMORY = 1.0  # the most weight of the earlier mark, against the later one's


def blend(a: Floats, b: Floats, share: Floats) -> Floats:
    """Return rows that go from `a` to `b` as their share goes from 0 to 1."""
    return np.asarray(a + share.reshape(-1, *[1] * (a.ndim - 1)) * (b - a))


def add(earlier: Table, later: Table) -> Table:
    """Return the tallies of both together. An earlier one may be all zeros."""
    total = joined(later)
    for name in ("sightings", "looks", "scores", "missed_looks"):
        total[name] += earlier[name]
    for name in ("peak_score", "in_still"):
        total[name] = np.maximum(earlier[name], later[name])
    known = earlier["sightings"] > 0
    total["first_frame"][known] = earlier["first_frame"][known]
    total["first_ns"][known] = np.minimum(earlier["first_ns"], later["first_ns"])[known]
    total["last_ns"][known] = np.maximum(earlier["last_ns"], later["last_ns"])[known]

    agree = np.where(earlier["class"] == later["class"], 1, -1)
    lead = later["class_lead"] + agree * earlier["class_lead"]
    total["class"] = np.where(lead > 0, later["class"], earlier["class"])
    total["class_lead"] = np.abs(lead)
    kept = known & (later["merit"] <= CLEARLY_BETTER * earlier["merit"])
    for name in ("merit", "best"):
        total[name][kept] = earlier[name][kept]
    _add_places(total, earlier, later)
    return total


def _add_places(total: Table, earlier: Table, later: Table) -> None:
    """Covariances are averaged, which holds however much the errors have in common."""
    has_left = (later["has_moved"] | (earlier["motion"] == MOVES)) & (later["weight"] > 0)
    weight = np.where(has_left, 0, earlier["weight"])
    total["weight"] += weight
    share = later["weight"] / np.maximum(total["weight"], 1e-30)
    for name in _MEANS:
        total[name] = blend(earlier[name], later[name], share)
    apart = (later["position"] - earlier["position"])[:, :2]
    total["scatter"] += (share * (1 - share))[:, None, None] * apart[:, :, None] * apart[:, None]
    has_both = earlier["has_altitude"] & later["has_altitude"]
    altitude_share = np.where(has_both, share, later["has_altitude"] & (share > 0))
    total["altitude"] = blend(earlier["altitude"], later["altitude"], altitude_share)
    total["has_altitude"] |= earlier["has_altitude"]

    old, new = trace(earlier["mark_covariance"]), trace(later["mark_covariance"])
    mark_share = np.where(share % 1 > 0, old / np.maximum(old + _MARK_MEMORY * new, 1e-30), share)
    for name in ("mark", "mark_covariance", "mark_pull"):
        total[name] = blend(earlier[name], later[name], mark_share)
    untold = (later["motion"] == UNKNOWN) & (earlier["motion"] != UNKNOWN) & (weight > 0)
    untold |= (later["motion"] == UNKNOWN) & (earlier["motion"] == MOVES) | (share == 0)
    for name in ("motion", "velocity", "velocity_covariance"):
        total[name][untold] = earlier[name][untold]


def covariance_of(tallies: Table) -> Floats:
    """Return the covariances, widened where the visits disagree by more than those allow.

    The ground has one height under an object, so its error cancels between opposite views.
    """
    covariance: Floats = tallies["covariance"] - tallies["pull_square"] + outer(tallies["pull"])
    excess = 1 - trace(covariance) / np.maximum(4 * trace(tallies["scatter"]), 1e-30)
    covariance[:, :2, :2] += 4 * excess.clip(0)[:, None, None] * tallies["scatter"]
    return covariance
