"""The error that a frame's places share, and which known objects those places are.

The error is a vector of standard normal numbers, and `shared @ error` is how far it moves a place.
Seen together, the cars of a car park show that error, although each alone could be its neighbour.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.geolocation.gaussians import inverse, log_density, log_density_at, squared_distance
from uavdet_ros.perception.nms import Indices
from uavdet_ros.tracking.matching import assign
from uavdet_ros.tracking.state import Floats

_ROUNDS = 4
_SEEDS = 24, 128  # pairs that are tried as the first: at least, and at most
_SEED_WORK = 50_000  # seeds times pairs
_REFINED = 6
_CLEAR = 0.8  # the share of a place's likelihood at which its pair is taken for granted
_ERROR_TAILS = 4.0  # degrees of freedom: poses are at times far worse than is stated
_OUTLIER = 5.0  # squared deviations


class Error(NamedTuple):
    mean: Floats
    covariance: Floats

    def at(self, shared: Floats) -> tuple[Floats, Floats]:
        """Return how far it moves each place, and the covariance of that."""
        flat = shared.reshape(-1, len(self.mean))  # one product is quicker than many small ones
        spread = (flat @ self.covariance).reshape(shared.shape)
        return (flat @ self.mean).reshape(-1, 2), spread @ shared.transpose(0, 2, 1)

    @classmethod
    def unknown(cls, size: int) -> "Error":
        return cls(np.zeros(size), np.eye(size))


def fit(shared: Floats, miss: Floats, precision: Floats) -> Error:
    """Return the error, given how far some places are from where they should be."""
    size = shared.shape[2]
    weighted = (precision @ shared).reshape(-1, size).T
    covariance = np.linalg.inv(weighted @ shared.reshape(-1, size) + np.eye(size))
    return Error(covariance @ (weighted @ miss.ravel()), covariance)


def fit_robustly(shared: Floats, miss: Floats, own: Floats) -> Error:
    """Like `fit`, where some of the things may have moved."""
    error, precision = Error.unknown(shared.shape[2]), inverse(own)
    for _ in range(_ROUNDS):
        moved, doubt = error.at(shared)
        weight = 1 / (1 + squared_distance(miss - moved, own + doubt) / _OUTLIER) ** 2
        error = fit(shared, miss, weight[:, None, None] * precision)
    return error


class Pairs(NamedTuple):
    """Each place with each object that it may be. Parallel arrays."""

    place: Indices
    known: Indices
    miss: Floats  # the place, less the object's mark
    own: Floats  # the covariance of that, apart from the shared error
    odds: Floats  # log-odds, before the density of `miss`, against the place being a new object
    # The most that the pair can count for a shared error. In a crowd, any error finds pairs.
    most: Floats
    shared: Floats  # how the error changes `miss`

    def where(self, chosen: NDArray[np.bool_] | Indices) -> "Pairs":
        return Pairs._make(column[chosen] for column in self)


class Match(NamedTuple):
    pairs: Indices
    error: Error
    evidence: float  # log-odds
    rank: float  # the same, with no pair counting for more than its `most`


# Given the pairs that are taken and the error's mean shift, the log-odds of what is left single.
Misses = Callable[[Pairs, Floats], float]


def match(pairs: Pairs, held: Indices, misses: Misses) -> Match:
    """Return the likeliest set of pairs under one shared error. `held` were the last such set."""
    nothing = np.zeros(0, np.intp)
    unmatched = Match(nothing, Error.unknown(pairs.shared.shape[2]), 0, 0)
    if not len(pairs.place):
        return unmatched
    tried: list[set[int]] = []
    found: list[Match] = []
    for start in [held] * bool(len(held)) + list(_seeds(pairs)[:, None]):
        if len(found) < _REFINED and not any(each.issuperset(start.tolist()) for each in tried):
            found.append(_grow(pairs, start, misses))
            tried.append({*found[-1].pairs.tolist(), *start.tolist()})
    least = misses(pairs.where(nothing), np.zeros(2))
    found = [each for each in found if len(each.pairs) and each.evidence > least]
    return max(found, key=lambda each: each.rank, default=unmatched)


def _seeds(pairs: Pairs) -> Indices:
    """Return single pairs, those first whose error would suit the most others."""
    total = pairs.own + pairs.shared @ pairs.shared.transpose(0, 2, 1)
    sureness = pairs.odds + log_density_at(0, pairs.own)
    seeds = np.flatnonzero(sureness > np.median(sureness) - 1)
    count = np.clip(_SEED_WORK // len(sureness), *_SEEDS)
    seeds = seeds[np.random.default_rng(len(sureness)).permutation(len(seeds))[:count]]
    errors = pairs.shared[seeds].transpose(0, 2, 1) @ inverse(total[seeds])
    errors = (errors @ pairs.miss[seeds, :, None])[:, :, 0]
    left = pairs.miss - (pairs.shared @ errors.T).transpose(2, 0, 1)
    fits = (pairs.odds + log_density(left, pairs.own + total / 30)).clip(0, pairs.most)
    firsts = np.flatnonzero(np.diff(pairs.place, prepend=-1))
    support = np.maximum.reduceat(fits, firsts, axis=1).sum(axis=1) - (errors**2).sum(axis=1) / 2
    return np.asarray(seeds[np.argsort(-support, kind="stable")])


def _grow(pairs: Pairs, chosen: Indices, misses: Misses) -> Match:
    """Take in the pairs that the error so far leaves no doubt of, and at last assign the rest."""
    precision, weight = inverse(pairs.own), np.ones(len(pairs.place))

    def error_of(chosen: Indices) -> Error:
        trusted = weight[chosen, None, None] * precision[chosen]
        return fit(pairs.shared[chosen], pairs.miss[chosen], trusted)

    for _ in range(_ROUNDS):
        moved, doubt = error_of(chosen).at(pairs.shared)
        spread = pairs.own + doubt
        deviations = squared_distance(pairs.miss - moved, spread)
        weight = 1 / (1 + deviations / _OUTLIER)
        odds = pairs.odds + log_density_at(deviations, spread)
        likelihood = np.exp(odds)
        rivals = np.maximum(*(np.bincount(side, likelihood)[side] for side in pairs[:2]))
        clear = np.flatnonzero(likelihood > _CLEAR * (rivals + 1))
        if np.array_equal(clear, chosen) or not len(clear):
            break
        chosen = clear
    places, known = assign(pairs.place, pairs.known, odds)
    partner = np.full(pairs.place.max() + 1, -1)
    partner[places] = known
    chosen = np.flatnonzero(partner[pairs.place] == pairs.known)

    taken, error = pairs.where(chosen), error_of(chosen)
    moved = taken.shared @ error.mean
    gains = taken.odds + log_density(taken.miss - moved, taken.own)
    excess = (taken.odds + log_density_at(0, taken.own) - taken.most).clip(0)
    narrowing = np.linalg.slogdet(error.covariance)[1] / 2
    rest = misses(taken, moved.sum(axis=0) / max(len(moved), 1))
    rest -= (_ERROR_TAILS + 3) / 2 * float(np.log1p(error.mean @ error.mean / _ERROR_TAILS))
    rank = np.maximum(gains - excess, -1).sum() + rest
    return Match(chosen, error, float(gains.clip(0).sum() + narrowing + rest), float(rank))
