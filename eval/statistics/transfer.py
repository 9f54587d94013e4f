"""The transfer matrix: for each run and benchmark, the change from the baseline, paired by item."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tracegym.core.progress import progress
from tracegym.eval.results.baselines import Run, pair_runs
from tracegym.eval.results.training_tasks import distance
from tracegym.eval.statistics.changes import holm
from tracegym.eval.statistics.comparison import Comparison, Flip
from tracegym.eval.statistics.rows import RowReader, merge_seeds
from tracegym.eval.statistics.table_free import table_free
from tracegym.eval.statistics.tables import Cell

_FLIPS_WITH_TEXT = 6000  # In the whole matrix. The page has to open in a browser.
_FEWEST_WITH_TEXT = 3  # For each run, benchmark and direction.


@dataclass(frozen=True)
class Matrix:
    metric: str
    runs: list[str]
    benchmarks: list[str]
    cells: dict[tuple[str, str], Cell]
    """By run and benchmark. Every pair has one, row by row."""
    flips: dict[tuple[str, str], list[Flip]]
    seeds: dict[str, list[str]]
    """The names of the runs in each row."""
    failures: dict[str, str] = field(default_factory=dict)
    """By name, the runs that stopped themselves: when, and why."""

    @property
    def measured(self) -> list[Cell]:
        """The cells that are not blank."""
        return [cell for cell in self.cells.values() if "delta" in cell]


def transfer(
    base: Sequence[Path],
    files: Sequence[Path],
    *,
    metric: str = "accuracy",
    each_run: bool = False,
    against_base: bool = False,
) -> Matrix:
    runs = pair_runs(base, files, skip_warm_starts=against_base)
    rows = {run.name: [run] for run in runs} if each_run else merge_seeds(runs)
    reader = RowReader(metric)
    benchmarks = list(reader.baseline(base[0]))
    with_text = max(_FEWEST_WITH_TEXT, _FLIPS_WITH_TEXT // (2 * len(runs) * len(benchmarks)))
    failures = {run.name: run.provenance["training_failure"] for run in runs if "training_failure" in run.provenance}
    cells = {}
    flips = {}
    for name, seeds in progress(rows.items(), desc="transfer", unit=" rows", delay=2, leave=False):
        for entrants in reader.entrants(seeds):
            benchmark = entrants.benchmark
            if benchmark not in benchmarks:
                benchmarks.append(benchmark)
            if entrants.runs:
                comparison = Comparison(benchmark, entrants.runs, entrants.scores_by_file)
                cells[name, benchmark] = _cell(name, comparison, seeds[0], metric)
                cells[name, benchmark]["failed_seeds"] = sum(run.name in failures for run in entrants.runs)
                flips[name, benchmark] = comparison.flips(with_text)

    blank = {(name, benchmark): Cell(run=name, benchmark=benchmark) for name in rows for benchmark in benchmarks}
    seeds_of_rows = {name: [run.name for run in seeds] for name, seeds in rows.items()}
    matrix = Matrix(metric, list(rows), benchmarks, blank | cells, flips, seeds_of_rows, failures)
    _test_together(matrix)
    return matrix


def _cell(name: str, comparison: Comparison, run: Run, metric: str) -> Cell:
    cell = comparison.cell(name)
    if metric == "proved":
        best = table_free(comparison.items())
        cell["table_free_proved"] = best["table_free_proved"]
        cell["table_free_policy"] = best["table_free_policy"]
    if "trained_tasks" in run.provenance:
        families = {item["task"] for item in comparison.items() if "task" in item}
        cell["distance"] = distance(run.provenance["trained_tasks"], comparison.benchmark, families)
    return cell


def _test_together(matrix: Matrix) -> None:
    """A cell is significant if it passes Holm's correction, and its own interval agrees."""
    cells = matrix.measured
    for cell, passed in zip(cells, holm([cell["p_value"] for cell in cells]), strict=True):
        cell["significant"] = passed and (cell["low"] > 0 or cell["high"] < 0)
        cell["metric"] = matrix.metric
