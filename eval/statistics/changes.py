"""The change between two models' scores on the same items: its interval and its test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from tracegym.eval.results.units import SHARE, Measure
from tracegym.eval.statistics.intervals import Clusters, Floats, cluster_totals, critical_t, variance_of_mean
from tracegym.eval.statistics.moderation import Moderated, Variance

_ROUNDING_ERROR = 1e-12
_RIGHT_OR_WRONG = Measure()
_LOG_PRECISIONS = np.linspace(-20, 4, 97)
"""The points over which a variance is integrated, in units of its estimate's error."""


@dataclass(frozen=True)
class Seeds:
    """The seeds of one side of a change."""

    means: Floats
    reply_variance: float
    """The variance of their mean that comes from their disagreeing on single items."""
    resolution: float
    """A variance too small to be told from 0."""
    greatest_variance: float = math.inf
    """Shares from 0 to 1 can vary by no more than a quarter."""

    @property
    def variance(self) -> Variance:
        """Of one seed."""
        return Variance(float(self.means.var(ddof=1)), degrees=len(self.means) - 1)


def reply_variance_of(sides: Sequence[Seeds]) -> float:
    return sum(side.reply_variance for side in sides)


@dataclass(frozen=True)
class Change:
    """A mean change, and the noise in it. Seeds add their spread, so the claim is then about the training recipe."""

    delta: float
    centre: float
    """Of the interval."""
    items: Variance
    """What comes from the choice of items, less the seeds' `reply_variance`, which would otherwise count twice."""
    p_of_items: float
    """The test of these very adapters."""
    sides: Sequence[Seeds] = ()
    """Those that have several seeds."""
    limit: float = math.inf
    """No change can be larger."""

    @property
    def low(self) -> float:
        return max(min(self.centre - self._half_width(), self.delta), -self.limit)

    @property
    def high(self) -> float:
        return min(max(self.centre + self._half_width(), self.delta), self.limit)

    @property
    def is_clear(self) -> bool:
        """Whether its own 95% interval leaves out 0."""
        return self.delta != 0 and abs(self.centre) > self._half_width()

    @property
    def p_value(self) -> float:
        """From its own seeds alone."""
        return self.p_given([None] * len(self.sides))

    def _half_width(self) -> float:
        """Seeds whose means agree by luck do not take away the noise of the items on which they disagree."""
        if self.items.degrees == 0:  # One cluster says nothing of how others would differ.
            return math.inf
        of_these_adapters = self.items.value + reply_variance_of(self.sides)
        return max(critical_t(self.items.degrees) * math.sqrt(of_these_adapters), self._half_width_over_seeds())

    def _half_width_over_seeds(self) -> float:
        """Satterthwaite's interval for the items' variance plus the seeds'.

        A few seeds that agree by luck would claim too many degrees, so in that count their variance is doubled.
        In simulation with three seeds, this lifts the worst coverage from 92% to 94%.
        """
        seeds = [_of_mean(side.variance, side) for side in self.sides]
        counted = [self.items, *(replace(each, value=2 * each.value) for each in seeds)]
        if not (total := sum(each.value for each in counted)):
            return 0.0
        degrees = 1 / sum((each.value / total) ** 2 / each.degrees for each in counted)
        return critical_t(degrees) * math.sqrt(sum(each.value for each in [self.items, *seeds]))

    def p_given(self, moderated: Sequence[Moderated | None]) -> float:
        """For each side, what the matrix knows of its seeds, or None to go by those alone."""
        if not self.sides:
            return self.p_of_items
        pairs = list(zip(self.sides, moderated, strict=True))
        whole = _sum([_of_mean(known.whole if known else side.variance, side) for side, known in pairs])
        least = reply_variance_of(self.sides)
        p_values = [self.p_of_items, self._behrens_fisher_p(0, whole, least)]
        if common := [_of_mean(known.common, side) for side, known in pairs if known]:
            part = _sum(common)
            p_values.append(self._behrens_fisher_p(max(whole.value - part.value, 0), part, 0))
        return max(p_values)

    def _behrens_fisher_p(self, known: float, estimated: Variance, least: float) -> float:
        """The tail beyond `delta`, averaged over what the `estimated` variance may truly be.

        This keeps its level far into the tail, where Satterthwaite's rule does not with few seeds.
        """
        shape = estimated.degrees / 2
        logs = _LOG_PRECISIONS / math.sqrt(max(shape, 1))
        variances = estimated.value * np.exp(-logs)
        greatest = max(sum(side.greatest_variance / len(side.means) for side in self.sides), estimated.value)
        weights = np.exp(shape * (logs - np.expm1(logs))) * (variances <= greatest)
        errors = np.sqrt(self.items.value + known + np.maximum(variances, least))
        tails = special.stdtr(max(self.items.degrees, 1), -abs(self.delta) / np.maximum(errors, _ROUNDING_ERROR))
        return float(2 * tails @ weights / weights.sum())


