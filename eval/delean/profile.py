"""A model's ability on each dimension, and the change that training made, with bootstrap intervals."""

import math
import warnings
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from tracegym.core.errors import UserError, warn
from tracegym.core.options import check_fields, knob
from tracegym.eval.delean.ability import BINNED_LEVELS, LARGE_BIN, area, fit
from tracegym.eval.delean.items import Items, Mask
from tracegym.eval.delean.levels import DIMENSIONS, USUAL_LEAST_UG, unguessability
from tracegym.eval.statistics.intervals import Clusters, Floats

_BINS = (len(DIMENSIONS), len(BINNED_LEVELS))
_RESAMPLES_AT_ONCE = 100
# The places of a model and of its baseline, in arrays that hold both.
_OWN = 0
_BASE = 1


@dataclass(frozen=True, kw_only=True)
class Method:
    horizon: float = knob(10.0, "the area is taken from level 0 to this", low=1, high=1000)
    least_ug: float = knob(USUAL_LEAST_UG, "items that are easier to guess than this are left out", low=0, high=100)
    resamples: int = knob(1000, "bootstrap resamples", low=20, high=100_000)
    seed: int = knob(0, "the seed of the bootstrap", low=0)

    def __post_init__(self) -> None:
        check_fields(self)


class Ability(TypedDict):
    """A model's ability with its 95% interval. A dimension with no data has None, which is not 0."""

    run: str
    dimension: str
    ability: float | None
    low: float | None
    high: float | None


class Change(TypedDict, total=False):
    """The paired change in ability, with its 95% interval. Only a model that has a baseline has these."""

    baseline: str
    base_ability: float | None
    delta: float | None
    delta_low: float | None
    delta_high: float | None


class ProfileRow(Ability, Change):
    """One model on one dimension: a line of `delean profile --json`, and a row of `delean.csv`."""

    n: int
    flags: list[str]
    """The ways in which the data is thin."""
    intercept: float | None
    """Of the characteristic curve. None if there is no data, or no success."""
    slope: float | None
    labelled_by: list[str]
    items: list[int]
    """At each level from 1 to 5, as are the successes."""
    successes: list[float]


Profile = list[ProfileRow]
"""A row for each of `DIMENSIONS`, in their order."""


@dataclass(frozen=True)
class _Estimates:
    """A value for each dimension, with the ends of its 95% interval."""

    value: Floats
    low: Floats
    high: Floats

    def at(self, place: int) -> tuple[float | None, float | None, float | None]:
        return _finite(self.value[place]), _finite(self.low[place]), _finite(self.high[place])


def profile(name: str, items: Items, method: Method, base: Items | None = None) -> Profile:
    """With a `base` that has the same items, the rows also have the paired change from it."""
    scores = np.array([items.scores] if base is None else [items.scores, base.scores])
    return profile_of_scores(name, items, scores, _usable(name, items, scores, method), method)


def profile_of_scores(name: str, items: Items, scores: Floats, kept: Mask, method: Method) -> Profile:
    """`scores` has a row for the model, and perhaps one for its baseline. Only the `kept` items count."""
    scores = scores[:, kept]
    membership = _membership(items.levels[kept])

    counts = membership.sum(axis=0).reshape(_BINS)
    successes = (scores @ membership).reshape(len(scores), *_BINS)
    intercepts, slopes = fit(np.broadcast_to(counts, successes.shape), successes)
    abilities = area(intercepts, slopes, method.horizon)
    resampled = _bootstrap(membership, scores, items.clusters[kept], method)

    own = _estimates(abilities[_OWN], resampled[_OWN])
    changes = [Change() for _ in DIMENSIONS] if len(scores) == 1 else _changes(abilities, resampled)
    annotators = items.annotators_of(kept)
    rows: Profile = []
    for place, dimension in enumerate(DIMENSIONS):
        ability, low, high = own.at(place)
        rows.append(
            {
                "run": name,
                "dimension": dimension,
                "ability": ability,
                "low": low,
                "high": high,
                **changes[place],
                "intercept": _finite(intercepts[_OWN, place]),
                "slope": _finite(slopes[_OWN, place]),
                "n": int(counts[place].sum()),
                "flags": _flags(counts[place], successes[:, place]),
                "items": counts[place].astype(int).tolist(),
                "successes": successes[_OWN, place].tolist(),
                "labelled_by": annotators,
            }
        )
    return rows


