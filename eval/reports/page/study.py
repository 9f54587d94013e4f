"""What a page is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tracegym.core.runs import RunFolder
from tracegym.eval.delean.compare import Profiles
from tracegym.eval.delean.steps import AbilityStepRow
from tracegym.eval.reports.instruments import Instruments
from tracegym.eval.results.metrics import OF_THOUGHTS
from tracegym.eval.results.store import Column
from tracegym.eval.statistics.analyses import Analyses
from tracegym.eval.statistics.transfer import Matrix


@dataclass(frozen=True)
class Study:
    """Results that were held against one baseline, and all that was worked out from them. The page only shows it."""

    name: str
    files: Sequence[Path]
    """Those that are in no matrix are shown with their own scores."""
    matrices: Sequence[Matrix] = ()
    """One for each metric. The findings are of the first."""
    instruments: Instruments | None = None
    analyses: Analyses | None = None
    profiles: Profiles | None = None
    abilities_by_step: Sequence[AbilityStepRow] = ()
    notes: Sequence[str] = ()
    """Sentences on what is missing or doubtful."""


@dataclass(frozen=True)
class Progress:
    """How far the training has come."""

    runs: Mapping[str, RunFolder] = field(default_factory=dict)
    unfinished: Mapping[str, str] = field(default_factory=dict)
    """By name, why a sweep's results lack a model."""


NO_RUNS = Progress()


def further_metrics(baseline: Mapping[str, Column]) -> list[str]:
    """Beside each benchmark's own measure and the proved rate: accuracy where that measure is a score, and thoughts."""
    rows = [row for column in baseline.values() for row in column.rows]
    with_scores = [column for column in baseline.values() if column.measure.is_score]
    has_both = any(row["correct"] is not None for column in with_scores for row in column.rows)
    has_thoughts = any(row.get("thought_correct") is not None for row in rows)
    return [*["accuracy"] * has_both, *OF_THOUGHTS * has_thoughts]
