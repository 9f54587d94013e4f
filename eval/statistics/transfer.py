"""The transfer matrix: for each run and benchmark, the change from the baseline, paired by item."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tracegym.core.progress import progress
from tracegym.eval.results.baselines import Run, pair_runs
from tracegym.eval.results.metrics import OWN_MEASURE, lacking, metric_name
from tracegym.eval.results.store import Column
from tracegym.eval.results.training_tasks import distance
from tracegym.eval.statistics.collapse import by_file, collapsed_seeds
from tracegym.eval.statistics.comparison import Comparison
from tracegym.eval.statistics.hypotheses import NO_HYPOTHESES, Hypotheses
from tracegym.eval.statistics.rows import Entrants, RowReader, merge_seeds
from tracegym.eval.statistics.significance import Finding, judge
from tracegym.eval.statistics.table_free import table_free
from tracegym.eval.statistics.tables import Cell


@dataclass(frozen=True)
class Matrix:
    metric: str
    rows: dict[str, list[Run]]
    """The seeds of each row. Contrasts come last, and their baseline is the control's seeds."""
    benchmarks: list[str]
    cells: dict[tuple[str, str], Cell]
    """By row and benchmark. Every pair has one, row by row."""
    collapsed: dict[str, str]
    """By name, the runs that stopped themselves, or whose results show that they collapsed, with what happened."""

    @classmethod
    def of(
        cls,
        metric: str,
        rows: dict[str, list[Run]],
        benchmarks: Sequence[str],
        findings: Sequence[Finding],
        collapsed: dict[str, str],
    ) -> "Matrix":
        """The cells are tested together, and those that have no finding are blank."""
        judge(findings)
        cells = {(name, benchmark): Cell(run=name, benchmark=benchmark) for name in rows for benchmark in benchmarks}
        cells |= {(each.cell["run"], each.cell["benchmark"]): each.cell for each in findings}
        return cls(metric, rows, list(benchmarks), cells, collapsed)

    @property
    def runs(self) -> list[str]:
        """The names of the rows."""
        return list(self.rows)

    @property
    def seeds(self) -> dict[str, list[str]]:
        """The names of the runs in each row."""
        return {name: [run.name for run in seeds] for name, seeds in self.rows.items()}

    @property
    def measured(self) -> list[Cell]:
        """The cells that are not blank."""
        return [cell for cell in self.cells.values() if "delta" in cell]


class Observer(Protocol):
    """It is shown what a matrix is made from, and so need not read the files again."""

    def see_rows(self, rows: Mapping[str, Sequence[Run]]) -> None:
        """This comes first."""

    def see_file(self, path: Path, columns: Mapping[str, Column]) -> None: ...


def transfer(
    base: Sequence[Path],
    files: Sequence[Path],
    *,
    metric: str = OWN_MEASURE,
    each_run: bool = False,
    against_base: bool = False,
    hypotheses: Hypotheses = NO_HYPOTHESES,
    observer: Observer | None = None,
) -> Matrix:
    draft = _Draft(metric)
    _compare([draft], pair_runs(base, files, skip_warm_starts=against_base), hypotheses, each_run, observer)
    if without := draft.files_without_verdicts():
        raise lacking(metric, without[0])
    return draft.matrix(hypotheses)


def transfers(
    base: Sequence[Path], files: Sequence[Path], metrics: Sequence[str], *, hypotheses: Hypotheses = NO_HYPOTHESES
) -> list[Matrix]:
    """From one reading of the files. A metric that some file has no verdict for gives no matrix."""
    drafts = [_Draft(metric) for metric in metrics]
    _compare(drafts, pair_runs(base, files), hypotheses)
    return [draft.matrix(hypotheses) for draft in drafts if not draft.files_without_verdicts()]


@dataclass
class _Draft:
    """A matrix whose rows are being read."""

    metric: str
    rows: dict[str, list[Run]] = field(default_factory=dict)
    collapsed: dict[str, str] = field(default_factory=dict)
    asked: dict[str, None] = field(default_factory=dict)
    """All the benchmarks, in order, whether or not they have this metric."""
    benchmarks: set[str] = field(default_factory=set)
    files: set[Path] = field(default_factory=set)
    """Those that have this metric on some benchmark."""
    findings: list[Finding] = field(default_factory=list)

    def note(self, entrants: Entrants) -> Entrants:
        """Return them on this metric."""
        self.asked[entrants.benchmark] = None
        entrants = entrants.on(self.metric)
        self.files |= entrants.scores_by_file.keys()
        if entrants.scores_by_file:
            self.benchmarks.add(entrants.benchmark)
        return entrants

    def add(self, name: str, row: Iterable[Entrants], collapsed: dict[Path, str], *, is_contrast: bool) -> None:
        for entrants in map(self.note, row):
            if not entrants.runs:
                continue
            entrants.check_alike()
            comparison = Comparison(entrants.benchmark, entrants.runs, entrants.scores_by_file)
            finding = comparison.finding(name, collapsed)
            _add_context(finding.cell, comparison, entrants.runs[0], self.metric)
            finding.cell["contrast"] = is_contrast
            self.findings.append(finding)

    def files_without_verdicts(self) -> list[Path]:
        runs = [run for seeds in self.rows.values() for run in seeds]
        return [path for run in runs for path in (*run.baseline, run.path) if path not in self.files]

    def matrix(self, hypotheses: Hypotheses) -> Matrix:
        primary = hypotheses.primary_among(self.asked)
        for finding in self.findings:
            finding.cell["primary"] = finding.cell["benchmark"] in primary
        benchmarks = [name for name in self.asked if name in self.benchmarks]
        return Matrix.of(self.metric, self.rows, benchmarks, self.findings, self.collapsed)


def _compare(
    drafts: Sequence[_Draft],
    runs: Sequence[Run],
    hypotheses: Hypotheses,
    each_run: bool = False,
    observer: Observer | None = None,
) -> None:
    arms = {run.name: [run] for run in runs} if each_run else merge_seeds(runs)
    rows = arms | hypotheses.contrast_rows(arms)
    if observer:
        observer.see_rows(rows)
    reader = RowReader(observer.see_file if observer else None)
    collapsed: dict[str, str] = {}
    for draft in drafts:
        draft.rows, draft.collapsed = rows, collapsed
        for path in dict.fromkeys(path for run in runs for path in run.baseline):
            for benchmark, scores in reader.baseline(path).items():
                draft.note(Entrants(benchmark, [], {path: scores}))
    for name, seeds in progress(rows.items(), desc="transfer", unit=" rows", delay=2, leave=False):
        row = list(reader.entrants(seeds, checked=False))
        if name in arms:
            collapsed.update(collapsed_seeds(seeds, {each.benchmark: each.standings() for each in row}))
        for draft in drafts:
            draft.add(name, row, by_file(collapsed, runs), is_contrast=name not in arms)


def _add_context(cell: Cell, comparison: Comparison, run: Run, metric: str) -> None:
    cell["metric"] = metric_name(metric, comparison.measure)
    if metric == "proved":
        best = table_free(comparison.items())
        cell["table_free_proved"] = best["table_free_proved"]
        cell["table_free_policy"] = best["table_free_policy"]
    if "trained_tasks" in run.provenance:
        families = {item["task"] for item in comparison.items() if "task" in item}
        cell["distance"] = distance(run.provenance["trained_tasks"], comparison.benchmark, families)
