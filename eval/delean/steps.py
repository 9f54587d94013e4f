"""Each ability's change from the baseline, at each step of training that was evaluated."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from tracegym.eval.delean.items import read_items
from tracegym.eval.delean.levels import read_annotations
from tracegym.eval.delean.profile import Method, profile
from tracegym.eval.results.baselines import pair_runs
from tracegym.eval.results.store import read_columns, results_by_step


class AbilityStepRow(TypedDict):
    """A row of `delean-by-step.csv`."""

    run: str
    dimension: str
    step: int
    ability: float | None
    delta: float | None
    low: float | None
    """With `high`, the 95% interval of the paired change."""
    high: float | None


def abilities_by_step(
    base: Path, files: Sequence[Path], level_tables: Sequence[Path], method: Method
) -> list[AbilityStepRow]:
    """A run's curve uses the benchmarks on which all its steps were evaluated."""
    annotations = read_annotations(level_tables)
    rows = []
    for run in pair_runs([base], files):
        steps = results_by_step(run.path)
        if not steps:
            continue
        benchmarks = sorted(set.intersection(*(set(read_columns(path)) for path in steps.values())))
        before = read_items(run.baseline[0], annotations, benchmarks)
        for step, path in steps.items():
            items = read_items(path, annotations, benchmarks).aligned_with(before, path)
            rows += [
                AbilityStepRow(
                    run=run.name,
                    dimension=row["dimension"],
                    step=step,
                    ability=row["ability"],
                    delta=row["delta"],
                    low=row["delta_low"],
                    high=row["delta_high"],
                )
                for row in profile(run.name, items, method, before)
                if row["n"]
            ]
    return rows
