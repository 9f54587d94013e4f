"""Each ability's change from the baseline, at each step of training that was evaluated."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from tracegym.eval.delean.arms import Arm
from tracegym.eval.delean.estimates import Method
from tracegym.eval.delean.items import read_items
from tracegym.eval.delean.levels import read_annotations
from tracegym.eval.results.baselines import pair_runs
from tracegym.eval.results.store import read_columns
from tracegym.eval.statistics.pairing import Pairing
from tracegym.eval.statistics.rows import merge_seeds
from tracegym.eval.statistics.steps import seeds_by_step
from tracegym.eval.statistics.tables import Cell


class AbilityStepRow(TypedDict):
    """A row of `delean-by-step.csv`."""

    run: str
    dimension: str
    step: int
    ability: float
    delta: float
    low: float
    """With `high`, the 95% interval of the paired change."""
    high: float
    seeds: int
    seed_names: list[str]
    seed_deltas: list[float]


def abilities_by_step(
    base: Path, files: Sequence[Path], level_tables: Sequence[Path], method: Method
) -> list[AbilityStepRow]:
    """An arm's curve uses the benchmarks on which all its steps were evaluated."""
    annotations = read_annotations(level_tables)
    rows = []
    for name, seeds in merge_seeds(pair_runs([base], files)).items():
        steps = seeds_by_step(seeds)
        if not steps:
            continue
        saved = [run.path for at_step in steps.values() for run in at_step]
        benchmarks = sorted(set.intersection(*map(_right_or_wrong, saved)))
        items = {path: read_items(path, annotations, benchmarks) for path in Pairing(seeds).baselines}
        for step, at_step in steps.items():
            of_step = {run.path: read_items(run.path, annotations, benchmarks) for run in at_step}
            arm = Arm(at_step, items | of_step, method)
            rows += [_row(finding.cell, step) for finding in arm.findings(name, "ability", {})] if arm.has_items else []
    return rows


def _right_or_wrong(results: Path) -> set[str]:
    columns = read_columns(results)
    return {name for name, column in columns.items() if any(row["correct"] is not None for row in column.rows)}


def _row(cell: Cell, step: int) -> AbilityStepRow:
    return AbilityStepRow(
        run=cell["run"],
        dimension=cell["benchmark"],
        step=step,
        ability=cell["trained"],
        delta=cell["delta"],
        low=cell["low"],
        high=cell["high"],
        seeds=cell["seeds"],
        seed_names=cell["seed_names"],
        seed_deltas=cell["seed_deltas"],
    )