def _of_mean(of_one: Variance, side: Seeds) -> Variance:
    return Variance(of_one.value / len(side.means), of_one.degrees)


def _sum(parts: Sequence[Variance]) -> Variance:
    """Moderated variances have their prior in common, so their errors add up, and not the squares of those."""
    total = sum(part.value for part in parts)
    error = sum(part.value / math.sqrt(part.degrees) for part in parts)
    return Variance(total, (total / error) ** 2 if error else 1)


def paired_change(
    trained: Floats, base: Floats, clusters: Clusters, copies: float = 1, measure: Measure = _RIGHT_OR_WRONG
) -> Change:
    """The change in mean score. Each array has a row for each seed, and a column for each item.

    `copies` is the mean number of items that have one prompt.
    """
    changes = trained.mean(axis=0) - base.mean(axis=0)
    sides = [_seeds(side, clusters, measure) for side in (trained, base) if len(side) > 1]
    counted_twice = reply_variance_of(sides)

    # Agresti and Min's half an item each way keeps the interval honest when few items flip, or none. Where prompts
    # repeat, that is half a prompt with all its copies.
    flip = _size_of_a_flip(trained - base.mean(axis=0), measure)
    size = len(changes) + (2 * copies if flip else 0)
    centre = float(changes.sum() / size)
    totals = cluster_totals(changes - centre, clusters)
    degrees = len(totals) - 1
    observed = float(totals @ totals) * len(totals) / max(degrees, 1)
    added = (flip * copies) ** 2 / len(trained)
    return Change(
        delta=float(changes.mean()),
        centre=centre,
        items=Variance(max((observed + added) / size**2 - counted_twice, added / size**2), degrees),
        p_of_items=sign_flip_p(cluster_totals(changes, clusters)),
        sides=sides,
        limit=1.0 if measure.unit == SHARE else math.inf,
    )


def _size_of_a_flip(changes: Floats, measure: Measure) -> float:
    """A share of probability moves a little on every item, and a whole flip would drown that."""
    if measure.unit != SHARE:
        return 0.0
    largest = float(np.abs(changes).max())
    return largest if measure.is_score and largest > _ROUNDING_ERROR else 1.0


def _seeds(scores: Floats, clusters: Clusters, measure: Measure) -> Seeds:
    count, items = scores.shape
    departures = scores - scores.mean(axis=0)
    reply_variance = sum(variance_of_mean(seed, clusters) for seed in departures) / count / (count - 1)
    greatest = math.inf
    if measure.unit == SHARE:
        greatest = 1.0 if scores.min() < 0 else 0.25  # Changes from -1 to 1, or shares.
    return Seeds(scores.mean(axis=1), reply_variance, float(np.abs(departures).max() / items) ** 2, greatest)


def sign_flip_p(totals: Floats) -> float:
    """With no change, each cluster is as likely to gain as to lose. For single items this is McNemar's exact test."""
    moved = totals[np.abs(totals) > _ROUNDING_ERROR]
    if not len(moved):
        return 1.0
    sizes = np.abs(moved)
    if np.ptp(sizes) < _ROUNDING_ERROR:
        fewer = min(int((moved > 0).sum()), int((moved < 0).sum()))
        return min(1.0, 2 * float(special.bdtr(fewer, len(moved), 0.5)))
    # Moves of unequal sizes take the normal approximation, with a correction for continuity.
    corrected = max(abs(moved.sum()) - sizes.min(), 0.0)
    approximate = 2 * float(special.ndtr(-corrected / math.sqrt(moved @ moved)))
    all_one_way = 2.0 ** (1 - len(moved))
    return max(approximate, all_one_way)
