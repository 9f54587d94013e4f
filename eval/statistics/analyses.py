"""The TRACE paper's analyses, and ours, for results that have verdicts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tracegym.core.errors import located
from tracegym.core.tables import read_number
from tracegym.eval.results.metrics import METRICS, mark
from tracegym.eval.results.records import Result
from tracegym.eval.results.series import gather_series
from tracegym.eval.results.store import Column, distinct_provenances, read_columns
from tracegym.eval.statistics.intervals import Proportion, proportion
from tracegym.eval.statistics.scores import ItemScores
from tracegym.eval.statistics.table_free import table_free
from tracegym.eval.statistics.tables import FailureRow, HopsRow, LevelRow, Rates, Series, SummaryRow, TableFree
from tracegym.rewards.verdict import LOGICAL, STRUCTURAL

_MOST_LEVELS = 24
_BANDS = 6
"""More difficulties than `_MOST_LEVELS` are gathered into this many."""


@dataclass(frozen=True)
class Analyses:
    by_level: list[LevelRow] = field(default_factory=list)
    by_hops: list[HopsRow] = field(default_factory=list)
    failure_modes: list[FailureRow] = field(default_factory=list)
    summary: list[SummaryRow] = field(default_factory=list)


@dataclass(frozen=True)
class _Item:
    """A problem of ours, all of whose replies have a verdict."""

    replies: list[Result]
    marks: list[dict[str, float]]
    """Each reply's, by metric."""
    level: float | None
    """The difficulty that was asked for."""
    difficulty: float | None
    hops: float | None


def analyse(files: Sequence[Path]) -> Analyses:
    analyses = Analyses()
    for file, provenance in zip(files, distinct_provenances(files), strict=True):
        for name, columns in gather_series(read_columns(file)).items():
            items = _read_items(file, columns)
            if not items:
                continue
            unscored = sum(_is_unscored(replies) for column in columns for replies in column.replies.values())
            series = Series(run=provenance["run"], series=name)
            by_level = _by_level(series, items)
            analyses.by_level.extend(by_level)
            analyses.by_hops.extend(_by_hops(series, items))
            analyses.failure_modes.append(_failure_modes(series, items))
            analyses.summary.append(_summary(series, items, by_level, unscored))
    return analyses


def _read_items(file: Path, columns: Sequence[Column]) -> list[_Item]:
    items = []
    for column in columns:
        for id, replies in column.replies.items():
            if all(row.get("category") for row in replies) and not _is_unscored(replies):
                with located(f"{file}: item {id}"):
                    items.append(_read_item(replies))
    return items


def _is_unscored(replies: Sequence[Result]) -> bool:
    return any(row["correct"] is None for row in replies)


def _read_item(replies: list[Result]) -> _Item:
    first = replies[0]
    return _Item(
        replies=replies,
        level=read_number(first.get("level")),
        difficulty=read_number(first.get("difficulty")),
        hops=read_number(first.get("hops")),
        marks=[_marks(row) for row in replies],
    )


def _marks(row: Result) -> dict[str, float]:
    if not row.get("proved"):  # Verdicts from elsewhere have the paper's standard alone.
        row = {**row, "proved": False}
    return {metric: mark(metric, row) for metric in METRICS}


def _by_level(series: Series, items: Sequence[_Item]) -> list[LevelRow]:
    groups = _grouped(items, _levels(items))
    return [LevelRow(**series, level=level, **_rates(group), **_table_free(group)) for level, group in groups.items()]


def _by_hops(series: Series, items: Sequence[_Item]) -> list[HopsRow]:
    groups = _grouped(items, [item.hops for item in items])
    return [HopsRow(**series, hops=hops, **_rates(group), **_table_free(group)) for hops, group in groups.items()]


def _levels(items: Sequence[_Item]) -> list[float | None]:
    """The level that was asked for. Without one, the achieved difficulty, in bands if it takes many values."""
    if all(item.level is not None for item in items):
        return [item.level for item in items]
    difficulties = sorted({item.difficulty for item in items if item.difficulty is not None})
    if len(difficulties) <= _MOST_LEVELS:
        return [item.difficulty for item in items]
    middles: dict[float | None, float] = {}
    for band in np.array_split(difficulties, _BANDS):
        middles |= dict.fromkeys(band.tolist(), round(float(band.mean()), 1))
    return [middles.get(item.difficulty) for item in items]


