"""One cell of the transfer matrix: the seeds of a condition against their baselines, on one benchmark."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tracegym.core.tables import read_mark
from tracegym.eval.results.baselines import Run, check_alike
from tracegym.eval.results.conditions import condition_name
from tracegym.eval.results.metrics import mark
from tracegym.eval.results.records import Provenance, Result
from tracegym.eval.statistics.changes import Change, paired_change
from tracegym.eval.statistics.draws import find_draws
from tracegym.eval.statistics.intervals import Floats
from tracegym.eval.statistics.scores import ItemScores
from tracegym.eval.statistics.tables import Cell

_Rate = Literal["base_parse_rate", "parse_rate", "base_truncation_rate", "truncation_rate"]


@dataclass(frozen=True)
class Flip:
    """An item on which one run's score differs from its baseline's."""

    run: str
    id: str
    gained: bool
    shown: tuple[Result, Result] | None
    """The baseline's result and the run's, for as many flips as the page has room for."""


class Comparison:
    """It counts only the items that were scored in every file."""

    def __init__(self, benchmark: str, runs: Sequence[Run], scores_by_file: Mapping[Path, ItemScores]) -> None:
        self.benchmark = benchmark
        self._runs = runs
        self._scores_by_file = scores_by_file
        self._baselines = list(dict.fromkeys(path for run in runs for path in run.baseline))
        self._baseline_names = list(dict.fromkeys(run.baseline_name for run in runs))

        reference = scores_by_file[self._baselines[0]]
        scores = {path: self._aligned_scores(path) for path in [*self._baselines, *(run.path for run in runs)]}
        is_unscored = np.isnan(list(scores.values()))
        scored = np.asarray(~is_unscored.any(axis=0))
        self._ids = [id for id, kept in zip(reference.column.replies, scored.tolist(), strict=True) if kept]
        self._unscored = len(scored) - len(self._ids)
        self._unscored_unevenly = self._unscored - int(is_unscored.all(axis=0).sum())
        self._draws = find_draws([[scores_by_file[path].column.replies[id][0] for path in scores] for id in self._ids])

        def table(paths: Sequence[Path]) -> Floats:
            return np.array([scores[path] for path in paths])

        # Each of these has a row for each seed, and a column for each scored item.
        self._shared_base = table(self._baselines)[:, scored]
        self._trained = table([run.path for run in runs])[:, scored]
        self._own_base = np.array([table(run.baseline).mean(axis=0) for run in runs])[:, scored]

    def _aligned_scores(self, path: Path) -> Floats:
        """A file's scores, in the order of the first baseline's items."""
        first = self._baselines[0]
        reference, scores = self._scores_by_file[first], self._scores_by_file[path]
        if path == first:
            return scores.values
        check_alike(self.benchmark, (first, path), reference.column, scores.column)
        places = {id: place for place, id in enumerate(scores.column.replies)}
        return scores.values[[places[id] for id in reference.column.replies]]

    def cell(self, name: str) -> Cell:
        """All but its significance, which depends on the other cells."""
        cell = Cell(
            run=name,
            benchmark=self.benchmark,
            n=len(self._ids),
            unscored=self._unscored,
            unscored_unevenly=self._unscored_unevenly,
            distinct=self._draws.distinct,
            seeds=len(self._runs),
            baseline=condition_name([Provenance(run=each) for each in self._baseline_names]),
        )
        if not self._ids:
            return cell
        change = self._change(np.ones(len(self._ids), dtype=bool))
        cell["base"] = float(self._own_base.mean())
        cell["trained"] = float(self._trained.mean())
        cell["delta"] = change.delta
        cell["low"] = change.low
        cell["high"] = change.high
        cell["p_value"] = change.p_value
        if (seen := self._trained_on()).any():  # The items that no model met must show the change too.
            cell["trained_on"] = int(seen.sum())
            unseen = None if seen.all() else self._change(~seen)
            agrees = unseen is not None and unseen.delta * change.delta > 0
            cell["p_value"] = max(change.p_value, unseen.p_value) if unseen and agrees else 1.0
        cell["gained"] = int((self._trained > self._own_base).sum())
        cell["lost"] = int((self._trained < self._own_base).sum())
        self._add_rates(cell)
        return cell

    def items(self) -> list[Result]:
        """A result for each item that counts."""
        replies = self._scores_by_file[self._baselines[0]].column.replies
        return [replies[id][0] for id in self._ids]

    def _trained_on(self) -> NDArray[np.bool_]:
        """For each item, whether any of the models met it in training."""
        columns = [self._scores_by_file[path].column for path in (*self._baselines, *(run.path for run in self._runs))]
        marked = [column for column in columns if any("trained_on" in row for row in column.rows)]
        return np.array([any(read_mark(each.replies[id][0].get("trained_on")) for each in marked) for id in self._ids])

    def _change(self, items: NDArray[np.bool_]) -> Change:
        _, clusters = np.unique(self._draws.clusters[items], return_inverse=True)
        copies = len(self._ids) / self._draws.distinct
        trained = self._trained[:, items]
        if len(self._baseline_names) == 1:
            return paired_change(trained, self._shared_base[:, items], clusters, copies)
        # Each seed had a warm start of its own, so seeds are paired too.
        return paired_change(trained - self._own_base[:, items], np.zeros_like(trained[:1]), clusters, copies)

    def _add_rates(self, cell: Cell) -> None:
        """A rate is given only if every file behind it has one."""
        before = [self._scores_by_file[path] for path in self._baselines]
        after = [self._scores_by_file[run.path] for run in self._runs]
        rates: dict[_Rate, list[float | None]] = {
            "base_parse_rate": [scores.parse_rate for scores in before],
            "base_truncation_rate": [scores.truncation_rate for scores in before],
            "parse_rate": [scores.parse_rate for scores in after],
            "truncation_rate": [scores.truncation_rate for scores in after],
        }
        for name, values in rates.items():
            known = [value for value in values if value is not None]
            if len(known) == len(values):
                cell[name] = statistics.fmean(known)

    def flips(self, with_text: int) -> list[Flip]:
        """Each run's gains and then its losses. The first `with_text` of each come with their replies."""
        flips: list[Flip] = []
        for run, changes in zip(self._runs, self._trained - self._own_base, strict=True):
            flips += self._flips(run, changes > 0, with_text, gained=True)
            flips += self._flips(run, changes < 0, with_text, gained=False)
        return flips

    def _flips(self, run: Run, flipped: NDArray[np.bool_], with_text: int, *, gained: bool) -> Iterator[Flip]:
        for count, place in enumerate(np.flatnonzero(flipped).tolist()):
            id = self._ids[place]
            shown = self._clearest_replies(run, id, gained=gained) if count < with_text else None
            yield Flip(run.name, id, gained, shown)

    def _clearest_replies(self, run: Run, id: str, *, gained: bool) -> tuple[Result, Result]:
        """Of several replies to an item, the baseline's and the run's that lie furthest apart."""
        before = self._scores_by_file[run.baseline[0]].column.replies[id]
        after = self._scores_by_file[run.path].column.replies[id]
        if gained:
            return min(before, key=_score), max(after, key=_score)
        return max(before, key=_score), min(after, key=_score)


def _score(row: Result) -> float:
    return mark("accuracy", row)
