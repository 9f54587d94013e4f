"""A model's ability on each dimension, and the change that training made, with bootstrap intervals."""

from typing import TypedDict

import numpy as np

from tracegym.core.errors import UserError, warn
from tracegym.eval.delean.ability import LARGE_BIN
from tracegym.eval.delean.estimates import FEWEST_ITEMS, Estimator, Method, estimator_for, finite, interval
from tracegym.eval.delean.items import Items
from tracegym.eval.delean.levels import DIMENSIONS, unguessability
from tracegym.eval.statistics.intervals import Floats, Mask


class Ability(TypedDict):
    """A model's ability with its 95% interval. A dimension with too little data has None, which is not 0."""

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
    significant: bool
    """With the rest, as in a `Cell` of the transfer matrix. One of several seeds is not tested on its own."""
    p_value: float
    about: str
    seeds: int
    seed_names: list[str]
    seed_deltas: list[float]
    collapsed: list[str]
    delta_without_collapsed: float
    delta_readable: float
    format_explains: bool
    marks: str


class ProfileRow(Ability, Change):
    """One model on one dimension: a line of `delean profile --json`, and a row of `delean.csv`."""

    n: int
    flags: list[str]
    """The ways in which the data is thin."""
    intercept: float | None
    """Of the characteristic curve. None if there is too little data, or no success."""
    slope: float | None
    labelled_by: list[str]
    items: list[int]
    """At each level from 1 to 5, as are the successes."""
    successes: list[float]


Profile = list[ProfileRow]
"""A row for each of `DIMENSIONS`, in their order."""


def profile(name: str, items: Items, method: Method, base: Items | None = None) -> Profile:
    """With a `base` that has the same items, the rows also have the paired change from it."""
    scores = np.array([items.scores] if base is None else [items.scores, base.scores])
    return profile_of_scores(name, items, scores, _usable(name, items, scores, method), method)


def profile_of_scores(name: str, items: Items, scores: Floats, kept: Mask, method: Method) -> Profile:
    """`scores` has a row for the model, and perhaps one for its baseline. Only the `kept` items count."""
    estimator = estimator_for(items, kept, method)
    own, *others = curves = [estimator.curves(of_model[kept]) for of_model in scores]
    resampled = [estimator.resampled(of_model[kept]) for of_model in scores]
    counts, successes = estimator.counts, np.array([each.successes for each in curves])
    lows, highs = interval(resampled[0])
    changes = [Change() for _ in DIMENSIONS]
    if others:
        changes = _changes(own.abilities, others[0].abilities, resampled[0] - resampled[1])
    annotators = items.annotators_of(kept)
    rows: Profile = []
    for place, dimension in enumerate(DIMENSIONS):
        rows.append(
            {
                "run": name,
                "dimension": dimension,
                "ability": finite(own.abilities[place]),
                "low": finite(lows[place]),
                "high": finite(highs[place]),
                **changes[place],
                "intercept": finite(own.intercepts[place]),
                "slope": finite(own.slopes[place]),
                "n": int(counts[place].sum()),
                "flags": thinness(estimator, place, successes[:, place]),
                "items": counts[place].astype(int).tolist(),
                "successes": own.successes[place].tolist(),
                "labelled_by": annotators,
            }
        )
    return rows


def has_baseline(rows: Profile) -> bool:
    return "delta" in rows[0]


def can_count(items: Items, method: Method) -> Mask:
    """Which items enter the curves, if they were scored."""
    return np.asarray(items.has_levels & (items.unguessability >= method.least_ug))


def counted(items: Items, scores: Floats, method: Method) -> Mask:
    """`scores` has a row for each model that must have scored them."""
    return np.asarray(can_count(items, method) & ~np.isnan(scores).any(axis=0))


def _usable(name: str, items: Items, scores: Floats, method: Method) -> Mask:
    """As `counted`. The items that are left out are counted aloud, each under its first reason."""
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


def _changes(abilities: Floats, base_abilities: Floats, resampled: Floats) -> list[Change]:
    return [
        Change(base_ability=finite(base), delta=finite(own - base), delta_low=finite(low), delta_high=finite(high))
        for own, base, low, high in zip(abilities, base_abilities, *interval(resampled), strict=True)
    ]


def thinness(estimator: Estimator, dimension: int, successes_by_model: Floats) -> list[str]:
    """The ways in which one dimension's data is thin, for the model or for its baseline."""
    counts = estimator.counts[dimension]
    if not counts.any():
        return ["no data"]
    flags = []
    if not estimator.has_enough[dimension]:
        flags.append("too little data")
    elif estimator.draws_on(dimension) < FEWEST_ITEMS:  # The bootstrap's interval is then far too narrow.
        flags.append(f"under {FEWEST_ITEMS} clusters")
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