def _grouped(items: Sequence[_Item], values: Sequence[float | None]) -> dict[float, list[_Item]]:
    """The items that have each value, from the lowest up. A whole number becomes an int, to be written as one."""
    groups = defaultdict(list)
    for item, value in zip(items, values, strict=True):
        if value is not None:
            groups[int(value) if value.is_integer() else value].append(item)
    return {value: groups[value] for value in sorted(groups)}


def _rates(items: Sequence[_Item]) -> Rates:
    # A series can span benchmarks, whose ids may clash.
    scores = ItemScores(Column({str(place): item.replies for place, item in enumerate(items)}))
    marks = [each for item in items for each in item.marks]

    def share(metric: str) -> Proportion:
        return proportion(scores.per_item([each[metric] for each in marks]), scores.draws.clusters)

    accuracy = share("accuracy")
    proved = share("proved")
    true_reasoning = share("true_reasoning")
    return Rates(
        n=len(items),
        accuracy=accuracy.mean,
        accuracy_low=accuracy.low,
        accuracy_high=accuracy.high,
        proved=proved.mean,
        proved_low=proved.low,
        proved_high=proved.high,
        right_but_unproved=share("right_but_unproved").mean,
        true_reasoning=true_reasoning.mean,
        true_reasoning_low=true_reasoning.low,
        true_reasoning_high=true_reasoning.high,
        spurious_guessing=share("spurious_guessing").mean,
        answer_misalignment=share("answer_misalignment").mean,
        complete_failure=share("complete_failure").mean,
        parse_fail=share("parse_fail").mean,
        answer_only=share("answer_only").mean,
        right_only_in_thought=share("right_only_in_thought").mean,
        truncation_rate=scores.truncation_rate,
    )


def _table_free(items: Sequence[_Item]) -> TableFree:
    return table_free([item.replies[0] for item in items])


def _failure_modes(series: Series, items: Sequence[_Item]) -> FailureRow:
    counts = Counter(row.get("failure") for item in items for row in item.replies)
    logical = sum(counts[mode] for mode in LOGICAL)
    structural = sum(counts[mode] for mode in STRUCTURAL)

    def share(mode: str, total: int) -> float | None:
        return counts[mode] / total if total else None

    return FailureRow(
        **series,
        logical_failures=logical,
        direct_inference_error=share("direct_inference_error", logical),
        stagnation=share("stagnation", logical),
        hallucination=share("hallucination", logical),
        structural_failures=structural,
        format_non_compliance=share("format_non_compliance", structural),
        reasoning_explosion=share("reasoning_explosion", structural),
        degenerative_loop=share("degenerative_loop", structural),
    )


def _summary(series: Series, items: Sequence[_Item], by_level: Sequence[LevelRow], unscored: int) -> SummaryRow:
    levels = [row["level"] for row in by_level]
    true_reasoning = [row["true_reasoning"] for row in by_level]
    return SummaryRow(
        **series,
        **_rates(items),
        pearson_r=_correlation(levels, true_reasoning),
        accuracy_auc=_area(levels, [row["accuracy"] for row in by_level]),
        true_reasoning_auc=_area(levels, true_reasoning),
        proved_auc=_area(levels, [row["proved"] for row in by_level]),
        **_table_free(items),
        unscored=unscored,
    )


def _correlation(levels: Sequence[float], rates: Sequence[float]) -> float | None:
    """Pearson's r, which says nothing of two points or of a flat curve."""
    if len(levels) <= 2 or min(rates) == max(rates):
        return None
    return float(np.corrcoef(levels, rates)[0, 1])


def _area(levels: Sequence[float], rates: Sequence[float]) -> float | None:
    """The area under the curve, from 0 to 1."""
    if len(levels) <= 1:
        return None
    return float(np.trapezoid(rates, levels) / np.ptp(levels))
