"""Read the results behind each row of a comparison, a row at a time. A row is the seeds of one condition."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tracegym.core.errors import UserError
from tracegym.eval.results.baselines import Run, check_alike
from tracegym.eval.results.conditions import by_condition
from tracegym.eval.results.metrics import OWN_MEASURE, has_metric
from tracegym.eval.results.store import Column, read_columns
from tracegym.eval.results.units import SHARE
from tracegym.eval.statistics.collapse import Standing
from tracegym.eval.statistics.pairing import Pairing
from tracegym.eval.statistics.scores import ItemScores, MetricScores, was_asked_for_proof


def merge_seeds(runs: Sequence[Run]) -> dict[str, list[Run]]:
    by_name = {run.name: run for run in runs}
    conditions = by_condition([run.provenance for run in runs])
    return {name: [by_name[provenance["run"]] for provenance in seeds] for name, seeds in conditions.items()}


@dataclass(frozen=True)
class Entrants:
    """Those of a row's seeds that were evaluated on a benchmark, as were their baselines."""

    benchmark: str
    runs: Sequence[Run]
    scores_by_file: Mapping[Path, ItemScores]

    def check_alike(self) -> None:
        if self.runs:
            first, *others = Pairing(self.runs).files
            for path in others:
                columns = self.scores_by_file[first].column, self.scores_by_file[path].column
                check_alike(self.benchmark, (first, path), *columns)

    def standings(self) -> dict[Path, Standing]:
        found = {}
        for path, scores in self.scores_by_file.items():
            is_a_rate = scores.measure.unit == SHARE and scores.measure.higher_is_better
            found[path] = Standing(scores.values if is_a_rate else None, scores.of_readable.share)
        return found

    def were_asked_for_proofs(self) -> bool:
        rows = [
            row for scores in self.scores_by_file.values() for row in scores.column.rows if row["correct"] is not None
        ]
        return bool(rows) and all(map(was_asked_for_proof, rows))

    def on(self, metric: str) -> "Entrants":
        """A file that has no such verdict on this benchmark drops out."""
        if metric == OWN_MEASURE:
            return self
        scores_by_file = {
            path: MetricScores(scores.column, metric, path)
            for path, scores in self.scores_by_file.items()
            if any(has_metric(metric, row) for row in scores.column.rows)
        }
        return replace(self, runs=_present(self.runs, scores_by_file), scores_by_file=scores_by_file)


def _present(seeds: Sequence[Run], scores_by_file: Mapping[Path, ItemScores]) -> list[Run]:
    """A control's seeds count as far as they were evaluated."""
    runs = [run.without_baselines(set(run.baseline) - scores_by_file.keys()) for run in seeds]
    return [run for run in runs if run.path in scores_by_file and run.baseline]


class RowReader:
    """Baselines stay in memory, and each row's runs only for their turn. Each file that is read is shown to `see`."""

    def __init__(self, see: Callable[[Path, Mapping[str, Column]], None] | None = None) -> None:
        self._see = see
        self._baselines: dict[Path, dict[str, ItemScores]] = {}

    def baseline(self, path: Path) -> dict[str, ItemScores]:
        if path not in self._baselines:
            self._baselines[path] = self._read(path)
        return self._baselines[path]

    def entrants(self, seeds: Sequence[Run], *, checked: bool = True) -> Iterator[Entrants]:
        """For each benchmark of any seed. It has no runs if their baselines lack the benchmark.

        If they are `checked`, results that cannot be compared are refused.
        """
        loaded = {path: self.baseline(path) for run in seeds for path in run.baseline}
        loaded |= {run.path: self._baselines.get(run.path) or self._read(run.path) for run in seeds}
        for benchmark in dict.fromkeys(benchmark for run in seeds for benchmark in loaded[run.path]):
            scores_by_file = {path: each[benchmark] for path, each in loaded.items() if benchmark in each}
            entrants = Entrants(benchmark, _present(seeds, scores_by_file), scores_by_file)
            if checked:
                entrants.check_alike()
            yield entrants

    def _read(self, path: Path) -> dict[str, ItemScores]:
        columns = read_columns(path)
        if not columns:
            raise UserError(f"{path} has no results")
        if self._see:
            self._see(path, columns)
        return {benchmark: ItemScores(column) for benchmark, column in columns.items()}
