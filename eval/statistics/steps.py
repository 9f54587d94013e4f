"""Each benchmark's change from the baseline, at each step of training that was evaluated."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from tracegym.core.progress import progress
from tracegym.eval.results.baselines import Run, pair_runs
from tracegym.eval.results.metrics import OWN_MEASURE, metric_name
from tracegym.eval.results.store import results_by_step
from tracegym.eval.statistics.comparison import Comparison
from tracegym.eval.statistics.rows import Entrants, RowReader, merge_seeds
from tracegym.eval.statistics.tables import PairedChange, figures_of


class _Place(TypedDict):
    run: str
    benchmark: str
    metric: str
    step: int


class StepRow(_Place, PairedChange):
    """A row of `by_step.csv`: the seeds of one condition that have a checkpoint at this step."""

    seed_names: list[str]
    seed_deltas: list[float]


def changes_by_step(base: Sequence[Path], files: Sequence[Path]) -> list[StepRow]:
    points = [
        (name, step, at_step)
        for name, seeds in merge_seeds(pair_runs(base, files)).items()
        for step, at_step in seeds_by_step(seeds).items()
    ]
    reader = RowReader()
    rows: list[StepRow] = []
    for name, step, seeds in progress(points, desc="checkpoints", unit=" steps", delay=2, leave=False):
        for entrants in reader.entrants(seeds):
            if entrants.runs:
                rows += _changes(name, step, entrants)
    return rows


def seeds_by_step(seeds: Sequence[Run]) -> dict[int, list[Run]]:
    """Empty unless some seed has checkpoints. One that has none, as after an early failure, counts at its last step."""
    saved = [results_by_step(run.path) for run in seeds]
    if not any(saved):
        return {}
    by_step = defaultdict(list)
    for run, files in zip(seeds, saved, strict=True):
        if not files and "step" in run.provenance:
            by_step[run.provenance["step"]].append(run)
        for step, path in files.items():
            by_step[step].append(replace(run, path=path))
    return dict(sorted(by_step.items()))


def _changes(name: str, step: int, entrants: Entrants) -> Iterator[StepRow]:
    for metric in (OWN_MEASURE, "proved") if entrants.were_asked_for_proofs() else (OWN_MEASURE,):
        comparison = Comparison(entrants.benchmark, entrants.runs, entrants.on(metric).scores_by_file)
        cell = comparison.cell(name)
        if "low" in cell:
            shown = metric_name(metric, comparison.measure)
            place = _Place(run=name, benchmark=entrants.benchmark, metric=shown, step=step)
            yield StepRow(**place, **figures_of(cell), seed_names=cell["seed_names"], seed_deltas=cell["seed_deltas"])
