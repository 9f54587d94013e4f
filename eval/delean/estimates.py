"""Fit models' curves on one set of items, and again on each bootstrap resample of those."""

import math
import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tracegym.core.options import check_fields, field_types, knob
from tracegym.eval.delean.ability import BINNED_LEVELS, area, fit
from tracegym.eval.delean.items import Items
from tracegym.eval.delean.levels import DIMENSIONS, USUAL_LEAST_UG
from tracegym.eval.statistics.intervals import Clusters, Floats, Mask

FEWEST_ITEMS = 10
"""A curve needs this many items at its fullest level, and as many at its others. One level gives no slope."""
_BINS = (len(DIMENSIONS), len(BINNED_LEVELS))
_RESAMPLES_AT_ONCE = 100


@dataclass(frozen=True, kw_only=True)
class Method:
    horizon: float = knob(10.0, "the area is taken from level 0 to this", low=1, high=1000)
    least_ug: float = knob(USUAL_LEAST_UG, "items that are easier to guess than this are left out", low=0, high=100)
    resamples: int = knob(1000, "bootstrap resamples", low=20, high=100_000)
    seed: int = knob(0, "the seed of the bootstrap", low=0)

    def __post_init__(self) -> None:
        check_fields(self)

    def alone(self) -> "Method":
        """Without what a subclass adds, so that it can be hashed and saved."""
        return Method(**{name: getattr(self, name) for name in field_types(Method)})


@dataclass(frozen=True)
class Curves:
    """One model's. Each array has a place for each dimension, which is NaN if that has too little data."""

    successes: Floats
    """[dimension, level]"""
    intercepts: Floats
    slopes: Floats
    abilities: Floats


class Estimator:
    """Every model gets the same resamples of whole clusters, so their abilities can be paired."""

    def __init__(self, levels: Floats, clusters: Clusters, method: Method) -> None:
        self.clusters = clusters
        self._method = method
        self._membership = _membership(levels)
        self._resampled: dict[bytes, Floats] = {}
        self.counts: Floats = self._membership.sum(axis=0).reshape(_BINS)
        self.has_enough = _has_enough(self.counts)

    def items_of(self, dimension: int) -> Mask:
        return np.asarray(self._membership.reshape(-1, *_BINS)[:, dimension].any(axis=1))

    def draws_on(self, dimension: int) -> int:
        return len(np.unique(self.clusters[self.items_of(dimension)]))

    def curves(self, scores: Floats, among: Mask | None = None) -> Curves:
        """On all the items, or `among` some."""
        membership = self._membership if among is None else self._membership * among[:, None]
        counts, successes = membership.sum(axis=0).reshape(_BINS), (scores @ membership).reshape(_BINS)
        intercepts, slopes = fit(counts * _has_enough(counts)[:, None], successes)
        return Curves(successes, intercepts, slopes, area(intercepts, slopes, self._method.horizon))

    def resampled(self, scores: Floats) -> Floats:
        """Abilities [resample, dimension]."""
        if (key := scores.tobytes()) not in self._resampled:
            self._resampled[key] = self._bootstrap(scores)
        return self._resampled[key]

    def _bootstrap(self, scores: Floats) -> Floats:
        method = self._method
        rng = np.random.default_rng(method.seed)
        distinct, cluster_of_item = np.unique(self.clusters, return_inverse=True)
        cluster_count = len(distinct)
        # What one item adds to each bin: to its count, and then to its successes.
        addends = np.concatenate([self._membership, self._membership * scores[:, None]], axis=1)

        batches = []
        for done in range(0, method.resamples, _RESAMPLES_AT_ONCE):
            size = min(_RESAMPLES_AT_ONCE, method.resamples - done)
            resamples = rng.integers(cluster_count, size=(size, cluster_count))
            times_drawn = np.array([np.bincount(drawn, minlength=cluster_count) for drawn in resamples], dtype=float)
            batches.append(times_drawn[:, cluster_of_item] @ addends)

        counts, successes = np.concatenate(batches).reshape(method.resamples, 2, *_BINS).swapaxes(0, 1)
        return area(*fit(counts * self.has_enough[:, None], successes), method.horizon)


def estimator_for(items: Items, kept: Mask, method: Method) -> Estimator:
    """Like items get the same one, so that a model is resampled once, however many comparisons it is in."""
    return _estimator(items.levels[kept].tobytes(), items.clusters[kept].astype(np.intp).tobytes(), method.alone())


@lru_cache(maxsize=4)
def _estimator(levels: bytes, clusters: bytes, method: Method) -> Estimator:
    return Estimator(np.frombuffer(levels).reshape(-1, len(DIMENSIONS)), np.frombuffer(clusters, np.intp), method)


def leads_on(levels: Floats) -> Mask:
    """[item, dimension]: whether the item demands something there, and nowhere more."""
    return np.asarray((levels == levels.max(axis=1, keepdims=True)) & (levels > 0))


def _membership(levels: Floats) -> Floats:
    """[item, bin]: 1 where the item leads on the bin's dimension, at the bin's level."""
    in_bin = leads_on(levels)[:, :, None] & (levels[:, :, None] == BINNED_LEVELS)
    return np.asarray(in_bin, dtype=float).reshape(len(levels), -1)


def _has_enough(counts: Floats) -> Mask:
    """The last axis is the levels."""
    fullest = counts.max(axis=-1)
    return np.asarray(np.minimum(fullest, counts.sum(axis=-1) - fullest) >= FEWEST_ITEMS)


def interval(resampled: Floats) -> tuple[Floats, Floats]:
    """The ends of the middle 95%, along the first axis."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A dimension may have no data.
        low, high = np.nanquantile(resampled, [0.025, 0.975], axis=0)
    return low, high


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