def has_baseline(rows: Profile) -> bool:
    return "delta" in rows[0]


def _usable(name: str, items: Items, scores: Floats, method: Method) -> Mask:
    """Which items enter the curves. Those that do not are counted aloud, each under its first reason."""
    guessable = items.unguessability < method.least_ug
    reasons = {
        "not scored": np.isnan(scores).any(axis=0),
        "with a missing level": ~items.has_levels,
        f"with UG below {method.least_ug:g}": guessable,
    }
    kept = np.ones(len(items.demands), dtype=bool)
    left_out = []
    for reason, applies in reasons.items():
        if count := np.count_nonzero(kept & applies):
            left_out.append(f"{count} {reason}")
        kept &= ~applies

    hint = ""
    if guessable.any() and (items.unguessability == unguessability(options=2)).any():
        hint = ". A YES/NO question has UG 50; ask interval problems with question: which"
    if not kept.any():
        raise UserError(f"{name}: no item is left for a profile ({', '.join(left_out)}){hint}")
    is_like_its_baseline = len(scores) > 1 and not reasons["not scored"].any()  # That one has warned already.
    if left_out and not is_like_its_baseline:
        warn(f"{name}: {kept.sum()} items are used, and the rest left out: {', '.join(left_out)}{hint}")
    return kept


def _membership(levels: Floats) -> Floats:
    """[item, bin]: 1 where the item has the bin's level on the bin's dimension, and no higher level on any other."""
    is_highest = levels == levels.max(axis=1, keepdims=True)
    in_bin = is_highest[:, :, None] & (levels[:, :, None] == BINNED_LEVELS)
    return np.asarray(in_bin, dtype=float).reshape(len(levels), -1)


def _bootstrap(membership: Floats, scores: Floats, clusters: Clusters, method: Method) -> Floats:
    """Abilities [model, resample, dimension]. Every model gets the same resamples of whole clusters."""
    rng = np.random.default_rng(method.seed)
    distinct, cluster_of_item = np.unique(clusters, return_inverse=True)
    cluster_count = len(distinct)
    # What one item adds to each bin: to its count, and then to the successes of each model.
    addends = np.concatenate([membership, *(membership * of_model[:, None] for of_model in scores)], axis=1)

    batches = []
    for done in range(0, method.resamples, _RESAMPLES_AT_ONCE):
        size = min(_RESAMPLES_AT_ONCE, method.resamples - done)
        resamples = rng.integers(cluster_count, size=(size, cluster_count))
        times_drawn = np.array([np.bincount(drawn, minlength=cluster_count) for drawn in resamples], dtype=float)
        batches.append(times_drawn[:, cluster_of_item] @ addends)

    totals = np.concatenate(batches).reshape(method.resamples, 1 + len(scores), *_BINS)
    counts, *successes = totals.swapaxes(0, 1)
    return np.array([area(*fit(counts, of_model), method.horizon) for of_model in successes])


def _estimates(values: Floats, resampled: Floats) -> _Estimates:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A dimension may have no data.
        low, high = np.nanquantile(resampled, [0.025, 0.975], axis=0)
    return _Estimates(values, low, high)


def _changes(abilities: Floats, resampled: Floats) -> list[Change]:
    deltas = _estimates(abilities[_OWN] - abilities[_BASE], resampled[_OWN] - resampled[_BASE])
    changes = []
    for place, base_ability in enumerate(abilities[_BASE]):
        delta, low, high = deltas.at(place)
        changes.append(Change(base_ability=_finite(base_ability), delta=delta, delta_low=low, delta_high=high))
    return changes


def _flags(counts: Floats, successes_by_model: Floats) -> list[str]:
    """The ways in which one dimension's data is thin, for the model or for its baseline."""
    if not counts.any():
        return ["no data"]
    flags = []
    if counts.max() < LARGE_BIN:
        flags.append(f"no bin of {LARGE_BIN} items")
    if np.count_nonzero(counts) == 1:
        flags.append("one level only")
    for successes in successes_by_model:
        if np.allclose(counts, successes):
            flags.append("all right")
        if not successes.any():
            flags.append("all wrong")
    return list(dict.fromkeys(flags))


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
