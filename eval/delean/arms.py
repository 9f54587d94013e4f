"""The change in ability of one row of a comparison: the seeds of a recipe, against their baselines or a control."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy import special

from tracegym.eval.delean.estimates import Estimator, Method, estimator_for, interval, leads_on
from tracegym.eval.delean.items import Items
from tracegym.eval.delean.levels import DIMENSIONS
from tracegym.eval.delean.profile import Profile, can_count, counted, profile_of_scores, thinness
from tracegym.eval.results.baselines import Run
from tracegym.eval.statistics.changes import Change, Seeds, reply_variance_of, sign_flip_p
from tracegym.eval.statistics.collapse import Standing
from tracegym.eval.statistics.intervals import Floats, cluster_totals, critical_t
from tracegym.eval.statistics.moderation import Variance
from tracegym.eval.statistics.pairing import Pairing
from tracegym.eval.statistics.readable import Readable, format_explains, on_both_sides
from tracegym.eval.statistics.significance import Finding
from tracegym.eval.statistics.tables import Cell

UNIT = "levels"
_KNOWN = 1e9
"""The degrees of freedom of a variance that comes from the bootstrap."""
_TINY = 1e-12
_RESOLUTION = 0.01
"""Of the variance that single replies give to a seed."""


def standings(items_by_file: Mapping[Path, Items]) -> dict[str, dict[Path, Standing]]:
    """By benchmark and file."""
    found: dict[str, dict[Path, Standing]] = {}
    for path, items in items_by_file.items():
        names = np.array(items.benchmarks)
        for name in dict.fromkeys(items.benchmarks):
            standing = Standing(items.scores[names == name], items.of_readable.share[names == name])
            found.setdefault(name or "all items", {})[path] = standing
    return found


class Arm:
    """It counts only the items that count in every file."""

    def __init__(self, runs: Sequence[Run], items_by_file: Mapping[Path, Items], method: Method) -> None:
        self._pairing = Pairing(runs)
        self._method = method
        self._reference = items_by_file[self._pairing.baselines[0]]
        items = {path: items_by_file[path].aligned_with(self._reference, path) for path in self._pairing.files}
        scores = np.array([each.scores for each in items.values()])
        self._kept = counted(self._reference, scores, method)
        self._unscored = np.isnan(scores) & can_count(self._reference, method)
        self._scores = {path: each.scores[self._kept] for path, each in items.items()}
        self._readable = {path: each.of_readable.at(self._kept) for path, each in items.items()}

    @property
    def has_items(self) -> bool:
        return bool(self._kept.any())

    def findings(self, name: str, metric: str, collapsed: dict[Path, str]) -> list[Finding]:
        """One for each dimension that has enough data."""
        estimator, pairing = self._estimator, self._pairing
        trained = self._abilities([run.path for run in pairing.runs])[:, 0]
        base = self._own_baselines(pairing)[:, 0]
        readable, readable_part = self._readable_changes()
        successes = np.array([estimator.curves(scores).successes for scores in self._scores.values()])
        findings = []
        for place in np.flatnonzero(estimator.has_enough).tolist():
            change = self._change(place, pairing)
            cell = pairing.cell(name, DIMENSIONS[place]) | Cell(
                run=name,
                benchmark=DIMENSIONS[place],
                n=int(estimator.counts[place].sum()),
                base=float(base[:, place].mean()),
                trained=float(trained[:, place].mean()),
                delta=change.delta,
                low=change.low,
                high=change.high,
                seed_deltas=(trained - base)[:, place].tolist(),
                readable=float(self._on_both_sides()[:, estimator.items_of(place)].mean()),
                format_explains=format_explains(change.delta, float(readable_part[place])),
                metric=metric,
                unit=UNIT,
                higher_is_better=True,
            )
            cell["unscored"], cell["unscored_unevenly"] = self._unscored_on(place)
            if np.isfinite(readable[place]):
                cell["delta_readable"] = float(readable[place])
            if thin := thinness(estimator, place, successes[:, place]):
                cell["thin"] = thin
            claims = [pairing.claim(change, DIMENSIONS[place], collapsed)]
            findings.append(pairing.finding(cell, claims, collapsed, partial(self._change, place)))
        return findings

    def profile(self, name: str) -> Profile:
        """An ability is the mean of the seeds'. The curve is fitted to their mean successes."""
        paths = [run.path for run in self._pairing.runs]
        scores = np.zeros((1, len(self._kept)))
        scores[0, self._kept] = np.mean([self._scores[path] for path in paths], axis=0)
        rows = profile_of_scores(name, self._reference, scores, self._kept, self._method)
        abilities = self._abilities(paths)
        for place in np.flatnonzero(self._estimator.has_enough).tolist():
            mean = _change(abilities[..., place], np.zeros_like(abilities[:1, :, place]), 1.0)
            rows[place]["ability"] = mean.delta
            rows[place]["low"], rows[place]["high"] = max(mean.low, 0.0), min(mean.high, self._method.horizon)
        return rows

    @cached_property
    def _estimator(self) -> Estimator:
        return estimator_for(self._reference, self._kept, self._method)

    @cached_property
    def _abilities_by_file(self) -> dict[Path, Floats]:
        """Each has a row for the items as they are, and then one for each resample."""
        estimator = self._estimator
        return {
            path: np.vstack([estimator.curves(scores).abilities, estimator.resampled(scores)])
            for path, scores in self._scores.items()
        }

    def _abilities(self, paths: Sequence[Path]) -> Floats:
        return np.array([self._abilities_by_file[path] for path in paths])

    def _own_baselines(self, pairing: Pairing) -> Floats:
        return np.array([self._abilities(run.baseline).mean(axis=0) for run in pairing.runs])

    def _change(self, dimension: int, pairing: Pairing) -> Change:
        trained = self._abilities([run.path for run in pairing.runs])
        if pairing.shares_baseline:
            base = self._abilities(pairing.baselines)
        else:
            trained, base = trained - self._own_baselines(pairing), np.zeros_like(trained[:1])
        moves = np.mean([self._scores[run.path] - self._base_scores(run) for run in pairing.runs], axis=0)
        items = self._estimator.items_of(dimension)
        p_of_flips = sign_flip_p(cluster_totals(moves[items], self._estimator.clusters[items]))
        return _change(trained[..., dimension], base[..., dimension], p_of_flips)

    def _base_scores(self, run: Run) -> Floats:
        return np.asarray(np.mean([self._scores[path] for path in run.baseline], axis=0))

    def _sides(self) -> tuple[Readable, Readable]:
        """Each has a row for each seed."""
        runs = self._pairing.runs
        base = [Readable.stacked([self._readable[path] for path in run.baseline]).pooled() for run in runs]
        return Readable.stacked([self._readable[run.path] for run in runs]), Readable.stacked(base)

    def _on_both_sides(self) -> Floats:
        return on_both_sides(*self._sides())

    def _readable_changes(self) -> tuple[Floats, Floats]:
        """For each dimension: the change on the readable items, and on all if the others had not changed."""
        trained, base = self._sides()
        curves = self._estimator.curves
        among, parts = [], []
        for seed, (run, shares) in enumerate(zip(self._pairing.runs, on_both_sides(trained, base), strict=True)):
            after, before = trained.scores[seed], base.scores[seed]
            among.append(curves(after, shares > 0).abilities - curves(before, shares > 0).abilities)
            own = self._scores[run.path]
            part = curves(own).abilities - curves(np.clip(own - shares * (after - before), 0, 1)).abilities
            # A control's ability is the mean of its seeds', which is not quite that of their mean scores.
            offset = curves(self._base_scores(run)).abilities - self._abilities(run.baseline)[:, 0].mean(axis=0)
            parts.append(part + offset)
        # A seed counts by how many of its items are readable, as in the transfer matrix.
        members = np.array([self._estimator.items_of(place) for place in range(len(DIMENSIONS))], dtype=float)
        weights = np.isfinite(among) * ((on_both_sides(trained, base) > 0) @ members.T)
        totals = (np.nan_to_num(among) * weights).sum(axis=0)
        on_readable = np.where(weights.any(axis=0), totals / np.maximum(weights.sum(axis=0), 1), np.nan)
        return on_readable, np.mean(parts, axis=0)

    def _unscored_on(self, dimension: int) -> tuple[int, int]:
        """How many of its items some file did not score, and how many of those another did."""
        unscored = self._unscored[:, leads_on(self._reference.levels)[:, dimension]]
        return int(unscored.any(axis=0).sum()), int((unscored.any(axis=0) & ~unscored.all(axis=0)).sum())


def _change(trained: Floats, base: Floats, p_of_flips: float) -> Change:
    """Each array has a row for each seed: its ability, and then that in each resample.

    With no seeds to merge, the interval is the bootstrap's own.
    """
    changes = trained.mean(axis=0) - base.mean(axis=0)
    delta = float(changes[0])
    low, high = map(float, interval(changes[1:]))
    error = (high - low) / 2 / critical_t(_KNOWN)
    sides = [_seeds(side) for side in (trained, base) if len(side) > 1]
    variance = max(error**2 - reply_variance_of(sides), 0)
    centre = (low + high) / 2
    p_value = 2 * float(special.ndtr(-min(abs(delta), abs(centre)) / max(error, _TINY)))
    return Change(delta, centre, Variance(variance, _KNOWN), max(p_value, p_of_flips), sides)


def _seeds(abilities: Floats) -> Seeds:
    count = len(abilities)
    departures = (abilities - abilities.mean(axis=0))[:, 1:]
    of_one = float(np.nanvar(departures, axis=1).sum()) / (count - 1)
    return Seeds(abilities[:, 0], of_one / count, _RESOLUTION * of_one)
