"""pass@k and proved@k against the baseline.

A gain that fades as k grows is sharpening: the baseline could already find those answers, given enough tries.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypedDict

import numpy as np

from tracegym.eval.results.baselines import pair_runs
from tracegym.eval.results.metrics import mark
from tracegym.eval.statistics.comparison import Comparison
from tracegym.eval.statistics.intervals import Floats, chances_at_k, values_of_k
from tracegym.eval.statistics.rows import Entrants, RowReader, merge_seeds
from tracegym.eval.statistics.scores import ItemScores
from tracegym.eval.statistics.tables import PairedChange, figures_of


class _Place(TypedDict):
    run: str
    benchmark: str
    metric: str
    k: int


class PassRow(_Place, PairedChange):
    """A row of `pass_at_k.csv`: the chance that k replies to an item include a right one, or a proved one."""


@dataclass(frozen=True)
class _BestOfK(ItemScores):
    """An item's score is the chance that k of its replies include a success."""

    successes: Floats
    k: int

    @cached_property
    def values(self) -> Floats:
        return chances_at_k(self.samples, self.successes, self.k)


def sharpening(base: Sequence[Path], files: Sequence[Path]) -> list[PassRow]:
    """For the benchmarks on which every item has several replies."""
    reader = RowReader()
    if not any(scores.samples.min() > 1 for scores in reader.baseline(base[0]).values()):
        return []
    rows: list[PassRow] = []
    for name, seeds in merge_seeds(pair_runs(base, files)).items():
        for entrants in reader.entrants(seeds):
            rows += _curve(name, entrants, "accuracy")
            if entrants.were_asked_for_proofs():
                rows += _curve(name, entrants, "proved")
    return rows


def _curve(name: str, entrants: Entrants, metric: str) -> Iterator[PassRow]:
    most = min(int(scores.samples.min()) for scores in entrants.scores_by_file.values())
    if most == 1 or not entrants.runs or any(each.measure.is_score for each in entrants.scores_by_file.values()):
        return
    successes = {path: _successes(scores, metric) for path, scores in entrants.scores_by_file.items()}
    for k in values_of_k(most):
        scores_by_file = {
            path: _BestOfK(scores.column, successes[path], k) for path, scores in entrants.scores_by_file.items()
        }
        cell = Comparison(entrants.benchmark, entrants.runs, scores_by_file).cell(name)
        if cell["n"]:
            yield PassRow(run=name, benchmark=entrants.benchmark, metric=metric, k=k, **figures_of(cell))


def _successes(scores: ItemScores, metric: str) -> Floats:
    """How many of each item's replies got full marks. NaN if any was not scored."""
    marks = [None if row["correct"] is None else mark(metric, row) == 1 for row in scores.column.rows]
    return np.rint(scores.per_item(marks) * scores.samples)
